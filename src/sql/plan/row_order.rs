//! The order that a subquery's `ORDER BY` gives to its rows, which `string_agg` and `array_agg` keep.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};

use super::relation::field;

pub enum RowOrder {
    /// Over the plan's columns. No keys, if it has no order.
    By(Vec<SortExpr>),
    /// By something that is no longer among its columns.
    Hidden,
}

impl RowOrder {
    pub fn of(plan: &LogicalPlan) -> Self {
        match plan {
            LogicalPlan::Sort(sort) => Self::By(sort.expr.clone()),
            LogicalPlan::Limit(limit) => Self::of(&limit.input),
            LogicalPlan::Filter(filter) => Self::of(&filter.input),
            LogicalPlan::SubqueryAlias(alias) => Self::of(&alias.input).renamed(plan, |column| {
                alias
                    .input
                    .schema()
                    .maybe_index_of_column(column.try_as_col()?)
            }),
            LogicalPlan::Projection(projection) => {
                Self::of(&projection.input).renamed(plan, |column| {
                    projection
                        .expr
                        .iter()
                        .position(|own| own.clone().unalias() == *column)
                })
            }
            _ => Self::By(Vec::new()),
        }
    }

    /// This order over the columns of `plan`, where `place` finds each.
    fn renamed(self, plan: &LogicalPlan, place: impl Fn(&Expr) -> Option<usize>) -> Self {
        let Self::By(keys) = self else { return self };
        let rename = |part: Expr| {
            Ok(match part.try_as_col().and(place(&part)) {
                Some(at) => Transformed::yes(field(plan, at)),
                None => Transformed::no(part),
            })
        };
        let keys = keys.iter().map(|key| {
            let is_kept = key
                .expr
                .column_refs()
                .into_iter()
                .all(|column| place(&column.clone().into()).is_some());
            let expr = key
                .expr
                .clone()
                .transform_up(rename)
                .ok()
                .filter(|_| is_kept)?;
            Some(key.with_expr(expr.data))
        });
        keys.collect::<Option<_>>().map_or(Self::Hidden, Self::By)
    }
}
