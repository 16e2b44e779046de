//! Reads of an imported table that no cube stands in for. Only a whole copy of a lookup can serve one.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, LogicalPlan};
use foldhash::HashSet;
use itertools::Itertools;

use crate::catalog::{Cube, LookupCopy, Snapshot, Table};
use crate::ops::{RawTable, ScanGuard};
use crate::storage::{FileList, Store};
use crate::types::{Error, Result, SqlState};

/// The error for a statement that needs an imported table's rows.
pub fn not_shipped(table: &Table) -> Error {
    SqlState::SNAPSHOT_TOO_OLD.error(format!(
        "the rows of table \"{}\" were not shipped",
        table.name
    ))
}

#[derive(Debug)]
enum Guard {
    /// The table's name, and the columns that its copy has.
    Only(String, Vec<String>),
    Refuse(Error),
}

impl ScanGuard for Guard {
    fn check(&self, _: &[Expr]) -> Result<()> {
        Ok(())
    }

    fn check_columns(&self, schema: &SchemaRef) -> Result<()> {
        let (table, shipped) = match self {
            Self::Only(table, shipped) => (table, shipped),
            Self::Refuse(error) => return Err(error.clone()),
        };
        let mut names = schema.fields().iter().map(|field| field.name());
        match names.find(|name| !shipped.contains(name)) {
            None => Ok(()),
            Some(name) => Err(SqlState::SNAPSHOT_TOO_OLD
                .error(format!(
                    "the values of column \"{name}\" of table \"{table}\" were not shipped"
                ))
                .hint(format!(
                    "These can be read together: {}.",
                    shipped.join(", ")
                ))),
        }
    }
}

/// The names of the columns that a plan reads, if there is any copy for them to choose among.
pub fn named_columns(snapshot: &Snapshot, plan: &LogicalPlan) -> Result<HashSet<String>> {
    let mut named = HashSet::default();
    if snapshot.cubes().any(|cube| cube.shipment.is_some()) {
        plan.apply_with_subqueries(|node| {
            node.apply_expressions(|expr| {
                named.extend(expr.column_refs().into_iter().map(|own| own.name.clone()));
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
    }
    Ok(named)
}

/// A scan of `table`, from the whole copy that has the most of the `named` columns.
pub fn shipped_rows(
    store: &Store,
    snapshot: &Snapshot,
    table: Arc<Table>,
    named: &HashSet<String>,
) -> RawTable {
    let copies = snapshot.cubes().flat_map(|cube| copies(cube, &table));
    let (whole, partial): (Vec<_>, Vec<_>) = copies.partition(|(_, copy)| copy.is_whole);
    let fit = |(_, copy): &(_, &LookupCopy)| {
        let columns = copy.columns.iter();
        columns.filter(|name| named.contains(*name)).count()
    };
    // Of those that fit as well, the last is the latest import's.
    let (files, guard) = match (whole.into_iter().max_by_key(fit), &partial[..]) {
        (Some((_, copy)), _) => (
            store.list_copy(&table, copy),
            Guard::Only(table.name.clone(), copy.columns.clone()),
        ),
        (None, []) => {
            let hint = "Only the aggregates of an imported cube can be asked for here.";
            let error = not_shipped(&table).hint(hint);
            (FileList::of(Vec::new()), Guard::Refuse(error))
        }
        (None, slices) => {
            let mut names = slices.iter().map(|(cube, _)| &cube.name).unique();
            let error = SqlState::SNAPSHOT_TOO_OLD
                .error(format!(
                    "only some rows of table \"{}\" were shipped",
                    table.name
                ))
                .hint(format!(
                    "They are those that the slice in cube \"{}\" refers to. Join them to its fact table as it does.",
                    names.join("\" or \"")
                ));
            (FileList::of(Vec::new()), Guard::Refuse(error))
        }
    };
    RawTable::new(table, Some(files)).guarded(Some(Arc::new(guard)))
}

fn copies<'a>(cube: &'a Cube, table: &Table) -> Vec<(&'a Cube, &'a LookupCopy)> {
    let copies = cube.shipment.iter().flat_map(|own| &own.lookups);
    let own = (copies.zip(&cube.tables[1..])).filter(|(_, oid)| **oid == table.oid);
    own.filter_map(|(copy, _)| Some((cube, copy.as_ref()?)))
        .collect()
}
