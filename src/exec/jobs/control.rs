//! How a session starts a job, waits for it, cancels it and tries it again.

use tokio::task::block_in_place;

use super::live::Origin;
use super::worker::record_failure;
use crate::catalog::{Change, Job, JobState, Task};
use crate::cube::Progress;
use crate::exec::{Session, Status};
use crate::types::{Error, Result, SqlState};

pub(super) async fn cancel(session: &mut Session, id: u64) -> Result<()> {
    let database = &session.database;
    match database.jobs.cancel(id) {
        Some((live, true)) => drop(live.outcome().await),
        Some((live, false)) => {
            let canceled = live.check().expect_err("it was canceled");
            block_in_place(|| record_failure(database, &live, &canceled));
            live.finish(Err(canceled));
        }
        None => {}
    }
    let job = find(session, id)?;
    if job.state != JobState::Canceled {
        session
            .notifier()
            .notice(format!("job {id} has already {}", job.state.name()));
    }
    Ok(())
}

pub(super) fn retry(session: &Session, id: u64) -> Result<()> {
    // Two retries at once would queue the job twice.
    static TURN: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = block_in_place(|| TURN.lock());
    let job = find(session, id)?;
    if !matches!(job.state, JobState::Failed | JobState::Canceled) {
        return Err(SqlState::NOT_IN_PREREQUISITE_STATE
            .error(format!("job {id} has neither failed nor been canceled")));
    }
    let new = Job {
        state: JobState::Queued,
        attempts: 0,
        started_at: None,
        finished_at: None,
        ..job
    };
    start_in_background(session, new)
}

pub(super) fn find(session: &Session, id: u64) -> Result<Job> {
    let mut all = session.database.jobs.all(&session.database.catalog);
    all.remove(&id).map(|(job, _)| job).ok_or_else(|| {
        SqlState::UNDEFINED_OBJECT
            .error(format!("job {id} does not exist"))
            .hint("The view orthant.jobs lists those that do.")
    })
}

/// Commits the job's record first, so a crash leaves it queued for the next start.
pub(super) fn start_in_background(session: &Session, job: Job) -> Result<()> {
    let (database, catalog) = (&session.database, &session.database.catalog);
    let change = Change::Job {
        job: job.clone(),
        forget: Vec::new(),
    };
    block_in_place(|| catalog.commit_upkeep(&catalog.snapshot(), vec![change]))?;
    database.jobs.submit(job, Origin::Background);
    Ok(())
}

/// Dropping the future stops the job, and nothing is published.
pub(super) async fn wait_for(session: &mut Session, task: Task, name: &str) -> Result<()> {
    let jobs = &session.database.jobs;
    let live = jobs.submit(
        jobs.new_job(task, name)?,
        Origin::Client(session.notifier()),
    );
    let _cancel_on_drop = live.canceled.clone().drop_guard();
    live.outcome().await
}

/// Refuses a statement that no rollback could undo, or that would wait for its own session's lock.
pub(super) fn check_outside_block(session: &mut Session, command: &str) -> Result<()> {
    match session.status() == Status::Idle
        && !session.has_changes()
        && session.transaction().locks.guards.is_empty()
    {
        true => Ok(()),
        false => Err(in_transaction(command, "a transaction block")),
    }
}

pub fn in_transaction(command: &str, place: &str) -> Error {
    SqlState::ACTIVE_TRANSACTION
        .error(format!("{command} cannot run in {place}"))
        .hint("COMMIT first. Statements that are sent in one message share a transaction.")
}
