//! Proves from its filters that a read of a table needs no expired row.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::times::expiry_of;
use crate::catalog::{Table, TimeRange};
use crate::cube::algebra::{arms, column_of};
use crate::cube::scan::Window;
use crate::ops::Parameters;
use crate::storage::table_schema;
use crate::types::Result;

/// Whether no expired row could pass `filters`, which are bound and name the table's columns.
pub fn avoids_expired(table: &Table, filters: &[Expr], state: &SessionState) -> Result<bool> {
    let Some((column, before)) = expiry_of(table) else {
        return Ok(false);
    };
    let relation = column_of(0, "").relation.expect("a relation has a name");
    let prover = Prover {
        schema: DFSchema::try_from_qualified_schema(relation, &table_schema(table))?,
        time: column_of(0, &column.name).into(),
        expired: TimeRange::before(before),
        state,
    };
    let of_facts = |node: Expr| {
        Ok(match node.try_as_col() {
            Some(column) => Transformed::yes(column_of(0, &column.name).into()),
            None => Transformed::no(node),
        })
    };
    let filters = filters
        .iter()
        .map(|filter| filter.clone().transform_up(of_facts).data());
    prover.all(&filters.try_collect::<_, Vec<_>, _>()?)
}

struct Prover<'a> {
    schema: DFSchema,
    time: Expr,
    expired: TimeRange,
    state: &'a SessionState,
}

impl Prover<'_> {
    /// Whether no expired row passes all of `conditions`.
    fn all(&self, conditions: &[Expr]) -> Result<bool> {
        let window = Window::compile(Some(&self.time), &self.schema, conditions, self.state)?;
        if !window.range(&Parameters::default())?.overlaps(self.expired) {
            return Ok(true);
        }
        for condition in conditions {
            let alternatives = match condition {
                Expr::IsNull(value) if **value == self.time => return Ok(true),
                Expr::InList(list) if !list.negated => {
                    let equal = |item: &Expr| vec![list.expr.as_ref().clone().eq(item.clone())];
                    list.list.iter().map(equal).collect()
                }
                _ => arms(condition),
            };
            let is_simpler = alternatives != [[condition.clone()]];
            if is_simpler
                && alternatives
                    .iter()
                    .map(|arm| self.all(arm))
                    .process_results(|mut arms| arms.all(|avoids| avoids))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
