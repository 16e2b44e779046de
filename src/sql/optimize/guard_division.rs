//! Keeps a division from failing in a row that a test of its divisor settles anyway.
//!
//! PostgreSQL stops at the test, where DataFusion works out both sides for every row.
//!
//! ```sql
//! b <> 0 AND a / b > 1                                          -- before
//! b <> 0 AND a / CASE WHEN (b <> 0) IS NOT FALSE THEN b END > 1 -- after
//! ```

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use itertools::Itertools;

use crate::sql::{as_arithmetic, has_part, has_subquery, only_if};

pub fn guard_divisions(expr: Expr) -> Result<Transformed<Expr>> {
    match has_part(&expr, is_division) {
        true => guard(expr, None, &[]),
        false => Ok(Transformed::no(expr)),
    }
}

/// Whether `expr` divides by what may be zero in some rows, and has no guard yet.
pub fn is_division(expr: &Expr) -> bool {
    let divisor = match (as_arithmetic(expr), expr) {
        (Some((Operator::Divide | Operator::Modulo, _, divisor)), _) => divisor,
        (_, Expr::ScalarFunction(call)) if call.name() == "div" => &call.args[1],
        _ => return false,
    };
    divisor.any_column_refs() && !matches!(divisor, Expr::Case(case) if case.else_expr.is_none())
}

/// `expr` is an operand of `within`, and its value matters only where all of `open` hold.
#[recursive::recursive]
fn guard(expr: Expr, within: Option<Operator>, open: &[Expr]) -> Result<Transformed<Expr>> {
    let connective = match expr {
        Expr::BinaryExpr(BinaryExpr {
            op: op @ (Operator::And | Operator::Or),
            ..
        }) => Some(op),
        _ => None,
    };
    let more = connective.filter(|_| connective != within).map(|op| {
        let tests = split_binary(&expr, op)
            .into_iter()
            .filter(|test| can_guard(test))
            .cloned();
        let unsettled = if op == Operator::And {
            Expr::is_not_false
        } else {
            Expr::is_not_true
        };
        open.iter()
            .cloned()
            .chain(tests.map(unsettled))
            .collect_vec()
    });
    let open = more.as_deref().unwrap_or(open);
    let inner = expr.map_children(|part| guard(part, connective, open))?;
    inner.transform_data(|mut expr| {
        if is_division(&expr)
            && let Expr::ScalarFunction(call) = &mut expr
        {
            let columns = call.args[1].column_refs();
            let own = open
                .iter()
                .filter(|test| test.column_refs().is_subset(&columns));
            if let Some(is_needed) = own.cloned().tree_reduce(Expr::and) {
                call.args[1] = only_if(is_needed, std::mem::take(&mut call.args[1]));
                return Ok(Transformed::yes(expr));
            }
        }
        Ok(Transformed::no(expr))
    })
}

fn can_guard(test: &Expr) -> bool {
    test.any_column_refs()
        && !test.is_volatile()
        && !has_subquery(test)
        && !has_part(test, is_division)
}
