//! The ids in distinct counts' bitmaps: places in lists of values that only grow.
//!
//! Builds take turns, and each commits its new values together with the bitmaps that use them.

use std::sync::Arc;

use datafusion::arrow::compute::cast;
use itertools::Itertools;
use parking_lot::RwLock;

use super::load::list;
use super::write_list;
use crate::catalog::{FileName, ValueFile};
use crate::cube::measure::State;
use crate::cube::{Cubes, Model};
use crate::ops::Dictionary;
use crate::storage::{Cached, Owner, Staging};
use crate::types::Result;

impl Cached for Dictionary {
    fn bytes(&self) -> usize {
        self.bytes()
    }
}

fn files_of<'a>(files: &'a [ValueFile], state: &'a State) -> impl Iterator<Item = &'a FileName> {
    let own = files.iter().filter(|file| file.column == state.column);
    own.map(|file| &file.file)
}

/// A list's last file tells all that come before it.
fn owner(last: &FileName) -> Owner {
    Owner::named(&last.0)
}

fn load(cubes: &Cubes, files: &[ValueFile], state: &State) -> Result<Dictionary> {
    let mut ids = Dictionary::new(state.input_type.clone());
    for file in files_of(files, state) {
        for piece in list(&cubes.store, file)? {
            ids.encode(&cast(&piece, &state.input_type)?)?;
        }
    }
    Ok(ids)
}

/// The ids that builds have given to the values of a distinct count.
pub fn load_value_ids(
    cubes: &Cubes,
    files: &[ValueFile],
    state: &State,
) -> Result<Arc<Dictionary>> {
    match files_of(files, state).last() {
        Some(last) => cubes
            .cache
            .get(owner(last), 0, || load(cubes, files, state)),
        None => load(cubes, files, state).map(Arc::new),
    }
}

/// The ids during a build, for each state. Those of other states than distinct counts stay empty.
pub struct ValueIds {
    pub dictionaries: Vec<RwLock<Dictionary>>,
    /// How many codes each had at the start, and its last file then.
    known: Vec<(usize, Option<FileName>)>,
}

impl ValueIds {
    /// Takes them from the cache if it can, so that a small build does not read a long list.
    pub fn take(cubes: &Cubes, model: &Model, files: &[ValueFile]) -> Result<Self> {
        let (mut dictionaries, mut known) = (Vec::new(), Vec::new());
        for state in &model.states {
            let last = files_of(files, state).last();
            let ids = match last.and_then(|last| cubes.cache.take(owner(last), 0)) {
                Some(ids) => ids,
                None => load(cubes, files, state)?,
            };
            known.push((ids.count(), last.cloned()));
            dictionaries.push(RwLock::new(ids));
        }
        Ok(Self {
            dictionaries,
            known,
        })
    }

    /// Writes the values that are new, and leaves the ids in the cache for the next build.
    pub fn write_new(
        self,
        cubes: &Cubes,
        model: &Model,
        staging: &Staging,
    ) -> Result<Vec<ValueFile>> {
        let mut files = Vec::new();
        for (state, ids, (known, mut last)) in
            itertools::izip!(&model.states, self.dictionaries, self.known)
        {
            let ids = ids.into_inner();
            if ids.count() > known {
                let file = write_list(staging, ids.values_since(known)?)?;
                last = Some(file.clone());
                files.push(ValueFile {
                    column: state.column.clone(),
                    file,
                });
            }
            if let Some(last) = last {
                cubes.cache.put(owner(&last), 0, ids);
            }
        }
        Ok(files)
    }

    /// Writes each list as one file. Those of dropped measures are left out.
    pub fn write_whole(
        mut self,
        cubes: &Cubes,
        model: &Model,
        staging: &Staging,
    ) -> Result<Vec<ValueFile>> {
        self.known = self.known.iter().map(|_| (1, None)).collect_vec();
        self.write_new(cubes, model, staging)
    }
}
