//! The ids in distinct counts' bitmaps: places in lists of values that only grow.
//!
//! Builds take turns, and each commits its new values together with the bitmaps that use them. A part
//! is aggregated with ids of its own, which are exchanged for the list's as it is written. So a list
//! that is too long for memory is only read through, once for each part.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray};
use datafusion::arrow::compute::filter;

use super::list::read_lists;
use super::write_list;
use crate::catalog::{FileName, ValueFile};
use crate::cube::measure::{Kind, State};
use crate::cube::{Cubes, Model};
use crate::limits::MAX_DISTINCT_VALUES;
use crate::ops::Dictionary;
use crate::storage::{Cached, Owner, Staging};
use crate::types::{Result, SqlState};

/// A list in memory, where each value's code is its id. None if it does not fit.
struct Held(Option<Arc<Dictionary>>);

impl Cached for Held {
    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |ids| ids.bytes())
    }
}

fn files_of<'a>(files: &'a [ValueFile], state: &'a State) -> impl Iterator<Item = &'a FileName> {
    let own = files.iter().filter(|file| file.column == state.column);
    own.map(|file| &file.file)
}

/// A list's last file tells all that come before it.
fn owner(files: &[ValueFile], state: &State) -> Option<Owner> {
    files_of(files, state)
        .last()
        .map(|last| Owner::named(&last.0))
}

/// The bytes that one list may take. All of a cube's have a sixth of a build's memory.
fn room(cubes: &Cubes, model: &Model) -> usize {
    let lists = model.states.iter().filter(|state| state.kind == Kind::Set);
    cubes.memory_share() / 6 / lists.count().max(1)
}

fn load(cubes: &Cubes, model: &Model, files: &[ValueFile], state: &State) -> Result<Held> {
    let mut ids = Dictionary::new(state.input_type.clone());
    for piece in read_lists(&cubes.store, files_of(files, state), &state.input_type) {
        ids.encode(&piece?)?;
        if ids.bytes() > room(cubes, model) {
            return Ok(Held(None));
        }
    }
    Ok(Held(Some(Arc::new(ids))))
}

/// The ids that builds have given to the values of a distinct count, unless they are too many to hold.
pub fn load_value_ids(
    cubes: &Cubes,
    model: &Model,
    files: &[ValueFile],
    state: usize,
) -> Result<Option<Arc<Dictionary>>> {
    let state = &model.states[state];
    let load = || load(cubes, model, files, state);
    Ok(match owner(files, state) {
        Some(owner) => cubes.cache.get(owner, 0, load)?.0.clone(),
        None => load()?.0,
    })
}

/// Writes each list as one file. Those of dropped measures are left out.
pub fn join_value_lists(
    cubes: &Cubes,
    model: &Model,
    files: &[ValueFile],
    staging: &Staging,
) -> Result<Vec<ValueFile>> {
    let join = |state: &State| {
        let values = read_lists(&cubes.store, files_of(files, state), &state.input_type);
        Ok(ValueFile {
            column: state.column.clone(),
            file: write_list(staging, &state.input_type, values)?,
        })
    };
    let listed = model
        .states
        .iter()
        .filter(|state| owner(files, state).is_some());
    listed.map(join).collect()
}

/// The lists during a build.
pub struct ValueIds<'a> {
    cubes: &'a Cubes,
    model: &'a Model,
    files: Vec<ValueFile>,
    /// How many of `files` the build began with.
    old: usize,
    /// For each state, its list if that fits in memory.
    held: Vec<Option<Dictionary>>,
}

impl<'a> ValueIds<'a> {
    /// Takes them from the cache if it can, so that a small build does not read a long list.
    pub fn take(cubes: &'a Cubes, model: &'a Model, files: &[ValueFile]) -> Result<Self> {
        let take = |state: &State| {
            let cached = owner(files, state).and_then(|owner| cubes.cache.take(owner, 0));
            let is_free = |Held(ids): &Held| ids.iter().all(|ids| Arc::strong_count(ids) == 1);
            let Held(ids) = match cached.filter(is_free) {
                Some(held) => held,
                None => load(cubes, model, files, state)?,
            };
            Ok(ids.and_then(Arc::into_inner))
        };
        Ok(Self {
            held: model.states.iter().map(take).collect::<Result<_>>()?,
            files: files.to_vec(),
            old: files.len(),
            cubes,
            model,
        })
    }

    pub fn bytes(&self) -> usize {
        self.held.iter().flatten().map(Dictionary::bytes).sum()
    }

    /// The id for each code of a part's `own` values of a state, or none if the codes are the ids.
    /// The values that are new are written to the list.
    pub fn exchange(
        &mut self,
        at: usize,
        own: Dictionary,
        staging: &Staging,
    ) -> Result<Option<Vec<u32>>> {
        let state = &self.model.states[at];
        if own.count() == 1 {
            return Ok(None);
        }
        let values = own.values()?;
        let (mut ids, mut next) = self.find(at, &own, &values)?;
        let (is_first, new_from) = (next == 1, next);
        let is_new: BooleanArray = (0..)
            .zip(&ids)
            .map(|(code, &id)| code > 0 && id == 0)
            .collect();
        if next + is_new.true_count() > MAX_DISTINCT_VALUES {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!(
                    "an exact distinct count can have at most {MAX_DISTINCT_VALUES} values"
                ))
                .hint("Use approx_count_distinct."));
        }
        for code in is_new.values().set_indices() {
            ids[code] = next as u32;
            next += 1;
        }
        if next > new_from {
            let new = filter(&values, &is_new)?;
            drop(values);
            let room = room(self.cubes, self.model);
            match &mut self.held[at] {
                Some(held) if is_first => *held = own,
                Some(held) if held.bytes() + new.get_array_memory_size() <= room => {
                    drop(held.encode(&new)?)
                }
                held => *held = None,
            }
            self.held[at].take_if(|held| held.bytes() > room);
            self.files.push(ValueFile {
                column: state.column.clone(),
                file: write_list(staging, &state.input_type, [Ok(new)])?,
            });
        }
        Ok((!is_first).then_some(ids))
    }

    /// Gives an id to each value in a list of some other making.
    pub fn admit(&mut self, list: &ValueFile, staging: &Staging) -> Result<()> {
        let states = self.model.states.iter().enumerate();
        for (at, state) in states.filter(|(_, state)| state.column == list.column) {
            let mut own = Dictionary::new(state.input_type.clone());
            for piece in read_lists(&self.cubes.store, [&list.file], &state.input_type) {
                own.encode(&piece?)?;
            }
            self.exchange(at, own, staging)?;
        }
        Ok(())
    }

    /// The id of each of the `values` of `own`, or 0 if it has none yet, and the next free id.
    fn find(&self, at: usize, own: &Dictionary, values: &ArrayRef) -> Result<(Vec<u32>, usize)> {
        if let Some(held) = &self.held[at] {
            return Ok((held.find(values)?, held.count()));
        }
        let (state, mut ids, mut next) = (&self.model.states[at], vec![0; values.len()], 1);
        for piece in read_lists(
            &self.cubes.store,
            files_of(&self.files, state),
            &state.input_type,
        ) {
            for code in own.find(&piece?)? {
                ids[code as usize] = next as u32;
                next += 1;
            }
        }
        ids[0] = 0;
        Ok((ids, next))
    }

    /// The new files. The lists stay in the cache for the next build.
    pub fn finish(mut self) -> Vec<ValueFile> {
        for (state, ids) in self.model.states.iter().zip(self.held) {
            if let Some((owner, ids)) = owner(&self.files, state).zip(ids) {
                self.cubes.cache.put(owner, 0, Held(Some(Arc::new(ids))));
            }
        }
        self.files.split_off(self.old)
    }
}
