//! A column of states, or of the inputs that go into them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::compute::{cast, concat, take};
use datafusion::arrow::datatypes::DataType;
use rayon::prelude::*;
use roaring::RoaringBitmap;

use super::{Integers, sets};
use crate::ops::Rows;
use crate::types::Result;

/// Which variant a column has follows from its [`Kind`](super::Kind).
#[derive(Clone, Debug)]
pub enum Values {
    Integers(Integers),
    /// The input of a distinct count: an id for each row, 0 for NULL.
    Ids(Vec<u32>),
    Sets(Vec<Arc<RoaringBitmap>>),
    Arrow(ArrayRef),
}

impl Values {
    pub fn integers(&self) -> &Integers {
        match self {
            Self::Integers(integers) => integers,
            _ => unreachable!("sums and counts are integers"),
        }
    }

    pub fn sets(&self) -> &[Arc<RoaringBitmap>] {
        match self {
            Self::Sets(sets) => sets,
            _ => unreachable!("distinct counts are sets"),
        }
    }

    fn arrow(&self) -> &ArrayRef {
        match self {
            Self::Arrow(array) => array,
            _ => unreachable!("the remaining states are Arrow arrays"),
        }
    }

    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        Ok(match self {
            Self::Integers(integers) => Self::Integers(integers.take(rows)),
            Self::Sets(sets) => {
                Self::Sets(rows.iter().map(|&r| sets[r as usize].clone()).collect())
            }
            _ => Self::Arrow(self.to_arrow(&Rows::Picked(rows), self.arrow().data_type())?),
        })
    }

    /// Replaces each id of a distinct count by its entry in `ids`.
    pub fn renumber(&mut self, ids: &[u32]) {
        if let Self::Sets(sets) = self {
            sets.par_iter_mut().for_each(|set| {
                crate::priority::give_way_at_times();
                *set = Arc::new(sets::of_ids(
                    set.iter().map(|id| ids[id as usize]).collect(),
                ));
            });
        }
    }

    /// One or more pieces end to end. Each comes with its number of rows.
    pub fn concat(pieces: &[(&Self, usize)]) -> Result<Self> {
        let each = pieces.iter().map(|&(piece, _)| piece);
        Ok(match pieces[0].0 {
            Self::Integers(_) => {
                let pieces: Vec<_> = pieces
                    .iter()
                    .map(|(p, rows)| (p.integers(), *rows))
                    .collect();
                Self::Integers(Integers::concat(&pieces))
            }
            Self::Sets(_) => Self::Sets(each.flat_map(Self::sets).cloned().collect()),
            _ => Self::Arrow(concat(
                &each.map(|p| p.arrow().as_ref()).collect::<Vec<_>>(),
            )?),
        })
    }

    pub fn to_arrow(&self, rows: &Rows, to: &DataType) -> Result<ArrayRef> {
        let array = match (self, rows) {
            (Self::Integers(integers), _) => return integers.to_arrow(rows, to, None),
            (Self::Sets(sets), _) => return sets::serialize(sets, rows),
            (_, Rows::Range(range)) => self.arrow().slice(range.start, range.len()),
            (_, Rows::Picked(rows)) => take(self.arrow(), &UInt32Array::from(rows.to_vec()), None)?,
        };
        Ok(cast(&array, to)?)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.bytes(),
            Self::Ids(ids) => ids.len() * 4,
            Self::Sets(sets) => sets.iter().map(|set| set.serialized_size() + 128).sum(),
            Self::Arrow(array) => array.get_array_memory_size(),
        }
    }
}
