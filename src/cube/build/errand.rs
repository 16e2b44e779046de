//! The pieces of a build that a worker does. Each only writes new files and tells of them, so one
//! that is done twice leaves some garbage and counts nothing twice.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::gather::{Gathered, Gatherer};
use super::targets::{Outline, Targets};
use crate::catalog::{Cube, FileName, LookupUse, Part, Table, TimeRange, ValueFile};
use crate::cube::coverage::LookupDigests;
use crate::cube::cuboid::{ValueIds, join_value_lists};
use crate::cube::merge::PartMerger;
use crate::cube::{Cubes, Model, Progress};
use crate::storage::{Address, FileList, Share, Ticket};
use crate::types::{Result, SqlState};

/// What all the errands of a build share.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub(super) cube: Arc<Cube>,
    pub(super) tables: Vec<Arc<Table>>,
    pub(super) lookups: Vec<Vec<Address>>,
    pub(super) targets: Outline,
    /// The lists that give ids to distinct values.
    pub values: Vec<ValueFile>,
    pub(super) ticket: Ticket,
    /// A file that the server has just written. A worker that lacks it has other storage.
    pub(super) proof: FileName,
}

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Lists the values that some facts give to exact distinct counts.
    ListValues(Share),
    /// Gives an id to each value of those lists that has none.
    NumberValues(Vec<ValueFile>),
    /// Aggregates some facts, all of whose values have ids.
    Gather(Share),
    /// Rolls the cuboids at these places up, from each of the parts into one.
    JoinParts(Vec<Part>, Vec<usize>),
    /// Makes one use of each lookup from several.
    JoinUses(Vec<Vec<LookupUse>>),
}

/// What an errand has made. Each kind fills its own fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Done {
    pub values: Vec<ValueFile>,
    pub gathered: Vec<(TimeRange, Gathered)>,
    /// None if there was no memory to join the parts.
    pub joined: Option<Part>,
    pub uses: Vec<LookupUse>,
    /// The bytes that an errand may hold on this worker.
    pub room: usize,
}

impl Errand {
    /// Its files are durable once this returns.
    pub fn run(self, cubes: &Cubes, brief: &Brief, progress: &dyn Progress) -> Result<Done> {
        let (store, tables) = (&cubes.store, &brief.tables);
        store
            .verify(&brief.proof)
            .map_err(|cause| match cause.state {
                SqlState::IO_ERROR => cause,
                _ => SqlState::CONFIG_FILE_ERROR
                    .error("a worker has other storage than the server")
                    .hint("Give every worker the server's --storage."),
            })?;
        let model = &Arc::new(Model::over(
            brief.cube.clone(),
            tables.clone(),
            &cubes.state,
        )?);
        let list = |(join, files): (usize, &Vec<Address>)| {
            Ok((
                join,
                FileList::of(store.files_at(&tables[join + 1], files)?),
            ))
        };
        let lookups = brief
            .lookups
            .iter()
            .enumerate()
            .map(list)
            .collect::<Result<Vec<_>>>()?;
        let staging = &store.stage_under(brief.ticket);
        let gatherer = Gatherer {
            cubes,
            model,
            lookups: &lookups,
            targets: &Targets::outlined(model, &brief.targets),
            staging,
            progress,
        };
        let mut done = Done {
            room: cubes.memory_share(),
            ..Done::default()
        };
        match self {
            Self::ListValues(share) => {
                done.values = gatherer.list_values(&store.groups_of(&tables[0], &share)?)?;
            }
            Self::NumberValues(lists) => {
                let mut ids = ValueIds::take(cubes, model, &brief.values)?;
                for list in &lists {
                    progress.check()?;
                    ids.admit(list, staging)?;
                }
                done.values = ids.finish();
                if !done.values.iter().map(|list| &list.column).all_unique() {
                    done.values = join_value_lists(cubes, model, &done.values, staging)?;
                }
            }
            Self::Gather(share) => {
                let mut ids = ValueIds::take(cubes, model, &brief.values)?;
                done.gathered = gatherer.gather(&store.groups_of(&tables[0], &share)?, &mut ids)?;
                if !ids.finish().is_empty() {
                    return Err(SqlState::INTERNAL.error("a worker met a value that has no id"));
                }
            }
            Self::JoinParts(parts, cuboids) => {
                let merger = PartMerger {
                    cubes,
                    model,
                    staging,
                    progress,
                };
                let mut layout = model.current_layout().clone();
                layout.cuboids = cuboids
                    .iter()
                    .map(|&at| layout.cuboids[at].clone())
                    .collect();
                done.joined = merger.roll_up(&parts.iter().collect_vec(), &cuboids, &layout)?;
            }
            Self::JoinUses(uses) => {
                let uses = uses.iter().map(Vec::as_slice);
                done.uses = LookupDigests::join_uses(cubes, model, &lookups, uses, staging)?;
            }
        }
        staging.sync()?;
        Ok(done)
    }
}
