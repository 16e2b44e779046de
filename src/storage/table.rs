//! A table as DataFusion scans it.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result as PlanResult;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::errors::Result as ParquetResult;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::physical_expr::expressions;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use futures::FutureExt;
use futures::future::{BoxFuture, ready};

use super::open::external;
use super::{DataFile, FileList, OpenFile};
use crate::catalog::{Column, Table};
use crate::sql::{self, Typed};
use crate::types::Result;

/// The Arrow schema of a table's rows.
pub fn table_schema(table: &Table) -> SchemaRef {
    schema_with(table, |column| &column.name)
}

/// As [`table_schema`], with the names that the table's files use.
pub fn stored_schema(table: &Table) -> SchemaRef {
    schema_with(table, |column| &column.stored)
}

fn schema_with(table: &Table, name: impl Fn(&Column) -> &String) -> SchemaRef {
    let columns = table.columns.iter();
    let fields = columns.map(|column| column.pg_type.field(name(column), !column.not_null));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// A managed or external table. A file's columns are matched to the table's by their stored names.
#[derive(Debug)]
pub struct ParquetTable {
    table: Arc<Table>,
    schema: SchemaRef,
    files: Option<Arc<FileList>>,
    guard: Option<Arc<dyn ScanGuard>>,
}

/// A condition on the scans of a table.
pub trait ScanGuard: std::fmt::Debug + Send + Sync {
    /// Refuses a scan for the rows that pass all of `filters`.
    fn check(&self, filters: &[Expr]) -> Result<()>;
}

impl ParquetTable {
    /// Without `files` the table can be planned but not scanned, so a kept plan pins no files.
    pub fn new(table: Arc<Table>, files: Option<Arc<FileList>>) -> Self {
        Self {
            schema: table_schema(&table),
            table,
            files,
            guard: None,
        }
    }

    pub fn guarded(self, guard: Option<Arc<dyn ScanGuard>>) -> Self {
        Self { guard, ..self }
    }

    /// A scan of the table.
    pub fn into_plan(self) -> Result<Typed> {
        let files = self.files.as_ref().map_or(0, |files| files.version);
        let identity = format!("{}:{files}", self.table.oid.0);
        Ok(Typed {
            types: self
                .table
                .columns
                .iter()
                .map(|column| column.pg_type)
                .collect(),
            plan: sql::scan(identity, Arc::new(self))?.build()?,
        })
    }

    /// The table that `plan` scans, if it is a scan that has no files yet.
    pub fn unbound(plan: &LogicalPlan) -> Option<Arc<Table>> {
        let LogicalPlan::TableScan(scan) = plan else {
            return None;
        };
        let provider = source_as_provider(&scan.source).ok()?;
        let unbound = provider
            .downcast_ref::<Self>()
            .filter(|table| table.files.is_none());
        unbound.map(|unbound| unbound.table.clone())
    }
}

#[async_trait]
impl TableProvider for ParquetTable {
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

    /// The physical optimizer later gives the scan its filters, and splits it across cores.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let list = self.files.as_ref();
        let list = list.ok_or_else(|| internal_datafusion_err!("a table has no list of files"))?;
        let schema = datafusion::common::project_schema(&self.schema, projection)?;

        let mut rows = 0;
        let mut files = Vec::with_capacity(list.files.len());
        for file in &list.files {
            file.check_columns(&self.table.columns)?;
            rows += file.footer()?.file_metadata().num_rows() as usize;
            let name = file.path.to_string_lossy();
            files.push(PartitionedFile::new(name, file.bytes).with_extension(file.clone()));
        }
        // Whichever rows a bare `LIMIT` gets are an answer, so long as there are enough.
        let is_content = filters.is_empty() && limit.is_some_and(|limit| limit <= rows);
        if let Some(guard) = self.guard.as_ref().filter(|_| !is_content) {
            guard.check(filters)?;
        }
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let statistics = Statistics::new_unknown(&self.schema);
        let source = ParquetSource::new(stored_schema(&self.table))
            .with_table_parquet_options(state.default_table_options().parquet)
            .with_parquet_file_reader_factory(Arc::new(Readers));
        let scan = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_group(files.into())
            .with_statistics(statistics.with_num_rows(Precision::Exact(rows)))
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        with_names(DataSourceExec::from_data_source(scan.build()), &schema)
    }
}

/// Gives the columns of `scan` the names that they have in `schema`.
fn with_names(scan: Arc<dyn ExecutionPlan>, schema: &Schema) -> PlanResult<Arc<dyn ExecutionPlan>> {
    let stored = scan.schema();
    if *stored == *schema {
        return Ok(scan);
    }
    let pairs = stored.fields().iter().zip(schema.fields()).enumerate();
    let renamed = pairs.map(|(at, (stored, named))| {
        ProjectionExpr::new(
            Arc::new(expressions::Column::new(stored.name(), at)),
            named.name(),
        )
    });
    Ok(Arc::new(ProjectionExec::try_new(renamed, scan)?))
}

/// Reads the very files that were listed, with the footers that they keep.
#[derive(Debug)]
struct Readers;

impl ParquetFileReaderFactory for Readers {
    fn create_reader(
        &self,
        _partition: usize,
        file: PartitionedFile,
        _metadata_size_hint: Option<usize>,
        _metrics: &ExecutionPlanMetricsSet,
    ) -> PlanResult<Box<dyn AsyncFileReader + Send>> {
        let listed = file.extension::<Arc<DataFile>>().cloned();
        let listed = listed.ok_or_else(|| internal_datafusion_err!("a file was not listed"))?;
        let open = listed.open()?;
        Ok(Box::new(Reader { listed, open }))
    }
}

#[derive(Clone)]
struct Reader {
    listed: Arc<DataFile>,
    open: OpenFile,
}

impl Reader {
    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = self.open.read(range);
        self.listed.check_unchanged(self.open.file())?;
        bytes
    }
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        let all = self.get_byte_ranges(vec![range]);
        async { Ok(all.await?.swap_remove(0)) }.boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        let reader = self.clone();
        let read = move || ranges.into_iter().map(|range| reader.read(range)).collect();
        let task = tokio::task::spawn_blocking::<_, Result<_>>(read);
        async { task.await.map_err(std::io::Error::from)?.map_err(external) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        ready(self.listed.footer().map_err(external)).boxed()
    }
}
