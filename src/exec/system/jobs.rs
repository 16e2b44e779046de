//! The view of jobs.

use super::cell::instant;
use super::view::{Definition, Row, Rows::Live};
use crate::catalog::{Job, Task};
use crate::exec::Context;
use crate::types::Result;

pub const VIEWS: &[Definition] = &[Definition(
    13_103,
    "jobs",
    "job_id int8, kind text, cube_name text, table_name text, state text, progress float8,
    attempts int4, message text, submitted_at timestamptz, started_at timestamptz,
    finished_at timestamptz",
    Live(jobs),
)];

/// Jobs belong to no transaction, so this is how they stand now, whatever the snapshot.
fn jobs(context: &Context) -> Result<Vec<Row>> {
    let all = context.database.jobs.all(&context.database.catalog);
    let row = |(job, share): &(Job, f64)| {
        let is_on_cube = matches!(job.task, Task::Cube(..));
        row![
            job_id = job.id,
            kind = job.task.kind(),
            cube_name = is_on_cube.then_some(&job.name),
            table_name = (!is_on_cube).then_some(&job.name),
            state = job.state.name(),
            progress = format!("{share:.3}"),
            attempts = job.attempts,
            message = job.message,
            submitted_at = instant(job.submitted_at),
            started_at = job.started_at.and_then(instant),
            finished_at = job.finished_at.and_then(instant),
        ]
    };
    Ok(all
        .values()
        .filter(|(job, _)| context.owns_task(job.task))
        .map(row)
        .collect())
}
