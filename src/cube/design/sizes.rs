//! Estimates the rows of any cuboid of a cube.

use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::bytes::Widths;
use super::extrapolate::distinct_values;
use crate::catalog::Snapshot;
use crate::cube::build::Sample;
use crate::cube::lattice::DimensionSet;
use crate::cube::{Cubes, Model, Progress};
use crate::ops::{Codes, Dictionary, Grouper, KeyColumn, Rows, bits_for};
use crate::types::Result;

/// A sampled column as codes, with their width.
pub(super) type Axis = (Codes, u32);

pub struct Sizes {
    pub facts: f64,
    pub source_bytes: u64,
    pub(super) sampled: usize,
    /// The dimensions, and then the segment.
    pub(super) axes: Vec<Axis>,
    /// For two axes, the combinations of their values. For one twice, its values.
    pairs: Vec<Vec<f64>>,
    pub(super) widths: Widths,
    known: Mutex<foldhash::HashMap<DimensionSet, f64>>,
}

impl Sizes {
    pub fn of(
        cubes: &Cubes,
        model: &Arc<Model>,
        snapshot: &Snapshot,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let sample = Sample::draw(cubes, model, snapshot, progress)?;
        let axes = sample.columns.par_iter().map(|column| {
            let mut dictionary = Dictionary::new(column.data_type().clone());
            let codes = dictionary.encode(column)?.into_iter();
            Ok((
                Codes::narrow(codes, dictionary.count()),
                bits_for(dictionary.count()),
            ))
        });
        let mut sizes = Self {
            facts: sample.facts,
            source_bytes: sample.source_bytes,
            sampled: sample.rows,
            axes: axes.collect::<Result<_>>()?,
            pairs: Vec::new(),
            widths: Widths::of(model, &sample)?,
            known: Mutex::default(),
        };
        let with_earlier = |a: usize| {
            (0..=a)
                .map(|b| sizes.distinct(&[&sizes.axes[a], &sizes.axes[b]]))
                .collect()
        };
        sizes.pairs = (0..sizes.axes.len())
            .into_par_iter()
            .map(with_earlier)
            .collect();
        Ok(sizes)
    }

    pub fn dimensions(&self) -> usize {
        self.axes.len() - 1
    }

    fn pair(&self, a: usize, b: usize) -> f64 {
        let each = self.pairs[a][a] * self.pairs[b][b];
        self.pairs[a.max(b)][a.min(b)].min(each).max(1.0)
    }

    /// The distinct values of an axis.
    pub fn values(&self, axis: usize) -> f64 {
        self.pair(axis, axis)
    }

    /// The values of `axis` that go with one of `others`, at most. It is 1 if one of them determines it.
    pub(super) fn fanout(&self, axis: usize, others: &[usize]) -> f64 {
        let each = others
            .iter()
            .map(|&other| self.pair(axis, other) / self.values(other));
        each.fold(self.values(axis), f64::min).max(1.0)
    }

    /// The combinations of these columns' values in all the facts. The sample is read only as far as
    /// it goes on showing new ones.
    pub(super) fn distinct(&self, axes: &[&Axis]) -> f64 {
        let keys = axes
            .iter()
            .map(|(codes, _)| KeyColumn::from(codes))
            .collect_vec();
        let mut grouper = Grouper::new(axes.iter().map(|(_, bits)| *bits).collect(), 1 << 18);
        let (mut counts, mut groups, mut done) = (Vec::new(), Vec::new(), 0);
        loop {
            let end = (4 * done).max(4096).min(self.sampled);
            grouper.assign(&keys, &Rows::Range(done..end), &mut groups);
            counts.resize(grouper.count(), 0);
            groups.iter().for_each(|&group| counts[group as usize] += 1);
            done = end;
            let estimate = distinct_values(&counts, done as f64, self.facts);
            if done == self.sampled || estimate <= 1.02 * counts.len() as f64 {
                return estimate;
            }
        }
    }

    /// The axes of a cuboid's rows.
    pub(super) fn axes_of(&self, set: DimensionSet) -> impl Iterator<Item = usize> {
        set.iter().chain([self.dimensions()])
    }

    /// The same, from the one with the most values.
    fn widest_first(&self, set: DimensionSet) -> Vec<usize> {
        let mut axes = self.axes_of(set).collect_vec();
        axes.sort_by(|&a, &b| self.values(b).total_cmp(&self.values(a)));
        axes
    }

    /// A cuboid's rows in all segments, from the sample.
    pub fn rows(&self, set: DimensionSet) -> f64 {
        if let Some(&rows) = self.known.lock().get(&set) {
            return rows;
        }
        // Skewed values mislead the sample most where nearly every combination comes up in the end.
        let axes = self.widest_first(set);
        let free = (0..axes.len()).filter(|&at| self.fanout(axes[at], &axes[..at]) > 1.0);
        let most: f64 = free.map(|at| self.values(axes[at])).product();
        let rows = self
            .distinct(&axes.iter().map(|&at| &self.axes[at]).collect_vec())
            .min(most);
        self.known.lock().insert(set, rows);
        rows
    }

    /// The same in a thousandth of the time, as if only pairs of dimensions depended on each other,
    /// and rows were spread evenly. It errs on the high side.
    pub fn guess(&self, set: DimensionSet) -> f64 {
        let axes = self.widest_first(set);
        let fanouts = (0..axes.len()).map(|at| self.fanout(axes[at], &axes[..at]));
        let cells = fanouts.product::<f64>().min(1e30);
        (cells * -(-self.facts / cells).exp_m1()).max(self.values(axes[0]))
    }
}
