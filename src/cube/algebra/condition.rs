//! Takes conditions apart.

use datafusion::logical_expr::utils::{split_binary, split_conjunction_owned};
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Operator};

use super::{canonical, relation_of};
use crate::sql::{
    as_arithmetic, as_conversion, as_time_function, factor_out, has_subquery, monotone_input,
};

/// The conditions that must all hold for `predicate` to.
pub fn conjuncts(predicate: Expr) -> Vec<Expr> {
    let split = |condition| match condition {
        Expr::Between(Between {
            expr,
            negated: false,
            low,
            high,
        }) => {
            vec![expr.clone().gt_eq(*low), expr.lt_eq(*high)]
        }
        other => vec![other],
    };
    split_conjunction_owned(predicate)
        .into_iter()
        .flat_map(split)
        .collect()
}

/// The conditions of each arm of an `OR`. Anything else is one arm.
pub fn arms(condition: &Expr) -> Vec<Vec<Expr>> {
    let arms = split_binary(condition, Operator::Or).into_iter();
    arms.map(|arm| conjuncts(arm.clone())).collect()
}

/// [`conjuncts`], with what all the arms of an `OR` share taken out of it.
pub fn factored(predicate: Expr) -> Vec<Expr> {
    let same = |a: &Expr, b: &Expr| canonical(a) == canonical(b);
    let factor = |condition| factor_out(arms(&condition), same).unwrap_or_else(|| vec![condition]);
    conjuncts(predicate).into_iter().flat_map(factor).collect()
}

fn compares(op: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq)
}

/// A comparison of something that reads columns with something that does not, in that order.
pub fn as_comparison(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else {
        return None;
    };
    match compares(*op).then(|| (is_constant(left), is_constant(right)))? {
        (false, true) => Some((left, *op, right)),
        (true, false) => Some((right, op.swap()?, left)),
        _ => None,
    }
}

/// Whether `expr` has one value for a whole execution, known before it starts.
pub fn is_constant(expr: &Expr) -> bool {
    !has_subquery(expr) && !expr.any_column_refs() && !expr.contains_outer()
}

/// Whether `expr` is surely NULL where an outer join has padded `relation` with NULLs.
pub fn is_null_without(expr: &Expr, relation: usize) -> bool {
    let is_null = |expr: &Expr| is_null_without(expr, relation);
    match expr {
        Expr::Column(column) => relation_of(column) == Some(relation),
        Expr::Literal(value, _) => value.is_null(),
        Expr::Not(inner) | Expr::Negative(inner) => is_null(inner),
        Expr::InList(list) => !list.list.is_empty() && is_null(&list.expr),
        Expr::Like(like) => is_null(&like.expr),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And | Operator::Or => is_null(left) && is_null(right),
            _ => compares(*op) && (is_null(left) || is_null(right)),
        },
        Expr::Case(case) => {
            let mut arms = case.when_then_expr.iter();
            arms.all(|(when, then)| is_null(when) || is_null(then))
                && case.else_expr.as_deref().is_none_or(is_null)
        }
        _ if let Some((_, left, right)) = as_arithmetic(expr) => is_null(left) || is_null(right),
        _ => (as_time_function(expr).map(|function| function.input))
            .or_else(|| as_conversion(expr).map(|(input, ..)| input))
            .or_else(|| monotone_input(expr))
            .is_some_and(is_null),
    }
}
