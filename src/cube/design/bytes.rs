//! Estimates the bytes of a cuboid's files, by how Parquet stores each column.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::Sizes;
use super::sizes::Axis;
use crate::cube::Model;
use crate::cube::build::Sample;
use crate::cube::lattice::DimensionSet;
use crate::cube::measure::{Integers, Phase, State, Values};
use crate::limits::CUBOID_BLOCK_ROWS;
use crate::ops::{Codes, Rows, bits_for};
use crate::types::Result;

/// A file's footer and checksums, a column's entries in its schema, and its headers in each block.
const FILE_BYTES: f64 = 350.0;
const COLUMN_BYTES: f64 = 110.0;
const CHUNK_BYTES: f64 = 90.0;

/// Merging this many bytes of a set or a sketch takes as long as adding up one row.
const ROW_BYTES: f64 = 16.0;

/// What compression leaves of a column that repeats one sequence.
const REPEATING_SHARE: f64 = 0.08;

/// What a cube's values take.
pub(super) struct Widths {
    /// For each dimension, one value.
    dimensions: Vec<f64>,
    states: Vec<Width>,
}

enum Width {
    /// A sum or a count, with the mean and the variance of what one fact adds to it.
    Sum(f64, f64),
    /// A set of these ids.
    Set(Axis),
    /// A minimum or a sketch: the bytes for a group of 1, 8, 64 ... facts.
    Measured(Vec<f64>),
}

impl Widths {
    pub fn of(model: &Model, sample: &Sample) -> Result<Self> {
        let dimension = |values: &dyn Array| match values.as_string_view_opt() {
            Some(text) => {
                4.0 + text.lengths().map(f64::from).sum::<f64>() / text.len().max(1) as f64
            }
            None => values.data_type().primitive_width().unwrap_or(1).min(8) as f64,
        };
        let states = model.states.iter().zip(&sample.inputs);
        let states =
            states.filter(|(_, input)| !matches!(input, Values::Integers(all) if all.is_zero()));
        Ok(Self {
            dimensions: sample
                .columns
                .iter()
                .map(|values| dimension(values))
                .collect(),
            states: states
                .map(|(state, input)| Width::of(state, input, sample.rows))
                .try_collect()?,
        })
    }
}

impl Width {
    fn of(state: &State, input: &Values, rows: usize) -> Result<Self> {
        let measure = |facts: usize| -> Result<f64> {
            let mut one = state
                .accumulator(Phase::Update)?
                .expect("only sums have none");
            one.add(input, &Rows::Range(0..facts), &vec![0; facts], 1)?;
            let stored = one
                .finish(1)?
                .to_arrow(&Rows::Range(0..1), &state.data_type)?;
            Ok(match stored.as_string_view_opt() {
                Some(text) => 4.0 + text.lengths().sum::<u32>() as f64,
                None => stored.to_data().get_slice_memory_size()?.min(
                    stored
                        .data_type()
                        .primitive_width()
                        .map_or(usize::MAX, |width| width.min(8)),
                ) as f64,
            })
        };
        Ok(match input {
            Values::Integers(all) => {
                let values = (0..rows).map(|row| all.get(row) as f64);
                let mean = values.clone().sum::<f64>() / rows.max(1) as f64;
                Self::Sum(
                    mean,
                    values.map(|value| (value - mean).powi(2)).sum::<f64>() / rows.max(1) as f64,
                )
            }
            // The least or greatest of these is stored as a sum is.
            Values::Arrow(all) if state.data_type == DataType::Int64 => {
                let all = Integers::from_arrow(all)?;
                Self::Measured(vec![((all.max - all.min + 1) as f64).log2() / 8.0])
            }
            Values::Ids(ids) => {
                let count = ids.iter().max().map_or(1, |&last| last as usize + 1);
                Self::Set((Codes::U32(ids.clone()), bits_for(count)))
            }
            _ => {
                let sizes = std::iter::successors(Some(1), |facts| Some(8 * facts));
                Self::Measured(
                    sizes
                        .take_while(|&facts| facts <= rows)
                        .map(measure)
                        .try_collect()?,
                )
            }
        })
    }
}

impl Sizes {
    /// The bytes of a cuboid in this sort order.
    pub fn bytes(&self, order: &[u8]) -> f64 {
        let set = DimensionSet::of_order(order);
        let rows = self.rows(set);
        self.bytes_with(order.iter().map(|&at| at.into()), rows, |ids| {
            let axes = self
                .axes_of(set)
                .map(|at| &self.axes[at])
                .chain([ids])
                .collect_vec();
            (self.distinct(&axes) / rows.max(1.0), self.distinct(&[ids]))
        })
    }

    /// The same for a cuboid of `rows` rows in the listed order, without looking at the sample.
    pub(super) fn guess_bytes(&self, set: DimensionSet, rows: f64) -> f64 {
        self.bytes_with(set.iter(), rows, self.guess_ids(rows))
    }

    /// `ids` gives, for a distinct count, the values in one group and in all.
    fn bytes_with(
        &self,
        order: impl Iterator<Item = usize>,
        rows: f64,
        ids: impl Fn(&Axis) -> (f64, f64),
    ) -> f64 {
        if rows == 0.0 {
            return 0.0;
        }
        let files = self.values(self.dimensions());
        let blocks = files + (rows / CUBOID_BLOCK_ROWS as f64).floor();
        let column = files * COLUMN_BYTES + blocks * CHUNK_BYTES;
        let (mut before, mut prefix) = (vec![self.dimensions()], DimensionSet::default());
        let (mut bytes, mut parents) = (files * FILE_BYTES, files);
        for at in order {
            prefix = prefix.with(at);
            let runs = self.guess(prefix).min(rows);
            let values = self.values(at).min((runs / blocks).max(1.0));
            let bits = values.log2().ceil();
            let codes = (rows * bits / 8.0)
                .min(runs * (1.0 + (bits / 8.0).ceil()).max(bits.min(rows / runs * bits / 8.0)));
            let is_full =
                runs / parents > 0.99 * self.fanout(at, &before) && rows < 0.25 * self.facts;
            let share = if is_full { REPEATING_SHARE } else { 1.0 };
            bytes += column + share * codes + 0.7 * blocks * values * self.widths.dimensions[at];
            before.push(at);
            parents = runs;
        }
        let states = self.widths.states.iter();
        bytes
            + states
                .map(|width| column + rows * self.state_bytes(width, rows, &ids))
                .sum::<f64>()
    }

    /// What reading a cuboid of `rows` rows costs, in rows of sums. A set or a sketch counts by its size.
    pub(super) fn work(&self, rows: f64) -> f64 {
        let bytes = |width| self.state_bytes(width, rows, self.guess_ids(rows));
        let largest = self.widths.states.iter().map(bytes).fold(0.0, f64::max);
        rows * (largest / ROW_BYTES).max(1.0)
    }

    fn guess_ids(&self, rows: f64) -> impl Fn(&Axis) -> (f64, f64) {
        move |&(_, bits)| {
            let all = f64::from(bits).exp2();
            ((self.facts / rows).min(all), all)
        }
    }

    /// One state of one row.
    fn state_bytes(&self, width: &Width, rows: f64, ids: impl Fn(&Axis) -> (f64, f64)) -> f64 {
        let facts = (self.facts / rows).max(1.0);
        match width {
            // Each is stored as its difference from the last, in as many bits as its neighbours need.
            Width::Sum(mean, variance) => {
                let spread = (variance + (facts - 1.0) / 2.0 * (mean * mean + variance)).sqrt();
                0.05 + (5.0 * spread + 1.0).log2() / 8.0
            }
            Width::Set(axis) => {
                let (own, all) = ids(axis);
                let containers = own.min((all / 65536.0).ceil());
                6.0 + 4.0 * containers + (2.0 * own).min(8192.0 * containers)
            }
            Width::Measured(sizes) => {
                let at = (facts.log2() / 3.0).round() as usize;
                0.7 * sizes.get(at).or(sizes.last()).unwrap_or(&0.0)
            }
        }
    }
}
