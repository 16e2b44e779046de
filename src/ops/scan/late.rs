//! The scan of a small table in a plan that is kept. Each execution gives it files and parameters.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result as PlanResult, Statistics, internal_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use futures::StreamExt;

use super::{RawTable, TableScanExec};
use crate::ops::{Formula, Parameters, leaf_properties, operator};
use crate::types::Result;

/// The table as the logical plan has it.
#[derive(Debug)]
struct LateTable(LateScanExec);

#[derive(Clone, Debug)]
pub struct LateScanExec {
    /// Without files, unless the plan is only for these.
    pub table: RawTable,
    projection: Option<Vec<usize>>,
    filter: Option<Arc<Formula>>,
    properties: Arc<PlanProperties>,
    bound: Option<(TableScanExec, Arc<Parameters>)>,
}

impl LateScanExec {
    /// What stands for `scan` of `table` together with the `filter` above it.
    pub fn plan(
        table: RawTable,
        scan: &TableScan,
        filter: Option<&Expr>,
        state: &SessionState,
    ) -> Result<LogicalPlan> {
        let schema = &scan.projected_schema;
        let filter = filter.map(|filter| Formula::compile(filter, schema, state));
        let properties = leaf_properties(schema.inner().clone(), 1);
        let late = Self {
            table,
            projection: scan.projection.clone(),
            filter: filter.transpose()?.map(Arc::new),
            properties,
            bound: None,
        };
        Ok(LogicalPlan::TableScan(TableScan {
            source: provider_as_source(Arc::new(LateTable(late))),
            projection: None,
            filters: Vec::new(),
            ..scan.clone()
        }))
    }

    /// The same scan for one execution, in which `table` has its files. This blocks.
    pub fn bind(
        &self,
        table: &RawTable,
        parameters: &Arc<Parameters>,
        state: &SessionState,
    ) -> Result<Self> {
        let scan = table.to_read(state, self.projection.as_ref(), &[], None)?;
        Ok(Self {
            bound: Some((TableScanExec::new(scan, 1), parameters.clone())),
            ..self.clone()
        })
    }
}

#[async_trait]
impl TableProvider for LateTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.0.clone()))
    }
}

impl DisplayAs for LateScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "LateScanExec: table={}", self.table.table.name)
    }
}

impl ExecutionPlan for LateScanExec {
    operator!("LateScanExec", leaf);

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> PlanResult<Arc<Statistics>> {
        let rows = |(scan, _): &(TableScanExec, _)| Precision::Inexact(scan.scan().rows);
        let rows = self.bound.as_ref().map_or(Precision::Absent, rows);
        Ok(Arc::new(
            Statistics::new_unknown(&self.schema()).with_num_rows(rows),
        ))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let Some((scan, parameters)) = &self.bound else {
            return internal_err!("a kept scan has no files");
        };
        let (batches, parameters) = (scan.execute(partition, context)?, parameters.clone());
        let Some(filter) = self.filter.clone() else {
            return Ok(batches);
        };
        let passing = move |batch: PlanResult<RecordBatch>| {
            let batch = batch?;
            let column = |at| Ok(batch.column(at).clone());
            let verdicts = filter.evaluate(batch.num_rows(), column, &parameters)?;
            Ok(filter_record_batch(&batch, verdicts.as_boolean())?)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches.map(passing),
        )))
    }
}
