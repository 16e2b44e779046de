//! DataFusion's rule for one `DISTINCT` aggregate, except beside a sum of type `bigint`.
//!
//! The rule turns `sum(x)` into `sum(sum(x))`, and a sum of `bigint` is of another type.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::sql::sum_function;

#[derive(Debug, Default)]
pub struct SplitDistinct(SingleDistinctToGroupBy);

impl OptimizerRule for SplitDistinct {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Aggregate(aggregate) = &plan {
            for expr in &aggregate.aggr_expr {
                if let Expr::AggregateFunction(call) = expr
                    && call.func == sum_function()
                    && expr.get_type(aggregate.input.schema())?.is_integer()
                {
                    return Ok(Transformed::no(plan));
                }
            }
        }
        self.0.rewrite(plan, config)
    }
}
