//! The scan of a raw table as an operator in DataFusion's physical plans.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::{Result as PlanResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use futures::TryStreamExt;
use itertools::Itertools;

use super::stream::{Counts, Share};
use super::{KeyFilter, RawTable};
use crate::catalog::Table;
use crate::limits::{LIGHT_QUERY_ROWS, SCAN_BATCH_ROWS};
use crate::ops::{leaf_properties, operator};
use crate::storage::{Cache, RowGroup};

/// What is to be read.
pub struct Scan {
    pub table: Arc<Table>,
    pub schema: SchemaRef,
    pub groups: Vec<RowGroup>,
    pub rows: usize,
    /// An operator above applies them. Another database is told of them.
    pub filters: Vec<Expr>,
    pub limit: Option<usize>,
    pub is_discreet: bool,
    pub cache: Arc<Cache>,
}

#[derive(Clone)]
pub struct TableScanExec {
    scan: Arc<Scan>,
    keys: Vec<KeyFilter>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl TableScanExec {
    /// Each of up to `cores` partitions takes every so-manyth row group.
    pub fn new(scan: Scan, cores: usize) -> Self {
        let is_small = scan.rows < LIGHT_QUERY_ROWS
            || scan.limit.is_some_and(|limit| limit < LIGHT_QUERY_ROWS);
        let partitions = if is_small {
            1
        } else {
            cores.min(scan.groups.len())
        };
        let properties = leaf_properties(scan.schema.clone(), partitions);
        Self {
            scan: Arc::new(scan),
            keys: Vec::new(),
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    /// The same scan with one more filter, if it is long enough to gain by that.
    pub(in crate::ops) fn filtered(&self, filter: KeyFilter) -> Option<Self> {
        let is_long = self.scan.rows > SCAN_BATCH_ROWS || self.scan.table.source.is_live();
        ((is_long || filter.is_binding) && self.scan.limit.is_none()).then(|| Self {
            keys: self.keys.iter().cloned().chain([filter]).collect(),
            ..self.clone()
        })
    }

    fn groups(&self, partition: usize) -> impl Iterator<Item = &RowGroup> {
        let partitions = self.properties.partitioning.partition_count();
        self.scan.groups.iter().skip(partition).step_by(partitions)
    }
}

impl fmt::Debug for TableScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Scan {
            table,
            schema,
            groups,
            filters,
            ..
        } = &*self.scan;
        let columns = schema.fields().iter().map(|field| field.name()).join(", ");
        write!(
            f,
            "TableScanExec: table={}, columns=({columns})",
            table.name
        )?;
        if table.source.is_live() {
            write!(f, ", filter=({})", filters.iter().join(" AND "))?;
        } else {
            let files = groups
                .iter()
                .map(|group| Arc::as_ptr(&group.file))
                .dedup()
                .count();
            write!(f, ", files={files}, row_groups={}", groups.len())?;
        }
        if !self.keys.is_empty() {
            let keys = self
                .keys
                .iter()
                .map(|filter| schema.field(filter.column).name());
            write!(f, ", join_keys=({})", { keys }.join(", "))?;
        }
        Ok(())
    }
}

impl DisplayAs for TableScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for TableScanExec {
    operator!("TableScanExec", leaf);

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> PlanResult<Arc<Statistics>> {
        let of_partition = |at| self.groups(at).map(|group| group.rows as usize).sum();
        let rows = match args.partition().map_or(self.scan.rows, of_partition) {
            _ if self.scan.table.source.is_live() => Precision::Absent,
            rows if self.keys.is_empty() => Precision::Exact(rows),
            rows => Precision::Inexact(rows),
        };
        Ok(Arc::new(
            Statistics::new_unknown(&self.scan.schema).with_num_rows(rows),
        ))
    }

    fn execute(
        &self,
        partition: usize,
        _: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let share = Share {
            scan: self.scan.clone(),
            groups: self.groups(partition).cloned().collect(),
            keys: self.keys.clone(),
            counts: Counts::new(&self.metrics, partition),
        };
        let scan = self.scan.clone();
        let batches = share
            .batches()
            .map_err(move |error| match scan.is_discreet {
                true => RawTable::unreadable(&scan.table, error).into(),
                false => error.into(),
            });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
