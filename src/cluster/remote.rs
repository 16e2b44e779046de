//! The operator that stands, in the server's plan, for the part that the cluster runs.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchemaRef, Result as PlanResult};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, execute_stream,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::Cluster;
use super::codec::Operators;
use crate::ops::{filter_by_keys, leaf_properties, operator};
use crate::sql;
use crate::types::{Error, Result};

#[derive(Clone)]
pub struct Remote {
    cluster: Arc<Cluster>,
    job: Arc<[u8]>,
    partitions: usize,
    /// The same work, for when the cluster fails.
    local: Operators,
    label: String,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

/// A batch of views is sent with all the text that its neighbours share, so results travel without.
pub fn with_plain_text(plan: Operators) -> Result<Operators> {
    let schema = plan.schema();
    let columns = schema.fields().iter().enumerate().map(|(at, field)| {
        let column: Arc<dyn PhysicalExpr> = Arc::new(Column::new(field.name(), at));
        let plain = match field.data_type() {
            DataType::Utf8View => Arc::new(CastExpr::new(column, DataType::LargeUtf8, None)),
            _ => column,
        };
        (plain, format!("c{at}"))
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}

/// Whether one process would meet the same error: one about a value, or about a limit of SQL's.
fn is_the_querys(error: &Error) -> bool {
    ["2", "54"]
        .iter()
        .any(|class| error.state.code().starts_with(class))
}

impl Remote {
    pub fn new(
        cluster: Arc<Cluster>,
        job: Vec<u8>,
        partitions: usize,
        local: Operators,
        label: String,
    ) -> Self {
        let properties = leaf_properties(local.schema(), 1);
        Self {
            cluster,
            job: job.into(),
            partitions,
            local,
            label,
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// A scan whose columns have the names that the plan above knows.
    pub fn into_plan(self, schema: DFSchemaRef) -> Result<LogicalPlan> {
        // DataFusion takes scans of one name for equal.
        static SCANS: AtomicU64 = AtomicU64::new(0);
        let name = format!("cluster:{}", SCANS.fetch_add(1, Ordering::Relaxed));
        let mut plan = sql::scan(name, Arc::new(self))?.build()?;
        if let LogicalPlan::TableScan(scan) = &mut plan {
            scan.projected_schema = schema;
        }
        Ok(plan)
    }

    /// The cluster's rows, once the first of them is here.
    async fn ask(&self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let mut batches = self
            .cluster
            .submit(self.job.to_vec(), self.partitions)
            .await?
            .fuse();
        let (first, schema) = (batches.try_next().await?, self.local.schema());
        let restored = stream::iter(first.map(Ok))
            .chain(batches)
            .map(move |batch| {
                let batch = batch?;
                let columns = batch.columns().iter().zip(schema.fields());
                let columns = columns.map(|(column, field)| cast(column, field.data_type()));
                Ok(RecordBatch::try_new(
                    schema.clone(),
                    columns.try_collect()?,
                )?)
            });
        Ok(restored.boxed())
    }

    async fn rows(
        self,
        context: Arc<TaskContext>,
    ) -> PlanResult<BoxStream<'static, PlanResult<RecordBatch>>> {
        let ran_here = MetricBuilder::new(&self.metrics).counter("ran_in_server", 0);
        match self.ask().await {
            Ok(batches) => Ok(batches.err_into().boxed()),
            Err(error) if is_the_querys(&error) => Err(error.into()),
            Err(error) => {
                tracing::warn!("a query runs in the server after all: {error}");
                ran_here.add(1);
                let fresh =
                    datafusion::physical_plan::execution_plan::reset_plan_states(self.local)?;
                Ok(execute_stream(filter_by_keys(fresh)?, context)?.boxed())
            }
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ClusterExec: {}", self.label)
    }
}

impl DisplayAs for Remote {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

#[async_trait]
impl TableProvider for Remote {
    fn schema(&self) -> SchemaRef {
        self.local.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> PlanResult<Operators> {
        Ok(Arc::new(self.clone()))
    }
}

impl ExecutionPlan for Remote {
    operator!("ClusterExec", leaf);

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        _: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let batches = stream::once(self.clone().rows(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.local.schema(),
            batches,
        )))
    }
}
