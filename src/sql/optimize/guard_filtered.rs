//! Keeps the arguments of an aggregate from being computed for rows that its `FILTER` rejects.
//!
//! ```sql
//! sum(a / b) FILTER (WHERE b <> 0)       -- before: DataFusion divides by every b
//! sum(CASE WHEN b <> 0 THEN a / b END)   -- after: the same, as every aggregate skips NULLs
//! ```

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::sql::{computes, map_named, only_if};

#[derive(Debug)]
pub struct GuardFiltered;

impl OptimizerRule for GuardFiltered {
    fn name(&self) -> &str {
        "guard_filtered_arguments"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if !matches!(plan, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)) {
            return Ok(Transformed::no(plan));
        }
        let is_filtered = |part: &Expr| match part {
            Expr::AggregateFunction(call) => call.params.filter.is_some(),
            Expr::WindowFunction(call) => call.params.filter.is_some(),
            _ => false,
        };
        match computes(&plan, is_filtered) {
            true => map_named(plan, &|expr| expr.transform_down(guard)),
            false => Ok(Transformed::no(plan)),
        }
    }
}

fn guard(mut expr: Expr) -> Result<Transformed<Expr>> {
    let (args, filter) = match &mut expr {
        // The keys of an ordered aggregate must stay equal to its arguments, and an array keeps NULLs.
        Expr::AggregateFunction(call)
            if call.params.order_by.is_empty() && call.func.name() != "array_agg" =>
        {
            (&mut call.params.args, &mut call.params.filter)
        }
        Expr::WindowFunction(call) if call.fun.name() != "array_agg" => {
            (&mut call.params.args, &mut call.params.filter)
        }
        _ => return Ok(Transformed::no(expr)),
    };
    let mut guarded = false;
    for arg in args.iter_mut() {
        if let Some(filter) = filter
            && arg.any_column_refs()
            && arg.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_))))?
        {
            *arg = only_if(Expr::clone(filter), std::mem::take(arg));
            guarded = true;
        }
    }
    if guarded {
        *filter = None;
    }
    Ok(Transformed::new_transformed(expr, guarded))
}
