//! The thread that runs jobs, records how they end, and tries them again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::live::{Live, Origin};
use super::queue::{Jobs, now};
use super::schedule::Scheduler;
use super::tasks::{check_exists, perform};
use crate::catalog::{Change, CubeTask, Job, JobState, Snapshot, TableTask, Task, on_replica};
use crate::cube::{Progress, Publication, long_task_threads};
use crate::exec::Database;
use crate::limits::{JOB_ATTEMPTS, JOB_RETRY_DELAY, KEPT_JOBS, SCHEDULE_TICK, THREAD_STACK_BYTES};
use crate::types::{Error, Result, SqlState};

/// The failures that come from the disk, or from the storage that stands for it.
const DISK_FAILURES: [SqlState; 3] = [
    SqlState::IO_ERROR,
    SqlState::DISK_FULL,
    SqlState::OUTCOME_UNKNOWN,
];

/// Starts the thread, which ends when the database is dropped.
pub fn start(database: &Arc<Database>) -> Result<()> {
    let threads = long_task_threads("build", None)?;
    let (jobs, database) = (database.jobs.clone(), Arc::downgrade(database));
    let worker = std::thread::Builder::new()
        .name("jobs".into())
        .stack_size(THREAD_STACK_BYTES);
    worker.spawn(move || work(&jobs, &database, &threads))?;
    Ok(())
}

fn work(jobs: &Jobs, database: &Weak<Database>, threads: &rayon::ThreadPool) {
    let (mut scheduler, mut looked) = (Scheduler::default(), Instant::now());
    loop {
        let next = jobs.next(SCHEDULE_TICK);
        let Some(database) = database.upgrade() else {
            return;
        };
        if looked.elapsed() >= SCHEDULE_TICK && !jobs.is_stopping() && database.catalog.is_primary()
        {
            // The hook has logged a panic, and the jobs of statements must go on.
            let _ = catch_unwind(AssertUnwindSafe(|| scheduler.submit_due(&database)));
            looked = Instant::now();
        }
        let Some(live) = next else {
            continue;
        };
        let turn = threads.install(|| take_turn(&database, &live));
        // Whoever waits for the job may go on to close the database.
        drop(database);
        jobs.release(turn.as_ref().err().copied());
        if let Ok(outcome) = turn {
            if outcome.is_err() {
                scheduler.hold_back(live.record.lock().task);
            }
            live.finish(outcome);
        }
    }
}

/// How a job has ended, or how long it is to wait for another turn.
fn take_turn(database: &Arc<Database>, live: &Live) -> Result<Result<()>, Duration> {
    let (damage, began) = (database.store.damage_count(), Instant::now());
    let task = {
        let mut record = live.record.lock();
        record.state = JobState::Running;
        record.started_at.get_or_insert_with(now);
        record.task
    };
    let _lock = match task {
        Task::Table(table, _) if live.check().is_ok() => {
            let lock = database.locks.lock_within(table, SCHEDULE_TICK);
            if lock.is_none() {
                let mut record = live.record.lock();
                (record.state, record.message) =
                    (JobState::Queued, "waiting for the table's lock".into());
                return Err(SCHEDULE_TICK);
            }
            lock
        }
        _ => None,
    };
    live.record.lock().attempts += 1;
    let attempt = catch_unwind(AssertUnwindSafe(|| attempt(database, live, task, began)));
    let Err(error) = attempt.map_err(Error::from_panic).flatten() else {
        return Ok(Ok(()));
    };
    if database.jobs.is_stopping() {
        return Ok(Err(SqlState::ADMIN_SHUTDOWN.error("the server is stopping")));
    }
    if !database.catalog.is_primary() {
        return Ok(Err(on_replica("a job")));
    }
    let mut record = live.record.lock();
    let delay = match database.store.damage_count() != damage {
        // The next try knows of the damage, and builds around it if it can.
        true => Some(Duration::ZERO),
        false => retry_delay(&live.origin, record.attempts, &error),
    };
    if let Some(delay) = delay {
        (record.state, record.message) = (JobState::Queued, error.message);
        return Err(delay);
    }
    drop(record);
    record_failure(database, live, &error);
    Ok(Err(error))
}

/// The pause before a job that has failed so many `attempts` is tried again, if it is to be.
fn retry_delay(origin: &Origin, attempts: u32, error: &Error) -> Option<Duration> {
    let may_pass = DISK_FAILURES.contains(&error.state) || error.state == SqlState::OUT_OF_MEMORY;
    match origin {
        _ if attempts >= JOB_ATTEMPTS => None,
        _ if error.state == SqlState::SERIALIZATION_FAILURE => Some(Duration::ZERO),
        Origin::Background if may_pass => Some(JOB_RETRY_DELAY * 2u32.pow(attempts - 1)),
        _ => None,
    }
}

/// The files are synced before the one commit that names them, so a crash leaves all or none.
fn attempt(database: &Arc<Database>, live: &Live, task: Task, began: Instant) -> Result<()> {
    let snapshot = database.catalog.snapshot();
    live.check()?;
    check_exists(&snapshot, task, &live.record.lock().name)?;
    let Publication {
        mut changes,
        staged,
        mut summary,
    } = perform(database, &snapshot, task, live)?;
    staged.iter().try_for_each(|staging| staging.sync())?;
    live.check()?;

    let is_routine = matches!(
        task,
        Task::Table(_, TableTask::Compact { .. }) | Task::Cube(_, CubeTask::Settle)
    );
    let is_unheard = matches!(live.origin, Origin::Schedule) && (is_routine || changes.is_empty());
    if !changes.is_empty() {
        summary += &format!(" in {:.2} s", began.elapsed().as_secs_f64());
    }
    let job = (!is_unheard).then(|| ended(live, JobState::Succeeded, &summary));
    changes.extend(job.clone().map(|job| recording(&snapshot, job)));
    if !changes.is_empty() {
        database.catalog.commit_upkeep(&snapshot, changes)?;
    }
    job.inspect(|job| database.metrics.job_ended(job, true));
    live.report(summary);
    Ok(())
}

pub(super) fn record_failure(database: &Database, live: &Live, error: &Error) {
    let state = match error.state {
        SqlState::QUERY_CANCELED => JobState::Canceled,
        _ => JobState::Failed,
    };
    let message = [Some(&error.message), error.detail.as_ref()]
        .into_iter()
        .flatten();
    let message = itertools::join(message, ": ");
    let (job, snapshot) = (ended(live, state, &message), database.catalog.snapshot());
    (database.metrics).job_ended(&job, matches!(live.origin, Origin::Client(_)));
    let changes = vec![recording(&snapshot, job.clone())];
    // A write to a failing disk would stop the catalog until a restart.
    if DISK_FAILURES.contains(&error.state)
        || database.catalog.commit_upkeep(&snapshot, changes).is_err()
    {
        database.jobs.remember(job);
    }
}

fn ended(live: &Live, state: JobState, message: &str) -> Job {
    Job {
        state,
        message: message.to_owned(),
        finished_at: Some(now()),
        ..live.record.lock().clone()
    }
}

fn recording(snapshot: &Snapshot, job: Job) -> Change {
    let finished = snapshot
        .jobs()
        .values()
        .filter(|old| old.state != JobState::Queued);
    let forget = finished
        .rev()
        .skip(KEPT_JOBS - 1)
        .map(|old| old.id)
        .collect();
    Change::Job { job, forget }
}
