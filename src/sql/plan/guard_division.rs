//! Keeps a division from failing in a row that a test of its divisor settles anyway.
//!
//! PostgreSQL stops at the test, where DataFusion works out both sides for every row.
//!
//! ```sql
//! b <> 0 AND a / b > 1                                          -- before
//! b <> 0 AND a / CASE WHEN (b <> 0) IS NOT FALSE THEN b END > 1 -- after
//! ```

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use itertools::Itertools;

use crate::sql::{as_arithmetic, has_part, has_subquery, only_if};
use crate::types::Result;

/// `left AND right`, or `left OR right`.
pub fn connect(left: Expr, op: Operator, right: Expr) -> Result<Expr> {
    let right = guard(right, op, &left)?;
    Ok(binary_expr(guard(left, op, &right)?, op, right))
}

fn guard(side: Expr, op: Operator, other: &Expr) -> Result<Expr> {
    let guarded = side.transform_down(|mut part| {
        if matches!(part, Expr::AggregateFunction(_) | Expr::WindowFunction(_)) {
            return Ok(Transformed::new(part, false, TreeNodeRecursion::Jump));
        }
        let is_needed = divisor(&part).and_then(|divisor| is_needed(divisor, op, other));
        if let (Some(is_needed), Expr::ScalarFunction(call)) = (is_needed, &mut part) {
            call.args[1] = only_if(is_needed, std::mem::take(&mut call.args[1]));
            return Ok(Transformed::new(part, true, TreeNodeRecursion::Jump));
        }
        Ok(Transformed::no(part))
    });
    Ok(guarded?.data)
}

fn divisor(expr: &Expr) -> Option<&Expr> {
    match as_arithmetic(expr)? {
        (Operator::Divide | Operator::Modulo, _, divisor) => Some(divisor),
        _ => None,
    }
}

/// Holds unless the tests in `other` that read only the divisor's columns settle the outcome.
fn is_needed(by: &Expr, op: Operator, other: &Expr) -> Option<Expr> {
    let columns = by.column_refs();
    let is_plain = |expr: &Expr| {
        expr.any_column_refs()
            && !expr.is_volatile()
            && !has_subquery(expr)
            && !has_part(expr, |part| {
                matches!(part, Expr::Case(_)) || divisor(part).is_some()
            })
    };
    let tests = split_binary(is_plain(by).then_some(other)?, op).into_iter();
    let tests = tests.filter(|test| is_plain(test) && test.column_refs().is_subset(&columns));
    let all = tests.cloned().tree_reduce(|a, b| binary_expr(a, op, b))?;
    Some(match op {
        Operator::And => all.is_not_false(),
        _ => all.is_not_true(),
    })
}
