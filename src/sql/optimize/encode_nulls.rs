//! Keeps `IS NOT DISTINCT FROM` from changing how the other keys of a join treat NULL.
//!
//! DataFusion has one switch for all the keys of a join, and keeps it as it adds keys and reorders
//! joins. So the switch is never set: the values are compared as bytes, which are never NULL.
//!
//! ```sql
//! ON a.k IS NOT DISTINCT FROM b.k AND a.n = b.n  -- before
//! ON encoded(a.k) = encoded(b.k) AND a.n = b.n   -- after
//! ```

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result as DfResult;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, binary_expr};

use crate::sql::scalar::{Kernel, Term, plain};
use crate::types::{PgType, Result};

/// Rewrites the comparisons in one node that the optimizer might move to a join below.
pub fn encode_nulls(node: LogicalPlan) -> DfResult<Transformed<LogicalPlan>> {
    use LogicalPlan::{Aggregate, Filter, Join, Projection};
    let may_move = |expr: &Expr| -> DfResult<bool> {
        Ok(
            !matches!(expr, Expr::GroupingSet(_) | Expr::AggregateFunction(_))
                && expr.exists(|part| Ok(plain_operator(part).is_some()))?,
        )
    };
    let mut found = false;
    if matches!(node, Aggregate(_) | Filter(_) | Join(_) | Projection(_)) {
        node.apply_expressions(|expr| {
            found |= may_move(expr)?;
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    if !found || !node.exists(|below| Ok(matches!(below, Join(_))))? {
        return Ok(Transformed::no(node));
    }
    let names = NamePreserver::new(&node);
    node.map_expressions(|expr| {
        if !may_move(&expr)? {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        let rewritten = expr.transform_up(|part| {
            Ok(match (plain_operator(&part), part) {
                (Some(op), Expr::BinaryExpr(test)) => {
                    Transformed::yes(binary_expr(encoded(*test.left), op, encoded(*test.right)))
                }
                (_, other) => Transformed::no(other),
            })
        })?;
        Ok(rewritten.update_data(|expr| name.restore(expr)))
    })
}

/// What replaces the operator of `IS [NOT] DISTINCT FROM`, if there are columns on both sides.
fn plain_operator(expr: &Expr) -> Option<Operator> {
    let Expr::BinaryExpr(test) = expr else {
        return None;
    };
    let op = match test.op {
        Operator::IsNotDistinctFrom => Operator::Eq,
        Operator::IsDistinctFrom => Operator::NotEq,
        _ => return None,
    };
    (test.left.any_column_refs() && test.right.any_column_refs()).then_some(op)
}

fn encoded(expr: Expr) -> Expr {
    let pg_type = None;
    let call = plain!("encoded", encode).call(vec![Term { expr, pg_type }], PgType::Bytea);
    call.expr
}

fn encode(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    Ok(Arc::new(comparable_bytes(&args[0])?.try_into_binary()?))
}

/// Bytes for each row that are equal just when the values are, NULL included.
pub fn comparable_bytes(array: &ArrayRef) -> Result<Rows> {
    // Adding zero turns -0 into 0.
    let values: ArrayRef = match array.data_type() {
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|value| value + 0.0))
        }
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Float64Type>(|value| value + 0.0))
        }
        _ => Arc::clone(array),
    };
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    Ok(converter.convert_columns(&[values])?)
}
