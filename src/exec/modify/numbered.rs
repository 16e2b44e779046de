//! A table's rows with their numbers, as DataFusion scans them.
//!
//! They come in order, so the query for the rows to change needs no sort unless it joins.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result as PlanResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use tokio::task::{block_in_place, yield_now};

use super::rewrite::nullable;
use super::row_number::RowGroup;
use crate::catalog::Table;
use crate::exec::Context;
use crate::ops::{ScanGuard, operator, within_bounds};
use crate::sql::{self, Typed};
use crate::storage::{self, FileList};
use crate::types::{PgType, Result};

/// The name of a scan of the rows that a statement edits.
pub const EDITED_ROWS: &str = "#rows";

/// Whether this is such a scan, which one core runs best: its rows are wanted in order.
pub fn is_edited_rows(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::TableScan(scan) if scan.table_name.table() == EDITED_ROWS)
}

/// The table's columns, and then each row's number.
pub fn numbered(context: &Context, table: &Arc<Table>) -> Result<Typed> {
    let mut fields = nullable(table).fields().to_vec();
    // No column's name holds a zero byte.
    fields.push(Arc::new(PgType::Int8.field("\0number", false)));
    let provider = Numbered {
        files: context.database.store.list(&context.snapshot, table)?,
        guard: context.expiry_guard(table),
        table: table.clone(),
        schema: Arc::new(Schema::new(fields)),
    };
    let types = table.columns.iter().map(|column| column.pg_type);
    Ok(Typed {
        plan: sql::scan(EDITED_ROWS.into(), Arc::new(provider))?.build()?,
        types: types.chain([PgType::Int8]).collect(),
    })
}

#[derive(Debug)]
struct Numbered {
    table: Arc<Table>,
    files: Arc<FileList>,
    schema: SchemaRef,
    guard: Option<Arc<dyn ScanGuard>>,
}

impl Numbered {
    /// The row groups whose statistics allow a row to pass `filters`.
    fn candidates(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<RowGroup>> {
        let (files, mut stored, mut numbered) = (
            self.files.files.iter().collect_vec(),
            Vec::new(),
            Vec::new(),
        );
        for (place, file) in files.iter().enumerate() {
            stored.extend(storage::RowGroup::all(file)?);
            numbered.extend(RowGroup::all(file, place)?);
        }
        let passing = within_bounds(&self.table, &self.schema, &files, &stored, filters, state);
        let groups = numbered.into_iter().zip(passing);
        Ok(groups
            .filter_map(|(group, passes)| passes.then_some(group))
            .collect())
    }
}

#[async_trait]
impl TableProvider for Numbered {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        if let Some(guard) = &self.guard {
            guard.check(filters)?;
        }
        let schema = datafusion::common::project_schema(&self.schema, projection)?;
        let number = col(self.schema.field(self.table.columns.len()).name(), &schema)?;
        let order = PhysicalSortExpr::new(number, SortOptions::new(false, false));
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(schema, [[order]]),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(NumberedScanExec {
            table: self.table.clone(),
            groups: self.candidates(state, filters)?,
            properties: Arc::new(properties),
        }))
    }
}

/// Its last column is the rows' numbers.
#[derive(Debug)]
struct NumberedScanExec {
    table: Arc<Table>,
    groups: Vec<RowGroup>,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for NumberedScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "NumberedScanExec: {}", self.table.name)
    }
}

impl ExecutionPlan for NumberedScanExec {
    operator!("NumberedScanExec", leaf);

    /// A join holds its smaller side in memory.
    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> PlanResult<Arc<Statistics>> {
        let rows = self
            .groups
            .iter()
            .map(|group| (group.rows.end - group.rows.start) as usize);
        let unknown = Statistics::new_unknown(&self.schema());
        Ok(Arc::new(
            unknown.with_num_rows(Precision::Inexact(rows.sum())),
        ))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let (table, schema) = (self.table.clone(), self.schema());
        let stored = Arc::new(Schema::new(&schema.fields()[..schema.fields().len() - 1]));
        let groups = self.groups.clone().into_iter();
        let batches = groups.map(move |group| group.read(&table, stored.clone()));
        let batches = batches.flatten_ok().map(move |read| {
            let (rows, batch) = read??;
            let mut columns = batch.columns().to_vec();
            columns.push(Arc::new(Int64Array::from_iter_values(rows)));
            Result::<_>::Ok(RecordBatch::try_new(schema.clone(), columns)?)
        });
        let batches = stream::unfold(batches, |mut batches| async {
            yield_now().await;
            block_in_place(|| batches.next()).map(|batch| (batch, batches))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches.err_into(),
        )))
    }
}
