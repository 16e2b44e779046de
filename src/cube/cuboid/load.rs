//! Decodes the columns of a cube's files, one at a time, as queries need them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray};
use datafusion::arrow::compute::{cast, concat};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::write::LIST_COLUMN;
use crate::catalog::FileName;
use crate::cube::measure::{Kind, State, Values};
use crate::cube::{Cubes, Model};
use crate::ops::{Codes, Dictionary, SortedValues, integers};
use crate::storage::{Cached, Owner, Store, read_column};
use crate::types::{Error, Result, SqlState};

/// A dimension of one cuboid file. Its values ascend and end with NULL, used or not. Every
/// cuboid of a part has the same values for it, since each counts the same fact rows.
pub struct Coded {
    pub values: ArrayRef,
    pub codes: Codes,
    has_nulls: bool,
    /// Whether it is a join that matched every row, for which a file has no column.
    pub is_implied: bool,
}

impl Coded {
    /// Whether every row's code lies in `codes`.
    pub fn is_within(&self, codes: std::ops::Range<u32>) -> bool {
        codes.start == 0 && codes.end as usize + usize::from(!self.has_nulls) >= self.values.len()
    }
}

impl Cached for Coded {
    fn bytes(&self) -> usize {
        self.values.get_array_memory_size() + self.codes.bytes()
    }
}

impl Cached for Values {
    fn bytes(&self) -> usize {
        self.bytes()
    }
}

fn column(store: &Store, file: &FileName, name: &str) -> Result<Option<Vec<ArrayRef>>> {
    read_column(store.open_file(file)?, name)
}

fn lacks(file: &FileName, name: &str) -> Error {
    SqlState::DATA_CORRUPTED
        .error(format!("cube file \"{}\" has no column \"{name}\"", file.0))
        .hint("Run BUILD CUBE with FORCE.")
}

/// `ALTER CUBE` moves a column's place in the model, so the cache knows it by its name.
fn cached<T: Cached>(
    cubes: &Cubes,
    file: &FileName,
    name: &str,
    read: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    cubes
        .cache
        .get(Owner::named(&file.0), xxh3_64(name.as_bytes()), read)
}

pub fn load_dimension(
    cubes: &Cubes,
    model: &Model,
    file: &FileName,
    dimension: usize,
) -> Result<Arc<Coded>> {
    let read = || read_dimension(&cubes.store, model, file, dimension);
    cached(cubes, file, &model.dimensions[dimension].column, read)
}

pub fn load_state(
    cubes: &Cubes,
    model: &Model,
    file: &FileName,
    index: usize,
) -> Result<Arc<Values>> {
    let state = &model.states[index];
    cached(cubes, file, &state.column, || {
        read_state(&cubes.store, file, state)
    })
}

pub fn read_dimension(
    store: &Store,
    model: &Model,
    file: &FileName,
    dimension: usize,
) -> Result<Coded> {
    let name = &model.dimensions[dimension].column;
    let Some(pieces) = column(store, file, name)? else {
        let implied = Coded {
            values: Arc::new(BooleanArray::from(vec![Some(true), None])),
            codes: Codes::Zero,
            has_nulls: false,
            is_implied: true,
        };
        let is_join = dimension >= model.declared();
        return is_join.then_some(implied).ok_or_else(|| lacks(file, name));
    };
    let mut dictionary = Dictionary::new(model.dimensions[dimension].data_type.clone());
    let mut codes = Vec::new();
    for piece in pieces {
        codes.extend(dictionary.encode(&piece)?);
    }
    let SortedValues { values, ranks } = dictionary.sorted()?;
    Ok(Coded {
        has_nulls: codes.contains(&0),
        codes: Codes::narrow(codes.iter().map(|&code| ranks[code as usize]), values.len()),
        values,
        is_implied: false,
    })
}

pub fn read_state(store: &Store, file: &FileName, state: &State) -> Result<Values> {
    let whole = |pieces: Vec<ArrayRef>| -> Result<ArrayRef> {
        let array = concat(&pieces.iter().map(AsRef::as_ref).collect_vec())?;
        let is_delegated = matches!(state.kind, Kind::Merged { .. });
        Ok(if is_delegated {
            cast(&array, &state.data_type)?
        } else {
            array
        })
    };
    let array = column(store, file, &state.column)?.map(whole).transpose()?;
    state
        .stored_values(array)?
        .ok_or_else(|| lacks(file, &state.column))
}

pub(super) fn list(store: &Store, file: &FileName) -> Result<Vec<ArrayRef>> {
    column(store, file, LIST_COLUMN)?.ok_or_else(|| lacks(file, LIST_COLUMN))
}

/// The sorted fingerprints of the lookup keys that a segment referred to.
pub fn load_keys(store: &Store, file: &FileName) -> Result<Vec<i64>> {
    Ok(list(store, file)?
        .iter()
        .filter_map(|piece| integers(piece))
        .concat())
}
