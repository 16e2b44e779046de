//! The values that a dimension has, in order. A code is a place among them.

use std::cmp::Ordering;
use std::ops::Range;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, StringViewArray, UInt32Array, make_comparator, new_null_array,
};
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::compute::{SortOptions, cast, concat, partition, take};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use itertools::Itertools;

use crate::ops::{Codes, Dictionary, compact, integers};
use crate::storage::{Cached, ColumnBounds, Held};
use crate::types::Result;

/// Values that ascend and end with NULL, used or not.
pub struct Domain {
    pub values: ArrayRef,
    pub ordered: Ordered,
    /// The codes that rows have.
    pub used: Range<u32>,
}

/// The values before the NULL, in a form that can be searched.
pub enum Ordered {
    Integers(ScalarBuffer<i64>),
    Text(StringViewArray),
    Other,
}

impl Cached for Domain {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        let is_copied = matches!(self.ordered, Ordered::Integers(_))
            && *self.values.data_type() != DataType::Int64;
        self.values.get_array_memory_size() + usize::from(is_copied) * 8 * self.values.len()
    }
}

/// The first of `0..count` for which `is_before` does not hold.
pub fn seek(count: usize, is_before: impl Fn(usize) -> bool) -> u32 {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) {
            low = middle + 1
        } else {
            high = middle
        }
    }
    low as u32
}

/// The first value of each run of equal ones.
fn heads(values: &ArrayRef) -> Result<ArrayRef> {
    let runs = partition(std::slice::from_ref(values))?;
    if runs.len() == values.len() {
        return Ok(values.clone());
    }
    let starts = runs.ranges().into_iter().map(|run| run.start as u32);
    Ok(take(values, &UInt32Array::from_iter_values(starts), None)?)
}

impl Domain {
    pub fn new(values: ArrayRef, has_nulls: bool) -> Self {
        let known = values.slice(0, values.len() - 1);
        let ordered = match (
            known.as_primitive_opt::<Int64Type>(),
            known.as_string_view_opt(),
        ) {
            (Some(wide), _) => Ordered::Integers(wide.values().clone()),
            (_, Some(text)) => Ordered::Text(text.clone()),
            _ => integers(&known).map_or(Ordered::Other, |wide| Ordered::Integers(wide.into())),
        };
        Self {
            used: 0..known.len() as u32 + u32::from(has_nulls),
            values,
            ordered,
        }
    }

    /// The values in the pieces of a column. One that `is_sorted` needs no hash table.
    pub fn of(
        pieces: impl Iterator<Item = Result<ArrayRef>>,
        data_type: &DataType,
        is_sorted: bool,
    ) -> Result<Self> {
        let (mut dictionary, mut runs) = (Dictionary::new(data_type.clone()), Vec::new());
        let mut has_nulls = false;
        for piece in pieces {
            let piece = piece?;
            has_nulls |= piece.logical_null_count() > 0;
            match is_sorted {
                true => runs.push(cast(&heads(&piece)?, data_type)?),
                false => drop(dictionary.encode(&piece)?),
            }
        }
        runs.push(new_null_array(data_type, 1));
        let values = match is_sorted {
            true => compact(heads(&concat(
                &runs.iter().map(AsRef::as_ref).collect_vec(),
            )?)?),
            false => dictionary.sorted()?.values,
        };
        Ok(Self::new(values, has_nulls))
    }

    /// Compares the value at a place here with one at a place in `others`.
    fn comparator(&self, others: &ArrayRef) -> Result<impl Fn(usize, usize) -> Ordering + use<>> {
        let options = SortOptions {
            descending: false,
            nulls_first: false,
        };
        Ok(make_comparator(&self.values, others, options)?)
    }

    /// The code of each row of a column whose values are all here.
    pub fn codes(&self, column: &ArrayRef) -> Result<Codes> {
        let mut dictionary = Dictionary::new(self.values.data_type().clone());
        let own = dictionary.encode(column)?;
        let (order, last) = (
            self.comparator(&dictionary.values()?)?,
            self.values.len() - 1,
        );
        // In sorted rows, a new value is most often the one after the last.
        let codes = (0..dictionary.count()).scan(0, |code, value| {
            *code = match *code + 1 {
                next if next <= last && order(next, value).is_eq() => next,
                _ => seek(last, |at| order(at, value).is_lt()) as usize,
            };
            Some(*code as u32)
        });
        let codes = codes.collect_vec();
        Ok(Codes::narrow(
            own.iter().map(|&own| codes[own as usize]),
            last + 1,
        ))
    }

    /// For each block of a column, the codes that lie within its bounds.
    pub fn zones(&self, bounds: &ColumnBounds) -> Result<Vec<Range<u32>>> {
        let (low, high) = (
            self.comparator(&bounds.least)?,
            self.comparator(&bounds.greatest)?,
        );
        let last = self.values.len() - 1;
        let zone = |block: usize| {
            if bounds.least.is_null(block) || bounds.greatest.is_null(block) {
                return self.used.clone();
            }
            let end = match bounds.nulls[block] {
                Some(0) => seek(last, |at| high(at, block).is_le()),
                _ => self.used.end,
            };
            seek(last, |at| low(at, block).is_lt())..end
        };
        Ok((0..bounds.nulls.len()).map(zone).collect())
    }
}
