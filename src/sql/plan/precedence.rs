//! Repairs the places where `sqlparser` groups operators otherwise than PostgreSQL does.
//!
//! It reads `NOT a IS DISTINCT FROM b AND c` as `NOT (a IS DISTINCT FROM (b AND c))`.
//! That becomes `(NOT (a IS DISTINCT FROM b)) AND c`. It also reads `-a ^ b` as `-(a ^ b)`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Query, UnaryOperator, Value, VisitMut, VisitorMut,
};
use recursive::recursive;

pub fn repair(query: &mut Query) {
    let _ = query.visit(&mut Repair { began: false });
}

struct Repair {
    /// Whether a connective has been lifted, which may then have to pass `NOT` and `AND` too.
    began: bool,
}

impl VisitorMut for Repair {
    type Break = ();

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.began || matches!(expr, Expr::IsDistinctFrom(..) | Expr::IsNotDistinctFrom(..)) {
            self.began |= lift(expr);
        }
        negate_base(expr);
        ControlFlow::Continue(())
    }
}

/// If the last operand of `expr` is a connective that binds more loosely, puts that on top.
#[recursive]
fn lift(expr: &mut Expr) -> bool {
    let (last, passes_and) = match expr {
        Expr::IsDistinctFrom(_, last) | Expr::IsNotDistinctFrom(_, last) => (last, true),
        Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr: last,
        } => (last, true),
        Expr::BinaryOp {
            op: BinaryOperator::And,
            right: last,
            ..
        } => (last, false),
        _ => return false,
    };

    let Expr::BinaryOp { left, op, right } = last.as_mut() else {
        return false;
    };
    if !(*op == BinaryOperator::Or || (*op == BinaryOperator::And && passes_and)) {
        return false;
    }
    let (op, right) = (op.clone(), Box::new(take(right)));
    **last = take(left);
    lift(expr);
    let left = Box::new(take(expr));
    *expr = Expr::BinaryOp { left, op, right };
    true
}

/// Moves a minus sign from a power to its base.
#[recursive]
fn negate_base(expr: &mut Expr) {
    if let Expr::UnaryOp {
        op: op @ UnaryOperator::Minus,
        expr: power,
    } = expr
        && let Expr::BinaryOp {
            left: base,
            op: BinaryOperator::PGExp,
            ..
        } = power.as_mut()
    {
        **base = Expr::UnaryOp {
            op: *op,
            expr: Box::new(take(base)),
        };
        negate_base(base);
        *expr = take(power);
    }
}

fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}
