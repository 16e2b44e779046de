//! The jobs that are waiting or running.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::live::{Live, Origin};
use crate::catalog::{Catalog, Job, JobState, Snapshot, Task, on_replica};
use crate::cube::Progress;
use crate::limits::{KEPT_JOBS, MAX_QUEUED_JOBS, SHUTDOWN_GRACE};
use crate::types::{Result, SqlState};

#[derive(Default)]
pub struct Jobs {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the moment from which it may run.
    waiting: VecDeque<(Arc<Live>, Instant)>,
    running: Option<Arc<Live>>,
    /// Failed jobs whose records could not be stored.
    unrecorded: BTreeMap<u64, Job>,
    last_id: u64,
    /// Whether this server runs jobs, as only a primary does.
    is_open: bool,
    is_stopping: bool,
}

pub(super) fn now() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

impl Jobs {
    /// Takes up the jobs that are on record as unfinished, and accepts new ones.
    pub fn take_up(&self, snapshot: &Snapshot) {
        let mut state = self.state.lock();
        for job in snapshot.jobs().values() {
            let waiting = state.waiting.iter().map(|(live, _)| live);
            let mut known = waiting.chain(&state.running);
            if job.state == JobState::Queued && known.all(|live| live.record.lock().id != job.id) {
                let live = Live::new(Job::clone(job), Origin::Background);
                state.waiting.push_back((live, Instant::now()));
            }
            state.last_id = state.last_id.max(job.id);
        }
        state.is_open = true;
        self.changed.notify_all();
    }

    /// Leaves all jobs to the server that has taken over.
    pub fn suspend(&self) {
        let mut state = self.state.lock();
        state.is_open = false;
        state.unrecorded.clear();
        for (live, _) in state.waiting.drain(..) {
            live.finish(Err(on_replica("a job")));
        }
        if let Some(running) = &state.running {
            running.canceled.cancel();
        }
    }

    /// The record of a new job, if there is room for one.
    pub(super) fn new_job(&self, task: Task, name: &str) -> Result<Job> {
        let mut state = self.state.lock();
        if !state.is_open {
            return Err(on_replica("a job"));
        }
        if state.waiting.len() >= MAX_QUEUED_JOBS {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!("{MAX_QUEUED_JOBS} jobs are waiting already"))
                .hint("Let some finish, or cancel them. The view orthant.jobs lists them."));
        }
        state.last_id += 1;
        Ok(Job {
            id: state.last_id,
            task,
            name: name.to_owned(),
            state: JobState::Queued,
            attempts: 0,
            message: String::new(),
            submitted_at: now(),
            started_at: None,
            finished_at: None,
        })
    }

    pub(super) fn submit(&self, job: Job, origin: Origin) -> Arc<Live> {
        let (live, mut state) = (Live::new(job, origin), self.state.lock());
        if let Some(running) = &state.running
            && let Job {
                id,
                task: task @ Task::Cube(..),
                ..
            } = *running.record.lock()
        {
            live.report(format!("waiting for job {id}, a {}", task.kind()));
        }
        state.unrecorded.remove(&live.record.lock().id);
        state.waiting.push_back((live.clone(), Instant::now()));
        self.changed.notify_all();
        live
    }

    /// The job whose turn it is, if one is ready within `patience`. It runs until [`Self::release`].
    pub(super) fn next(&self, patience: Duration) -> Option<Arc<Live>> {
        let mut state = self.state.lock();
        let ready = |state: &State| {
            let found = state
                .waiting
                .iter()
                .position(|(_, from)| *from <= Instant::now());
            found.filter(|_| !state.is_stopping)
        };
        self.changed
            .wait_while_for(&mut state, |state| ready(state).is_none(), patience);
        let at = ready(&state)?;
        state.running = state.waiting.remove(at).map(|(live, _)| live);
        state.running.clone()
    }

    /// Ends the running job's turn. With a delay, it waits for another.
    pub(super) fn release(&self, again: Option<Duration>) {
        let mut state = self.state.lock();
        if let Some((live, delay)) = state.running.take().zip(again) {
            state.waiting.push_back((live, Instant::now() + delay));
        }
        self.changed.notify_all();
    }

    /// Asks a job to stop. Returns it, and whether it is running; if not, it has left the queue.
    pub(super) fn cancel(&self, id: u64) -> Option<(Arc<Live>, bool)> {
        let mut state = self.state.lock();
        let is_it = |live: &Arc<Live>| live.record.lock().id == id;
        let at = state.waiting.iter().position(|(live, _)| is_it(live));
        let waiting = at.and_then(|at| state.waiting.remove(at));
        let found = match waiting {
            Some((live, _)) => (live, false),
            None => (state.running.clone().filter(is_it)?, true),
        };
        found.0.canceled.cancel();
        Some(found)
    }

    /// The unfinished jobs, each with the share of it that is done.
    pub fn unfinished(&self) -> Vec<(Job, f64)> {
        let state = self.state.lock();
        let all = state
            .running
            .iter()
            .chain(state.waiting.iter().map(|(live, _)| live));
        all.map(|live| (live.record.lock().clone(), *live.share.lock()))
            .collect()
    }

    /// Keeps a finished job until the server stops.
    pub(super) fn remember(&self, job: Job) {
        let unrecorded = &mut self.state.lock().unrecorded;
        if unrecorded.len() >= KEPT_JOBS {
            unrecorded.pop_first();
        }
        unrecorded.insert(job.id, job);
    }

    /// Every job as it stands now, by id, with the share of it that is done.
    pub fn all(&self, catalog: &Catalog) -> BTreeMap<u64, (Job, f64)> {
        // A job is recorded before it leaves the queue, so in this order none slips between the two.
        let mut all: BTreeMap<_, _> = self
            .unfinished()
            .into_iter()
            .map(|job| (job.0.id, job))
            .collect();
        all.extend(
            self.state
                .lock()
                .unrecorded
                .iter()
                .map(|(id, job)| (*id, (job.clone(), 0.0))),
        );
        for (id, job) in catalog.snapshot().jobs() {
            if job.state != JobState::Queued || !all.contains_key(id) {
                all.insert(
                    *id,
                    (Job::clone(job), f64::from(job.state == JobState::Succeeded)),
                );
            }
        }
        all
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.state.lock().is_stopping
    }

    /// Starts no more jobs, and interrupts the one that runs.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopping = true;
        if let Some(running) = &state.running {
            running.canceled.cancel();
        }
        self.changed
            .wait_while_for(&mut state, |state| state.running.is_some(), SHUTDOWN_GRACE);
    }
}
