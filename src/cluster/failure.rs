//! Carries a task's error, with its SQLSTATE, through Ballista, which keeps only a text.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::error::{DataFusionError, Result as PlanResult};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;

use crate::backend::with_causes;
use crate::types::{Error, SqlState};

/// It is followed by the error as JSON, in hexadecimal digits, which no quoting changes.
const MARK: &str = "orthant-error:";

/// A failure of the cluster itself, which another try may not meet.
pub fn lost(cause: impl fmt::Display) -> Error {
    SqlState::CONNECTION_FAILURE.error(format!("the cluster failed: {cause}"))
}

pub fn unreachable(cause: impl std::error::Error + 'static) -> Error {
    lost(with_causes(&cause))
}

/// What the scheduler's account of a failed job means.
pub fn of_job(account: &str) -> Error {
    let own = account.split_once(MARK).and_then(|(_, rest)| {
        let digits = rest
            .split(|letter: char| !letter.is_ascii_hexdigit())
            .next()?;
        serde_json::from_slice(&hex::decode(digits).ok()?).ok()
    });
    own.unwrap_or_else(|| lost(account))
}

/// What went wrong in an operator, under Ballista's wrappings. None for a failure of Ballista's own.
fn cause_of(error: &DataFusionError) -> Option<Error> {
    let first: &(dyn std::error::Error + 'static) = error;
    let mut causes = std::iter::successors(Some(first), |cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref()) {
        None => Some(error.into()),
        Some(BallistaError::DataFusionError(inner)) => cause_of(inner),
        Some(BallistaError::ArrowError(inner)) => Some(inner.as_ref().into()),
        Some(_) => None,
    }
}

/// Ballista acts on its own errors, and tries a task again after one of input or output.
fn marked(error: DataFusionError) -> DataFusionError {
    let Some(error) = cause_of(&error) else {
        return error;
    };
    let text = format!(
        "{MARK}{}",
        hex::encode(serde_json::to_vec(&error).unwrap_or_default())
    );
    match error.state {
        SqlState::IO_ERROR => std::io::Error::other(text).into(),
        _ => DataFusionError::Execution(text),
    }
}

/// Ballista's own engine, whose tasks' errors are marked.
pub struct Marking;

impl ExecutionEngine for Marking {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> PlanResult<Arc<dyn QueryStageExecutor>> {
        let engine = DefaultExecutionEngine::new();
        let stage =
            engine.create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Marked(stage)))
    }
}

#[derive(Debug)]
struct Marked(Arc<dyn QueryStageExecutor>);

impl fmt::Display for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

#[async_trait]
impl QueryStageExecutor for Marked {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<Vec<ShuffleWritePartition>> {
        self.0
            .execute_query_stage(task, context)
            .await
            .map_err(marked)
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.0.collect_plan_metrics()
    }
}
