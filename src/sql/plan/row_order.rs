//! The order that a subquery's `ORDER BY` gives to its rows, which DataFusion would drop.
//!
//! `string_agg`, `array_agg` and windows that have no order of their own keep it, by sorting again.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, SortExpr};
use recursive::recursive;

use super::relation::{Names, field};

/// If its rows are sorted, `plan` with any keys that it left out as further columns, and the keys.
#[recursive]
pub fn with_order(plan: &LogicalPlan) -> Result<Option<(LogicalPlan, Vec<SortExpr>)>> {
    use LogicalPlan::{Filter, Limit, Sort, SubqueryAlias};
    let sorted = match plan {
        Sort(sort) => return Ok(Some((plan.clone(), sort.expr.clone()))),
        Limit(_) | Filter(_) | SubqueryAlias(_) | LogicalPlan::Projection(_) => {
            with_order(plan.inputs()[0])?
        }
        _ => None,
    };
    let Some((input, keys)) = sorted else {
        return Ok(None);
    };
    let mut sources: Vec<_> = (input.schema().columns().into_iter())
        .map(Expr::Column)
        .collect();
    let plan = match plan {
        LogicalPlan::Projection(projection) => {
            let mut exprs = projection.expr.clone();
            let mut names = Names::of(plan);
            sources = exprs.iter().cloned().map(Expr::unalias).collect();
            for key in keys.iter().flat_map(|key| key.expr.column_refs()) {
                let key = Expr::Column(key.clone());
                if !sources.contains(&key) {
                    let name = names.unique(format!("order:{}", exprs.len()));
                    exprs.push(key.clone().alias(name));
                    sources.push(key);
                }
            }
            LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(input))?)
        }
        _ => plan.with_new_exprs(plan.expressions(), vec![input])?,
    };
    let rename = |part: Expr| {
        let at = sources.iter().position(|source| *source == part);
        Ok(match part.try_as_col().and(at) {
            Some(at) => Transformed::yes(field(&plan, at)),
            None => Transformed::no(part),
        })
    };
    let keys = keys
        .iter()
        .map(|key| Ok(key.with_expr(key.expr.clone().transform_up(rename)?.data)));
    let keys = keys.collect::<Result<_>>()?;
    Ok(Some((plan, keys)))
}
