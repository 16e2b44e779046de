//! One spelling for expressions that mean the same.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit};

use crate::sql::{as_arithmetic, only_if};

/// A form of `expr` for comparing only: operands that can change places are in a fixed order.
pub fn canonical(expr: &Expr) -> Expr {
    let reorder = |mut node: Expr| {
        let commutes = matches!(
            as_arithmetic(&node),
            Some((Operator::Plus | Operator::Multiply, ..))
        );
        match &mut node {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if **left > **right => {
                let logical = matches!(op, Operator::And | Operator::Or).then_some(*op);
                if let Some(swapped) = op.swap().or(logical) {
                    std::mem::swap(left, right);
                    *op = swapped;
                }
            }
            Expr::ScalarFunction(call) if commutes && call.args[0] > call.args[1] => {
                call.args.swap(0, 1)
            }
            Expr::Case(case) => {
                case.else_expr
                    .take_if(|other| other.as_literal().is_some_and(|v| v.is_null()));
            }
            _ => {}
        }
        Ok(Transformed::yes(node))
    };
    expr.clone()
        .transform_up(reorder)
        .map_or_else(|_| expr.clone(), |reordered| reordered.data)
}

/// The argument of an aggregate that skips NULLs, made NULL where its `FILTER` does not hold.
pub fn filtered_argument(aggregate: &AggregateFunction) -> Option<Expr> {
    let argument = match aggregate.params.args.as_slice() {
        [] => lit(1i64),
        [argument] => argument.clone(),
        _ => return None,
    };
    Some(match &aggregate.params.filter {
        Some(filter) => only_if(Expr::clone(filter), argument),
        None => argument,
    })
}

/// The digits before and after the point that an exact type's values can have.
fn digits(data_type: &DataType) -> Option<(i16, i16)> {
    Some(match data_type {
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::Decimal128(precision, scale) => {
            (i16::from(*precision) - i16::from(*scale), i16::from(*scale))
        }
        _ => return None,
    })
}

/// Whether sums of this type are kept as exact 128-bit integers.
pub fn is_exact(data_type: &DataType) -> bool {
    digits(data_type).is_some()
}

fn is_lossless(from: &DataType, to: &DataType) -> bool {
    match (digits(from), digits(to)) {
        (Some(_), Some(_)) if !from.is_integer() && to.is_integer() => false,
        (Some(from), Some(to)) => from.0 <= to.0 && from.1 <= to.1,
        (Some(_), None) => matches!(to, DataType::Decimal256(76, 38)),
        _ => {
            from == to
                || (from.is_string() && to.is_string())
                || matches!((from, to), (DataType::Date32, DataType::Timestamp(_, None)))
        }
    }
}

/// `expr` without outer casts that keep every value, and so keep order and distinctness.
pub fn without_lossless_casts<'a>(mut expr: &'a Expr, schema: &DFSchema) -> &'a Expr {
    while let Expr::Cast(cast) = expr
        && cast
            .expr
            .get_type(schema)
            .is_ok_and(|from| is_lossless(&from, cast.field.data_type()))
    {
        expr = &cast.expr;
    }
    expr
}
