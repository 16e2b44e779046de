//! A table as DataFusion plans it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{internal_datafusion_err, project_schema};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::TableScanExec;
use super::operator::Scan;
use super::prune::groups_for;
use crate::catalog::Table;
use crate::limits::{KEPT_PLAN_FILES, KEPT_PLAN_ROWS};
use crate::sql::{self, Typed};
use crate::storage::{Cache, FileList, RowGroup, table_schema};
use crate::types::{Error, Result};

/// A managed or external table. A file's columns are matched to the table's by their stored names.
#[derive(Clone, Debug)]
pub struct RawTable {
    pub table: Arc<Table>,
    schema: SchemaRef,
    files: Option<Arc<FileList>>,
    guard: Option<Arc<dyn ScanGuard>>,
    is_discreet: bool,
}

/// A condition on the scans of a table.
pub trait ScanGuard: std::fmt::Debug + Send + Sync {
    /// Refuses a scan for the rows that pass all of `filters`.
    fn check(&self, filters: &[Expr]) -> Result<()>;

    /// Refuses a scan of these columns, however few rows it asks for.
    fn check_columns(&self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }
}

impl RawTable {
    /// Without `files` the table can be planned but not scanned, so a kept plan pins no files.
    pub fn new(table: Arc<Table>, files: Option<Arc<FileList>>) -> Self {
        Self {
            schema: table_schema(&table),
            table,
            files,
            guard: None,
            is_discreet: false,
        }
    }

    pub fn with_files(self, files: Arc<FileList>) -> Self {
        let files = Some(files);
        Self { files, ..self }
    }

    pub fn has_files(&self) -> bool {
        self.files.is_some()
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

    /// For a role that may not read every row. An external file's error can quote any, or its partition.
    pub fn discreet(self) -> Self {
        Self {
            is_discreet: true,
            ..self
        }
    }

    /// What such a role is told in place of `error`.
    pub fn unreadable(table: &Table, error: Error) -> Error {
        let plain = error
            .state
            .error(format!("table \"{}\" cannot be read", table.name));
        plain.hint("A role that may read all of its rows is told why.")
    }

    /// What `plan` scans, if it scans a table.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let LogicalPlan::TableScan(scan) = plan else {
            return None;
        };
        source_as_provider(&scan.source)
            .ok()?
            .downcast_ref()
            .cloned()
    }

    /// The table that `plan` scans, if it is a scan that has no files yet.
    pub fn unbound(plan: &LogicalPlan) -> Option<Arc<Table>> {
        Self::of(plan)
            .filter(|raw| raw.files.is_none())
            .map(|raw| raw.table)
    }

    /// Whether it is small enough for a plan that is kept, and may be read whole.
    pub fn is_light(&self) -> bool {
        let few = |list: &&Arc<FileList>| list.files.len() <= KEPT_PLAN_FILES;
        let rows = |list: &Arc<FileList>| list.files.iter().map(|file| file.rows().ok()).sum();
        self.guard.is_none()
            && (self.files.as_ref().filter(few).and_then(rows))
                .is_some_and(|rows: u64| rows <= KEPT_PLAN_ROWS as u64)
    }

    /// What a scan of these columns reads for the rows that pass `filters`. This blocks.
    pub(super) fn to_read(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Scan> {
        let groups = self
            .groups(filters, state)
            .map_err(|error| match self.is_discreet {
                true => Self::unreadable(&self.table, error),
                false => error,
            })?;
        let rows = groups.iter().map(|group| group.rows as usize).sum();
        // Whichever rows a bare `LIMIT` gets are an answer, so long as there are enough.
        let is_content = filters.is_empty() && limit.is_some_and(|limit| limit <= rows);
        if let Some(guard) = self.guard.as_ref().filter(|_| !is_content) {
            guard.check(filters)?;
        }
        let schema = project_schema(&self.schema, projection)?;
        (self.guard.iter()).try_for_each(|guard| guard.check_columns(&schema))?;
        Ok(Scan {
            table: self.table.clone(),
            schema,
            groups,
            rows,
            filters: filters.to_vec(),
            limit,
            is_discreet: self.is_discreet,
            cache: cache_of(state)?,
        })
    }

    /// The row groups that may have rows which pass `filters`. This blocks.
    pub(in crate::ops) fn groups(
        &self,
        filters: &[Expr],
        state: &dyn Session,
    ) -> Result<Vec<RowGroup>> {
        let list = self.files.as_ref();
        let list = list.ok_or_else(|| internal_datafusion_err!("a table has no list of files"))?;
        groups_for(&self.table, &self.schema, &list.files, filters, state)
    }
}

/// The server's cache, which it gives to its sessions' state.
pub fn cache_of(state: &dyn Session) -> Result<Arc<Cache>> {
    let cache = state.config().get_extension();
    Ok(cache.ok_or_else(|| internal_datafusion_err!("the state has no cache"))?)
}

#[async_trait]
impl TableProvider for RawTable {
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
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let scan = self.to_read(state, projection, filters, limit)?;
        let cores = state.config().target_partitions();
        Ok(Arc::new(TableScanExec::new(scan, cores)))
    }
}
