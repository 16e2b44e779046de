//! From a query's syntax tree to its stream of rows.

use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::sql::sqlparser::ast;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::exec::{Context, Rows};
use crate::sql::{self, Planned};
use crate::storage::ParquetTable;
use crate::types::{Error, PgType, Result};

/// Plans a query. The plan depends on no parameter's value and holds no files.
pub fn plan(context: &Context, query: ast::Query, declared: &[Option<PgType>]) -> Result<Planned> {
    block_in_place(|| context.planner().query(query, declared))
}

/// Starts a planned query on the context's snapshot.
pub async fn run(context: &Context, planned: Planned, parameters: &[ScalarValue]) -> Result<Rows> {
    let physical = physical_plan(context, planned.plan, parameters)?;
    Ok(Rows {
        columns: planned.columns.into(),
        batches: stream(context, physical)?,
        tag: None,
    })
}

pub(super) fn physical_plan(
    context: &Context,
    plan: LogicalPlan,
    parameters: &[ScalarValue],
) -> Result<Arc<dyn ExecutionPlan>> {
    block_in_place(|| {
        let state = &context.database.state;
        let plan = attach_files(context, sql::bind(plan, parameters, context.now)?)?;
        let plan = state.optimizer().optimize(plan, state, |_, _| {})?;
        let physical = state.query_planner().create_physical_plan(&plan, state);
        Ok(Handle::current().block_on(physical)?)
    })
}

/// Gives every scan of one table the same list of files.
fn attach_files(context: &Context, plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut sources = foldhash::HashMap::default();
    let attached = plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::TableScan(mut scan) = node else {
            return Ok(Transformed::no(node));
        };
        if let Ok(provider) = source_as_provider(&scan.source)
            && let Some(table) = provider.downcast_ref().map(ParquetTable::table)
        {
            scan.source = match sources.entry(table.oid) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(new) => {
                    let files = context.database.store.list(&context.snapshot, table)?;
                    let table = ParquetTable::new(table.clone(), Some(files));
                    new.insert(provider_as_source(Arc::new(table))).clone()
                }
            };
        }
        Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
    })?;
    Ok(attached.data)
}

/// Runs a plan. The stream holds the snapshot, so that the sweep leaves its files alone.
pub(super) fn stream(
    context: &Context,
    plan: Arc<dyn ExecutionPlan>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let snapshot = context.snapshot.clone();
    let batches = execute_stream(plan, context.database.state.task_ctx())?;
    let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| {
        let _held = &snapshot;
        Ok(batch.map_err(Error::from_panic)??)
    });
    Ok(batches.boxed())
}
