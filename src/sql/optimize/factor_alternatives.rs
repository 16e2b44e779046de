//! Takes a subquery's link to its outer query out of an `OR`, so that the two can be joined.
//!
//! DataFusion does this for any condition, but only after it is settled how each subquery runs.
//!
//! ```sql
//! WHERE (k = outer.k AND a) OR (k = outer.k AND b)  -- before
//! WHERE k = outer.k AND (a OR b)                    -- after
//! ```

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, lit};
use itertools::Itertools;
use recursive::recursive;

use crate::sql::factor_out;

/// Rewrites one node, if it is a filter that names an outer column.
pub fn factor_alternatives(node: LogicalPlan) -> Transformed<LogicalPlan> {
    match node {
        LogicalPlan::Filter(mut filter) if filter.predicate.contains_outer() => {
            filter.predicate = all(conjuncts(&filter.predicate));
            Transformed::yes(LogicalPlan::Filter(filter))
        }
        other => Transformed::no(other),
    }
}

#[recursive]
fn conjuncts(condition: &Expr) -> Vec<Expr> {
    let parts = split_conjunction(condition).into_iter();
    parts
        .flat_map(|part| factored(part).unwrap_or_else(|| vec![part.clone()]))
        .collect()
}

/// The links that every arm of an `OR` has, and then what remains of it.
fn factored(condition: &Expr) -> Option<Vec<Expr>> {
    let arms = split_binary(condition, Operator::Or);
    if arms.len() < 2 || !condition.contains_outer() {
        return None;
    }
    let is_link = |test: &Expr| test.contains_outer() && !test.is_volatile();
    factor_out(arms.into_iter().map(conjuncts).collect(), |a, b| {
        is_same(a, b) && is_link(a)
    })
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    a == b
        || matches!((a, b), (Expr::BinaryExpr(a), Expr::BinaryExpr(b))
            if a.op == Operator::Eq && b.op == a.op && a.left == b.right && a.right == b.left)
}

fn all(tests: Vec<Expr>) -> Expr {
    let joined = tests.into_iter().tree_reduce(Expr::and);
    joined.unwrap_or(lit(true))
}
