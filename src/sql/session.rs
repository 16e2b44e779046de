//! How DataFusion is set up to optimize and run the plans made here.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::prelude::SessionConfig;

use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

use super::optimize::{
    ForgetConstants, GuardFiltered, PassBarrier, PushFilter, PushProjection, Simplify,
    SplitDistinct,
};

/// The state that all sessions of a server share.
pub fn session_state(runtime: Arc<RuntimeEnv>) -> SessionState {
    let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    // Binding makes parameters non-null and casts drop metadata, and this check minds both.
    options.execution.skip_physical_aggregate_schema_check = true;
    // Parquet statistics leave NaN out, so they cannot show that a file has no greater value.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;

    let guarded: Arc<dyn OptimizerRule + Send + Sync> = Arc::new(SplitDistinct::default());
    let push: Arc<dyn OptimizerRule + Send + Sync> = Arc::new(PushFilter::default());
    let rules = Optimizer::new().rules.into_iter();
    let rules = rules.flat_map(|rule| match rule.name() {
        name if name == guarded.name() => vec![Arc::clone(&guarded)],
        name if name == Simplify::default().name() => vec![Arc::new(Simplify::default()) as _],
        name if name == push.name() => vec![Arc::clone(&push), Arc::new(PassBarrier)],
        _ => vec![rule],
    });
    let physical = PhysicalOptimizer::new().rules.into_iter();
    let physical = physical.map(|rule| match rule.name() == PushProjection.name() {
        true => Arc::new(PushProjection),
        false => rule,
    });
    SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime)
        .with_default_features()
        .with_physical_optimizer_rules(
            std::iter::once(Arc::new(ForgetConstants) as _)
                .chain(physical)
                .collect(),
        )
        .with_optimizer_rules(
            std::iter::once(Arc::new(GuardFiltered) as _)
                .chain(rules)
                .collect(),
        )
        .build()
}
