//! Joins an imported cube to the lookup rows that came with it.
//!
//! A slice comes with only the rows that it refers to. They are all that a query can see if it joins
//! the lookup as the cube does. Any other read of the table needs a whole copy.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::logical_expr::{Expr, LogicalPlan};

use super::Router;
use super::grouping::Grouping;
use super::match_joins::Matched;
use super::refusal::{Refusal, Stage};
use crate::cube::Model;
use crate::cube::algebra::relation_of;
use crate::ops::RawTable;
use crate::sql::statement::quote;

impl Router<'_> {
    /// The scans that stand in for relations outside the cube, by number. `used` is all that reads them.
    pub(super) fn copies(
        &self,
        grouping: &Grouping,
        matched: &Matched,
        model: &Model,
        used: &[&Expr],
    ) -> Result<BTreeMap<usize, LogicalPlan>, Refusal> {
        let mut scans = BTreeMap::new();
        let fact = matched.numbers.iter().position(|&number| number == 0);
        let Some((shipment, fact)) = model.record.shipment.as_ref().zip(fact) else {
            return Ok(scans);
        };
        let (none, state) = (BTreeSet::new(), &self.cubes.state);
        let whole = Matched::new(&grouping.block, fact, model, &none, state)?;
        for (&number, &lookup) in matched.numbers.iter().zip(&whole.numbers) {
            if number == lookup || lookup >= model.tables.len() {
                continue;
            }
            let (table, copy) = (&model.tables[lookup], shipment.lookups[lookup - 1].as_ref());
            let refuse = |what: String| {
                let (cube, table) = (quote(model.name()), quote(&table.name));
                let reason = format!("cube {cube} was shipped without {what} of {table}");
                Refusal::new(Stage::Dimension, reason)
            };
            let copy = copy.ok_or_else(|| refuse("the rows".into()))?;
            let columns = used.iter().flat_map(|expr| expr.column_refs());
            let mut own = columns.filter(|column| relation_of(column) == Some(number));
            if let Some(column) = own.find(|column| !copy.columns.contains(&column.name)) {
                return Err(refuse(format!("column {}", quote(&column.name))));
            }
            if copy.may_be_newer {
                check_filter_stored(matched, model, lookup)?;
            }
            let files = self.cubes.store.list_copy(table, copy);
            let scan = RawTable::new(table.clone(), Some(files)).into_plan()?;
            scans.insert(number, scan.plan);
        }
        Ok(scans)
    }
}

/// The cube's `WHERE` chose its rows by the lookup's values as they were. The same condition on newer
/// ones would drop the rows that have left it, and could not bring those that have entered.
fn check_filter_stored(matched: &Matched, model: &Model, lookup: usize) -> Result<(), Refusal> {
    let is_stored = |column| matched.kept.iter().any(|(_, own)| own == column);
    let mut columns = model.filter.iter().flat_map(Expr::column_refs);
    match columns.find(|&column| relation_of(column) == Some(lookup) && !is_stored(column)) {
        None => Ok(()),
        Some(column) => {
            let (cube, text) = (quote(model.name()), model.sql_text(&column.clone().into()));
            let reason = format!(
                "the rows of cube {cube} were chosen by {text}, which may have changed since they were built"
            );
            Err(Refusal::new(Stage::Dimension, reason))
        }
    }
}
