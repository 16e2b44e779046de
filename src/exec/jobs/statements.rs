//! The statements that start and stop jobs. A job works on committed data and commits by itself.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tokio::task::block_in_place;

use super::control::{
    cancel, check_outside_block, find, in_transaction, retry, start_in_background, wait_for,
};
use super::queue::now;
use super::table_statements::vacuum;
use crate::catalog::{CubeTask, Task, TimeRange};
use crate::cube::Model;
use crate::exec::access::denied;
use crate::exec::analyze::analyze;
use crate::exec::outcome::result_columns;
use crate::exec::{Context, Outcome, Rows, Session, Status, cubes, shipping};
use crate::sql::statement::JobStatement;
use crate::types::{PgType, Result, ResultColumn, SqlState};

/// The columns of a statement's result, if it has one.
pub fn columns(statement: &JobStatement) -> Option<Arc<[ResultColumn]>> {
    matches!(
        statement,
        JobStatement::Build {
            in_background: true,
            ..
        } | JobStatement::Optimize {
            in_background: true,
            ..
        }
    )
    .then(|| result_columns([("job_id", PgType::Int8)]))
}

pub async fn run(session: &mut Session, statement: &JobStatement) -> Result<Outcome> {
    let tag = statement.tag();
    session.check_writable(tag)?;
    if let JobStatement::Cancel(id) | JobStatement::Retry(id) = statement
        && let task = find(session, *id)?.task
        && !session.context().owns_task(task)
    {
        return Err(denied(format!("for job {id}")));
    }
    let zone = session.zone();
    let between = |model: &Model, range: &Option<_>| {
        range
            .as_ref()
            .map(|range| model.range_between(range, zone))
            .transpose()
    };
    let (model, task) = match statement {
        JobStatement::Build {
            cube, range, force, ..
        } => {
            let model = committed_model(session, tag, cube)?;
            let range = between(&model, range)?;
            check_retained(&model, range)?;
            (
                model,
                CubeTask::Build {
                    range,
                    force: *force,
                },
            )
        }
        JobStatement::Optimize { cube, .. } => {
            (committed_model(session, tag, cube)?, CubeTask::Optimize)
        }
        JobStatement::Merge { cube, range } => {
            let model = committed_model(session, "MERGE SEGMENTS", cube)?;
            let range = between(&model, range)?.unwrap_or(TimeRange::ALL);
            (model, CubeTask::Merge(Some(range)))
        }
        JobStatement::DropSegments { cube, range, force } => {
            let model = committed_model(session, "DROP SEGMENT", cube)?;
            if *force {
                check_outside_block(session, "DROP SEGMENT ... FORCE")?;
            }
            let range = model.range_between(range, zone)?;
            (
                model,
                CubeTask::DropSegments {
                    range,
                    force: *force,
                },
            )
        }
        JobStatement::Cancel(id) => return cancel(session, *id).await.map(|()| Outcome::done(tag)),
        JobStatement::Retry(id) => return retry(session, *id).map(|()| Outcome::done(tag)),
        JobStatement::Vacuum { tables, analysis } => {
            vacuum(session, tables).await?;
            if let Some(analysis) = analysis {
                analyze(session, analysis).await?;
            }
            return Ok(Outcome::done(tag));
        }
    };
    if !matches!(task, CubeTask::DropSegments { .. }) {
        shipping::check_not_imported(&model.record)?;
    }
    let (task, name) = (Task::Cube(model.record.oid, task), model.name());
    let Some(columns) = columns(statement) else {
        return wait_for(session, task, name)
            .await
            .map(|()| Outcome::done(tag));
    };
    let job = session.database.jobs.new_job(task, name)?;
    let id: ArrayRef = Arc::new(Int64Array::from(vec![job.id as i64]));
    start_in_background(session, job)?;
    let batch = RecordBatch::try_from_iter([(&columns[0].name, id)])?;
    Ok(Outcome::Rows(Rows::of(None, columns, batch)))
}

fn committed_model(session: &mut Session, command: &str, name: &str) -> Result<Arc<Model>> {
    // Not after a load alone: its client would take a failed job for a rollback, and load again.
    if session.status() == Status::Idle && session.transaction().defines_cube(name) {
        session.commit_so_far()?;
        let notice = format!("the statements before {command} have been committed");
        session.notifier().notice(notice);
    }
    if session.has_changes() {
        return Err(in_transaction(
            command,
            "a transaction with uncommitted changes",
        ));
    }
    let context = Context {
        snapshot: session.database.catalog.snapshot(),
        ..session.context()
    };
    let cube = cubes::find_own(&context, name)?;
    block_in_place(|| context.database.cubes.model(&context.snapshot, cube))
}

fn check_retained(model: &Model, range: Option<TimeRange>) -> Result<()> {
    let retired = model.retained_since(now()).map(TimeRange::before);
    let is_sealed = |range| {
        model
            .expired
            .is_some_and(|expired: TimeRange| expired.overlaps(range))
    };
    match range
        .zip(retired)
        .is_some_and(|(range, retired)| retired.covers(range) && !is_sealed(range))
    {
        true => Err(SqlState::INVALID_PARAMETER_VALUE
            .error(format!(
                "the range is older than the retention of cube \"{}\"",
                model.name()
            ))
            .hint("Lengthen that with ALTER CUBE ... SET (retention = ...).")),
        false => Ok(()),
    }
}
