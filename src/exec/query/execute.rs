//! From a query's plan to its stream of rows.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::sql::sqlparser::ast;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::task::block_in_place;

use super::cache::Plan;
use super::route::{AsWritten, Ready};
use crate::exec::{Context, Rows};
use crate::ops::Parameters;
use crate::sql::Planned;
use crate::types::{Error, PgType, Result};

/// Plans a query. The plan depends on no parameter's value and holds no files.
pub fn plan(context: &Context, query: ast::Query, declared: &[Option<PgType>]) -> Result<Planned> {
    block_in_place(|| context.planner().query(query, declared))
}

/// Starts a query that is planned for this one execution.
pub fn run(context: &Context, planned: Planned, parameters: &[ScalarValue]) -> Result<Rows> {
    start(
        context,
        &Plan::new(planned),
        &context.parameters(parameters.to_vec()),
        None,
    )
}

/// Starts a query on the context's snapshot.
pub(super) fn start(
    context: &Context,
    plan: &Plan,
    parameters: &Arc<Parameters>,
    as_written: Option<AsWritten>,
) -> Result<Rows> {
    let columns = plan.columns.clone();
    Ok(match Ready::of(context, plan, parameters, as_written)? {
        Ready::Scan(read) => Rows::of(None, columns, read.run()?),
        Ready::Operators(operators) => Rows {
            columns,
            batches: stream(context, operators)?,
            tag: None,
        },
    })
}

/// Runs operators. The stream holds the snapshot, so that the sweep leaves its files alone.
pub(super) fn stream(
    context: &Context,
    plan: Arc<dyn ExecutionPlan>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let held = (context.snapshot.clone(), context.awaited.clone());
    let batches = execute_stream(plan, context.database.tasks.clone())?;
    let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| {
        let _held = &held;
        Ok(batch.map_err(Error::from_panic)??)
    });
    Ok(batches.boxed())
}
