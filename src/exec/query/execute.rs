//! From a query's plan to its stream of rows.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::sql::sqlparser::ast;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::task::block_in_place;

use super::cache::Plan;
use super::heavy::scheduled;
use super::ready::{AsWritten, Ready};
use crate::cube::cuboid_bytes;
use crate::exec::log::{Reads, Text, logged};
use crate::exec::{Context, Rows};
use crate::ops::Parameters;
use crate::sql::Planned;
use crate::sql::shape::{Shape, lift_literals};
use crate::sql::statement::parse_query;
use crate::types::{Error, PgType, Result, SqlState};

/// Plans a query. The plan depends on no parameter's value and holds no files.
pub fn plan(context: &Context, query: ast::Query, declared: &[Option<PgType>]) -> Result<Planned> {
    block_in_place(|| context.planner().query(query, declared))
}

/// Starts a query that is planned for this one execution, as a step of another statement.
pub fn run(context: &Context, planned: Planned, parameters: &[ScalarValue]) -> Result<Rows> {
    let parameters = context.parameters(parameters.to_vec());
    Ok(start(context, &Arc::new(Plan::new(planned)), &parameters, None)?.rows)
}

/// Plans and starts a query that came already parsed, such as one of several in a message.
pub fn run_parsed(
    context: &Context,
    query: &ast::Query,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Rows> {
    let (began, parameters) = (Instant::now(), context.parameters(parameters.to_vec()));
    let plan = Arc::new(Plan::new(plan(context, query.clone(), declared)?));
    Ok(
        start(context, &plan, &parameters, None)?.logged(context, &plan, began, || {
            let sql = query.to_string();
            Text::new(
                context,
                shape_text(&sql).unwrap_or_else(|| sql.clone()),
                &sql,
                declared,
            )
        }),
    )
}

/// A query's text with `?` for the literals that the plan cache would lift.
fn shape_text(sql: &str) -> Option<String> {
    let shape = Shape::of(sql)?;
    Some(shape.text(&lift_literals(&mut parse_query(sql).ok()?, sql, &shape, 1)))
}

/// A query that is under way.
pub(super) struct Started {
    pub rows: Rows,
    /// Their count, if they are all there already.
    pub at_hand: Option<usize>,
    pub reads: Option<Arc<Reads>>,
    /// The bytes of the cuboids that it may read, if it reads nothing else.
    pub cuboid_bytes: Option<u64>,
}

impl Started {
    /// The rows, which go into the query log if they come from tables.
    pub fn logged(
        self,
        context: &Context,
        plan: &Plan,
        began: Instant,
        text: impl FnOnce() -> Text,
    ) -> Rows {
        let Some(reads) = self.reads else {
            return self.rows;
        };
        let text = plan.text.get_or_init(|| Arc::new(text()));
        logged(context, text, reads, began, self.rows, self.at_hand)
    }
}

/// Starts a query on the context's snapshot. One that meets a damaged file before its first row
/// starts again, and the router then does without that file if it can.
pub(super) fn start(
    context: &Context,
    plan: &Arc<Plan>,
    parameters: &Arc<Parameters>,
    as_written: Option<AsWritten>,
) -> Result<Started> {
    let (damage, columns) = (context.database.store.damage_count(), plan.columns.clone());
    let started =
        Ready::of(context, plan, parameters, as_written).and_then(|(ready, reads)| match ready {
            Ready::Scan(read) => read.run().map(|batch| Started {
                at_hand: Some(batch.num_rows()),
                rows: Rows::of(None, columns, batch),
                reads,
                cuboid_bytes: Some(read.bytes()),
            }),
            Ready::Operators(operators) => {
                let (cuboid_bytes, batches) =
                    (cuboid_bytes(&operators), stream(context, operators));
                let (context, plan, parameters) =
                    (context.clone(), plan.clone(), parameters.clone());
                let batches = batches.into_future().map(move |(first, rest)| match first {
                    Some(Err(error)) if is_new_damage(&context, damage, &error) => {
                        match start(&context, &plan, &parameters, None) {
                            Ok(again) => again.rows.batches,
                            Err(error) => stream::iter([Err(error)]).boxed(),
                        }
                    }
                    Some(first) => stream::iter([first]).chain(rest).boxed(),
                    None => stream::empty().boxed(),
                });
                let rows = Rows::streamed(columns, batches.flatten_stream().boxed());
                Ok(Started {
                    rows,
                    at_hand: None,
                    reads,
                    cuboid_bytes,
                })
            }
        });
    match started {
        Err(error) if is_new_damage(context, damage, &error) => {
            start(context, plan, parameters, as_written)
        }
        other => other,
    }
}

fn is_new_damage(context: &Context, known: u64, error: &Error) -> bool {
    error.state == SqlState::DATA_CORRUPTED && context.database.store.damage_count() != known
}

/// Runs operators. The stream holds the snapshot, so that the sweep leaves its files alone.
pub(super) fn stream(
    context: &Context,
    plan: Arc<dyn ExecutionPlan>,
) -> BoxStream<'static, Result<RecordBatch>> {
    let held = (context.snapshot.clone(), context.awaited.clone());
    let (tasks, operators) = (context.database.tasks.clone(), plan.clone());
    let batches = stream::once(async { execute_stream(operators, tasks) }).try_flatten();
    let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| {
        let _held = &held;
        Ok(batch.map_err(Error::from_panic)??)
    });
    scheduled(&plan, batches.boxed())
}
