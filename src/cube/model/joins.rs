//! Takes a join's `ON` clause apart, and checks that derived columns can be looked up.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::{Join, MATCHED, Model, invalid};
use crate::cube::algebra::{canonical, column_of, relation_of, relations_of};
use crate::types::Result;

/// The join that brings in `relation`.
pub fn bind(relation: usize, alias: &str, on: &[Expr]) -> Result<Join> {
    let is_key = |earlier: &Expr, lookup: &Expr| {
        let earlier = relations_of(earlier);
        !earlier.is_empty()
            && !earlier.contains(&relation)
            && relations_of(lookup) == [relation].into()
    };
    let (mut keys, mut validity) = (Vec::new(), Vec::new());
    for condition in on {
        match condition {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) if is_key(left, right) => {
                keys.push((*left.clone(), *right.clone()));
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) if is_key(right, left) => {
                keys.push((*right.clone(), *left.clone()));
            }
            _ => validity.push(condition.clone()),
        }
    }
    if keys.is_empty() {
        return Err(invalid(format!("the join to \"{alias}\" has no key"))
            .hint("Its ON clause needs an equality between a column of the lookup and one of an earlier table."));
    }
    Ok(Join {
        keys,
        validity,
        conditions: on.iter().map(canonical).collect(),
    })
}

impl Model {
    /// Whether a lookup can be joined to the cuboid's rows.
    pub fn is_joinable(&self, relation: usize) -> bool {
        check_derived(self, &column_of(relation, MATCHED).into()).is_ok()
    }
}

/// A derived column is joined to the cuboid's rows, so whatever its join reads must be a
/// dimension, or derivable in turn.
pub fn check_derived(model: &Model, derived: &Expr) -> Result<()> {
    let name = model.sql_text(derived);
    let Some(relation @ 1..) = derived.try_as_col().and_then(relation_of) else {
        return Err(invalid(format!(
            "derived column {name} is not a column of a lookup table"
        ))
        .hint("List it under DIMENSIONS instead."));
    };
    let mut lookups = vec![relation];
    while let Some(lookup) = lookups.pop() {
        let join = &model.joins[lookup - 1];
        let is_stored = |expr: &Expr| {
            model
                .dimensions
                .iter()
                .any(|d| d.canonical == canonical(expr))
        };
        let read = join
            .keys
            .iter()
            .map(|(earlier, _)| earlier)
            .chain(&join.validity);
        for column in read
            .filter(|expr| !is_stored(expr))
            .flat_map(Expr::column_refs)
        {
            let expr = Expr::Column(column.clone());
            match relation_of(column) {
                Some(other) if other == lookup || is_stored(&expr) => {}
                Some(other @ 1..) => lookups.push(other),
                _ => {
                    return Err(invalid(format!(
                        "derived column {name} has no key among the dimensions"
                    ))
                    .hint(format!("Add {} to DIMENSIONS.", model.sql_text(&expr))));
                }
            }
        }
    }
    Ok(())
}
