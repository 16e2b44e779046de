//! How DataFusion is set up to optimize and run the plans made here.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::prelude::SessionConfig;

use super::sum_function;

/// The state that all sessions of a server share.
pub fn session_state(runtime: Arc<RuntimeEnv>) -> SessionState {
    let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    // Binding makes parameters non-null and casts drop metadata, and this check minds both.
    options.execution.skip_physical_aggregate_schema_check = true;
    // Parquet statistics leave NaN out, so they cannot show that a file has no greater value.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;

    let guarded: Arc<dyn OptimizerRule + Send + Sync> = Arc::new(SplitDistinct::default());
    let rules = Optimizer::new().rules.into_iter();
    let rules = rules.map(|rule| {
        if rule.name() == guarded.name() {
            Arc::clone(&guarded)
        } else {
            rule
        }
    });
    SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime)
        .with_default_features()
        .with_optimizer_rules(rules.collect())
        .build()
}

/// DataFusion's rule for one `DISTINCT` aggregate, except beside a sum of type `bigint`.
///
/// The rule turns `sum(x)` into `sum(sum(x))`, and a sum of `bigint` is of another type.
#[derive(Debug, Default)]
struct SplitDistinct(SingleDistinctToGroupBy);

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
