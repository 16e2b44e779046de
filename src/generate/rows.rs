//! How a generated table is described: as a function from a range of its rows to their columns.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, StringArray};
use rand::Rng;
use rand::rngs::SmallRng;

/// Rows in a row group: DuckDB's own size, so that neither reader of a benchmark is put at a loss.
pub(super) const GROUP_ROWS: u64 = 122_880;

pub(super) type Columns = Vec<(&'static str, ArrayRef)>;
type Make = dyn Fn(Range<u64>, &mut SmallRng) -> Columns + Sync;

/// A table whose row groups can be made in any order.
pub(super) struct Table {
    pub name: &'static str,
    /// How many things there are to make: rows, or orders of several rows.
    pub units: u64,
    pub units_per_group: u64,
    pub make: Box<Make>,
}

impl Table {
    pub fn new(
        name: &'static str,
        units: u64,
        make: impl Fn(Range<u64>, &mut SmallRng) -> Columns + Sync + 'static,
    ) -> Self {
        Self {
            name,
            units,
            units_per_group: GROUP_ROWS,
            make: Box::new(make),
        }
    }
}

/// An `int4` column with a value for each of `rows`.
pub(super) fn ints<R>(rows: &[R], value: impl FnMut(&R) -> i32) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(rows.iter().map(value)))
}

/// A `text` column with a value for each of `rows`.
pub(super) fn texts<R, S: AsRef<str>>(rows: &[R], value: impl FnMut(&R) -> S) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(rows.iter().map(value)))
}

pub(super) fn pick<T: Copy>(random: &mut SmallRng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}
