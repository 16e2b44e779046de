//! Finds the work that is due without being asked for. It looks at records alone, never at files.

use std::sync::{Arc, Weak};
use std::time::Instant;

use foldhash::HashMap;

use super::compact::joinable;
use super::expire::{models, oldest_kept};
use super::live::Origin;
use super::queue::now;
use crate::catalog::{Built, Cube, CubeTask, Oid, Snapshot, Table, TableFile, TableTask, Task};
use crate::cube::{self, Merging, Model};
use crate::exec::Database;
use crate::limits::{
    CROWDED_TOUCHES, QUIET_TIME, SCHEDULE_RETRY_DELAY, START_DELAY, STREAM_FOLD_ROWS,
    STREAM_FOLD_TIME, UNJOINED_FILES,
};
use crate::types::Result;

#[derive(Default)]
pub(super) struct Scheduler {
    cubes: HashMap<Oid, CubeWatch>,
    tables: HashMap<Oid, TableWatch>,
    /// When each task last failed.
    failed: HashMap<Task, Instant>,
}

#[derive(Default)]
struct CubeWatch {
    /// When the server first saw the cube built, and when it last refreshed it.
    seen_at: Option<i64>,
    refreshed_at: Option<i64>,
    /// The layout that the last refresh built.
    layout: Option<u32>,
    /// How many rows the streams into its fact table had added by then.
    streamed: u64,
    /// The segments as they were when nothing more would come due for merging.
    merged: Weak<Built>,
    /// How many ranges of changed rows it had after the idle ones were last forgotten.
    touches: usize,
}

#[derive(Default)]
struct TableWatch {
    files: Weak<Vec<TableFile>>,
    /// When those became the table's files, until they have been joined.
    changed_at: Option<Instant>,
    /// The time that rows were last expired before.
    expired: Option<i64>,
}

impl Scheduler {
    pub fn hold_back(&mut self, task: Task) {
        self.failed.insert(task, Instant::now());
        if let Task::Table(table, TableTask::Expire { .. }) = task {
            self.tables.entry(table).or_default().expired = None;
        }
    }

    pub fn submit_due(&mut self, database: &Database) {
        let snapshot = database.catalog.snapshot();
        self.failed
            .retain(|_, at| at.elapsed() < SCHEDULE_RETRY_DELAY);
        self.cubes
            .retain(|oid, _| snapshot.cube_by_oid(*oid).is_some());
        self.tables
            .retain(|oid, _| snapshot.table_by_oid(*oid).is_some());
        let (failed, unfinished) = (&self.failed, database.jobs.unfinished());
        let submit = |task: Task, name: &str| {
            let is_new =
                !failed.contains_key(&task) && unfinished.iter().all(|(job, _)| job.task != task);
            let job = is_new
                .then(|| database.jobs.new_job(task, name).ok())
                .flatten();
            job.map(|job| database.jobs.submit(job, Origin::Schedule))
                .is_some()
        };
        for cube in snapshot.cubes() {
            let submit = |task| submit(Task::Cube(cube.oid, task), &cube.name);
            if let Err(error) = self
                .cubes
                .entry(cube.oid)
                .or_default()
                .look(database, &snapshot, cube, submit)
            {
                tracing::debug!("cube \"{}\" cannot be scheduled: {error}", cube.name);
            }
        }
        for table in snapshot
            .tables()
            .filter(|table| snapshot.temporary_schema_of(table.oid).is_none())
        {
            let submit = |task| submit(Task::Table(table.oid, task), &table.name);
            self.tables
                .entry(table.oid)
                .or_default()
                .look(database, &snapshot, table, submit);
        }
    }
}

impl CubeWatch {
    fn look(
        &mut self,
        database: &Database,
        snapshot: &Snapshot,
        cube: &Arc<Cube>,
        submit: impl Fn(CubeTask) -> bool,
    ) -> Result<()> {
        let touches = snapshot.touches(cube.oid).count();
        self.touches = self.touches.min(touches);
        if touches >= self.touches + CROWDED_TOUCHES && submit(CubeTask::Settle) {
            self.touches = touches;
        }
        let (built, now) = (snapshot.built(cube.oid), now());
        let built_at = built.segments.iter().map(|segment| segment.built_at).max();
        let Some(built_at) = built_at.filter(|_| !cube.disabled && cube.shipment.is_none()) else {
            return Ok(());
        };
        let model = database.cubes.model(snapshot, cube)?;
        let (options, edition) = (&model.options, || database.cubes.edition(snapshot, cube));

        if !cube::retired(&model, &built, now).is_empty() {
            submit(CubeTask::Retire);
        }
        if database.store.damage_count() > 0
            && !options.is_as_built
            && edition()?.repairable().next().is_some()
        {
            submit(CubeTask::Repair);
        }
        self.refresh_if_due(snapshot, &model, built_at, now, &submit);
        if options.auto_merge && !self.merged.ptr_eq(&Arc::downgrade(&built)) {
            let is_handled =
                !Merging::Due(now).is_wanted(&*edition()?) || submit(CubeTask::Merge(None));
            if is_handled && built_at + QUIET_TIME.as_micros() as i64 <= now {
                self.merged = Arc::downgrade(&built);
            }
        }
        Ok(())
    }

    /// `built_at` is when the cube's latest segment was built.
    fn refresh_if_due(
        &mut self,
        snapshot: &Snapshot,
        model: &Model,
        built_at: i64,
        now: i64,
        submit: impl Fn(CubeTask) -> bool,
    ) {
        let (cube, options) = (&model.record, &model.options);
        let (Some(schedule), built) = (&options.auto_refresh, snapshot.built(cube.oid)) else {
            return;
        };
        let after = |last| schedule.next(last, options.time_zone);
        let seen_at = *self.seen_at.get_or_insert(now);
        // A refresh that fell due while the server was down waits for its caches to warm.
        let missed = after(built_at).map(|due| due.max(seen_at + START_DELAY.as_micros() as i64));
        let next = match self.refreshed_at {
            Some(last) => after(last),
            None => after(seen_at).into_iter().chain(missed).min(),
        };
        let is_altered = self.layout != Some(cube.layout)
            && built.real().any(|segment| model.is_outdated(segment));
        let streams = snapshot.streams_into(cube.tables[0]);
        let streamed: u64 = streams.map(|own| snapshot.position(own.oid).rows).sum();
        let waited = now - self.refreshed_at.unwrap_or(seen_at);
        let is_fed = !options.is_as_built
            && streamed != self.streamed
            && (streamed >= self.streamed + STREAM_FOLD_ROWS
                || waited >= STREAM_FOLD_TIME.as_micros() as i64);
        let is_due = is_altered || is_fed || next.is_some_and(|next| next <= now);
        if is_due && submit(CubeTask::Refresh) {
            self.streamed = streamed;
            (self.refreshed_at, self.layout) = (Some(now), Some(cube.layout));
        }
    }
}

impl TableWatch {
    fn look(
        &mut self,
        database: &Database,
        snapshot: &Snapshot,
        table: &Table,
        submit: impl Fn(TableTask) -> bool,
    ) {
        let files = Arc::downgrade(snapshot.shared_files(table.oid));
        if !self.files.ptr_eq(&files) {
            (self.files, self.changed_at) = (files, Some(Instant::now()));
        }
        if let Some(changed_at) = self.changed_at {
            let all = changed_at.elapsed() >= QUIET_TIME;
            // A transaction that keeps its snapshot could no longer change the rows of a joined file.
            let is_held_back = Arc::strong_count(&database.steady_writers) > 1
                && snapshot.files(table.oid).len() < UNJOINED_FILES;
            if !joinable(snapshot, table, all).is_empty() {
                if !is_held_back {
                    submit(TableTask::Compact { all });
                }
            } else if all {
                self.changed_at = None;
            }
        }

        if table.keep_raw.is_none() {
            self.expired = None;
            return;
        }
        let before =
            models(database, snapshot, table).and_then(|models| oldest_kept(table, &models));
        // If the cubes no longer allow it, the job's error says why.
        let is_due = before.as_ref().ok() != Some(&self.expired);
        if is_due && submit(TableTask::Expire { before: None }) {
            self.expired = before.unwrap_or_default();
        }
    }
}
