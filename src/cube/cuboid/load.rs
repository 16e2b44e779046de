//! Decodes the columns of a cube's files, one at a time, as queries need them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray};
use datafusion::arrow::compute::{cast, concat};
use itertools::Itertools;

use super::write::LIST_COLUMN;
use crate::catalog::{Built, FileName};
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

impl Cached for Dictionary {
    fn bytes(&self) -> usize {
        self.bytes()
    }
}

fn column(store: &Store, file: &FileName, name: &str) -> Result<Option<Vec<ArrayRef>>> {
    store
        .open_file(file)
        .and_then(|opened| read_column(opened, name))
        .map_err(|error| damaged(file, &error.message))
}

fn damaged(file: &FileName, why: &str) -> Error {
    SqlState::DATA_CORRUPTED
        .error(format!("cube file \"{}\" cannot be read", file.0))
        .detail(why)
        .hint("Drop the cube, then create and build it again.")
}

fn lacks(file: &FileName, name: &str) -> Error {
    damaged(file, &format!("It has no column \"{name}\"."))
}

pub fn load_dimension(
    cubes: &Cubes,
    model: &Model,
    file: &FileName,
    dimension: usize,
) -> Result<Arc<Coded>> {
    cubes
        .cache
        .get(Owner::named(&file.0), dimension as u64, || {
            let name = &model.dimensions[dimension].column;
            let Some(pieces) = column(&cubes.store, file, name)? else {
                // A join that matched every row has no column.
                let values = Arc::new(BooleanArray::from(vec![Some(true), None]));
                let is_join = dimension >= model.declared();
                return is_join
                    .then_some(Coded {
                        values,
                        codes: Codes::Zero,
                        has_nulls: false,
                    })
                    .ok_or_else(|| lacks(file, name));
            };
            let mut dictionary = Dictionary::new(model.dimensions[dimension].data_type.clone());
            let mut codes = Vec::new();
            for piece in pieces {
                codes.extend(dictionary.encode(&piece)?);
            }
            let SortedValues { values, ranks } = dictionary.sorted()?;
            let has_nulls = codes.contains(&0);
            let codes = Codes::narrow(codes.iter().map(|&code| ranks[code as usize]), values.len());
            Ok(Coded {
                values,
                codes,
                has_nulls,
            })
        })
}

pub fn load_state(
    cubes: &Cubes,
    model: &Model,
    file: &FileName,
    index: usize,
) -> Result<Arc<Values>> {
    cubes.cache.get(Owner::named(&file.0), index as u64, || {
        let state = &model.states[index];
        let whole = |pieces: Vec<ArrayRef>| -> Result<ArrayRef> {
            let array = concat(&pieces.iter().map(AsRef::as_ref).collect_vec())?;
            let is_delegated = matches!(state.kind, Kind::Merged { .. });
            Ok(if is_delegated {
                cast(&array, &state.data_type)?
            } else {
                array
            })
        };
        let array = column(&cubes.store, file, &state.column)?
            .map(whole)
            .transpose()?;
        state
            .stored_values(array)?
            .ok_or_else(|| lacks(file, &state.column))
    })
}

fn list(store: &Store, file: &FileName) -> Result<Vec<ArrayRef>> {
    column(store, file, LIST_COLUMN)?.ok_or_else(|| lacks(file, LIST_COLUMN))
}

/// The ids that builds have given to the values of a distinct count.
pub fn load_value_ids(store: &Store, built: &Built, state: &State) -> Result<Dictionary> {
    let mut ids = Dictionary::new(state.input_type.clone());
    for file in built
        .values
        .iter()
        .filter(|file| file.column == state.column)
    {
        for piece in list(store, &file.file)? {
            ids.encode(&cast(&piece, &state.input_type)?)?;
        }
    }
    Ok(ids)
}

/// The sorted fingerprints of the lookup keys that a segment referred to.
pub fn load_keys(store: &Store, file: &FileName) -> Result<Vec<i64>> {
    Ok(list(store, file)?
        .iter()
        .filter_map(|piece| integers(piece))
        .concat())
}
