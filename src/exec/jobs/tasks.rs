//! Sends each kind of task to the code that works out its changes.

use std::sync::Arc;

use super::build::build;
use super::compact::compact;
use super::expire::expire;
use super::queue::now;
use crate::catalog::{CubeTask, Snapshot, TableTask, Task};
use crate::cube::{self, Edition, Merging, Progress, Publication, Request};
use crate::exec::{Database, log};
use crate::types::{Result, SqlState};

pub(super) fn check_exists(snapshot: &Snapshot, task: Task, name: &str) -> Result<()> {
    let kind = match task {
        Task::Cube(oid, _) if snapshot.cube_by_oid(oid).is_none() => "cube",
        Task::Table(oid, _) if snapshot.table_by_oid(oid).is_none() => "table",
        _ => return Ok(()),
    };
    Err(SqlState::UNDEFINED_OBJECT.error(format!("{kind} \"{name}\" has been dropped")))
}

/// Does a task whose cube or table exists in `snapshot`. It commits nothing.
pub(super) fn perform(
    database: &Arc<Database>,
    snapshot: &Arc<Snapshot>,
    task: Task,
    progress: &dyn Progress,
) -> Result<Publication> {
    let (done, otherwise) = match task {
        Task::Cube(oid, task) => {
            let cube = snapshot.cube_by_oid(oid).expect("it exists");
            let edition = database.cubes.edition(snapshot, cube)?;
            let otherwise = match task {
                CubeTask::Merge(_) => "has nothing to merge",
                CubeTask::DropSegments { .. } | CubeTask::Retire => "has no segment to drop",
                CubeTask::Optimize => {
                    "stays as it is, since the query log has nothing that it could answer"
                }
                _ => "is up to date",
            };
            let done = on_cube(database, snapshot, &edition, task, progress)?;
            (done, format!("cube \"{}\" {otherwise}", cube.name))
        }
        Task::Table(oid, task) => {
            let table = snapshot.table_by_oid(oid).expect("it exists");
            let (done, what) = match task {
                TableTask::Expire { before } => (
                    expire(database, snapshot, table, before, progress)?,
                    "rows to expire",
                ),
                TableTask::Compact { all } => (
                    compact(database, snapshot, table, all, progress)?,
                    "files to join",
                ),
            };
            (done, format!("table \"{}\" has no {what}", table.name))
        }
    };
    Ok(done.unwrap_or(Publication {
        summary: otherwise,
        ..Publication::default()
    }))
}

fn on_cube(
    database: &Arc<Database>,
    snapshot: &Arc<Snapshot>,
    edition: &Arc<Edition>,
    task: CubeTask,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let (model, built) = (&edition.model, &edition.built);
    let cubes = &database.cubes;
    // The build works on the cuboids that have just been chosen, if any have.
    let build_after = |chosen: Option<Publication>, request: &dyn Fn(&Edition) -> Request| {
        let Some(chosen) = chosen else {
            return build(database, edition, snapshot, request(edition), progress);
        };
        let snapshot = database.catalog.preview(snapshot, &chosen.changes)?;
        let record = snapshot.cube_by_oid(model.record.oid).expect("it exists");
        let edition = cubes.edition(&snapshot, record)?;
        let built = build(database, &edition, &snapshot, request(&edition), progress)?;
        Ok(Some(chosen.then(built)))
    };
    let due = || cube::choose_if_due(cubes, edition, snapshot, progress);
    match task {
        CubeTask::Build { range, force } => build_after(due()?, &|edition| {
            Request::build(&edition.model, range, force, now())
        }),
        CubeTask::Refresh => build_after(due()?, &|edition| Request::refresh(edition, now())),
        CubeTask::Repair => build_after(None, &Request::repair),
        CubeTask::Optimize => {
            let log = log::asked(database, snapshot, progress)?;
            match cube::optimize(cubes, edition, snapshot, &log, progress)? {
                None => Ok(None),
                chosen => build_after(chosen, &Request::outdated),
            }
        }
        CubeTask::Merge(range) => {
            let merging = range.map_or(Merging::Due(now()), Merging::Within);
            cube::merge(cubes, edition, snapshot, merging, progress)
        }
        CubeTask::DropSegments { range, force } => cube::drop_segments(model, built, range, force),
        CubeTask::Retire => Ok(cube::retire(model, built, now())),
        CubeTask::Settle => Ok(cube::settle(snapshot, model.record.oid)),
    }
}
