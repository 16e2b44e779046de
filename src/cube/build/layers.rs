//! Derives every cuboid from its smallest parent, widest first, and writes each as it is done.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::coder::Coder;
use super::roots::Root;
use crate::catalog::CuboidFile;
use crate::cube::cuboid::{Groups, Rollup, write_cuboid};
use crate::cube::measure::{Phase, Values};
use crate::cube::{Model, Progress};
use crate::ops::{Grouper, SortedValues, bits_for};
use crate::storage::Staging;
use crate::types::Result;

/// A finished cuboid of all segments at once: its first code is the segment's.
struct Layer {
    order: Vec<usize>,
    groups: Groups,
}

struct Layers<'a> {
    coder: &'a Coder<'a>,
    model: &'a Model,
    sorted: Vec<SortedValues>,
    periods: usize,
    ids: &'a [Option<Vec<u32>>],
    /// The joins' dimensions that are true for every row, and so are left out.
    matched: &'a [usize],
    staging: &'a Staging,
    progress: &'a dyn Progress,
    /// By segment code and cuboid.
    files: Mutex<BTreeMap<(u32, usize), CuboidFile>>,
}

/// For each segment that has rows in `roots`, the file of each cuboid. `ids` has, for each state,
/// the lasting id for each of those in the roots' bitmaps, unless they are the same.
pub fn write_all(
    coder: &Coder,
    roots: Vec<Root>,
    ids: &[Option<Vec<u32>>],
    matched: &[usize],
    staging: &Staging,
    progress: &dyn Progress,
) -> Result<BTreeMap<u32, Vec<CuboidFile>>> {
    let sorted = coder
        .dictionaries
        .par_iter()
        .map(|dictionary| dictionary.read().sorted());
    let layers = Layers {
        coder,
        model: coder.model,
        sorted: sorted.collect::<Result<_>>()?,
        periods: coder.targets.periods().len(),
        ids,
        matched,
        staging,
        progress,
        files: Mutex::default(),
    };
    let failure = Mutex::new(Ok(()));
    rayon::scope(|scope| {
        layers.derive_all(roots, |cuboid, layer| {
            let (layers, failure) = (&layers, &failure);
            scope.spawn(move |_| {
                if let Err(error) = layers.write(cuboid, &layer) {
                    *failure.lock() = Err(error);
                }
            });
        })
    })?;
    failure.into_inner()?;
    let mut parts: BTreeMap<u32, Vec<CuboidFile>> = BTreeMap::new();
    for ((period, _), file) in layers.files.into_inner() {
        parts.entry(period).or_default().push(file);
    }
    Ok(parts)
}

/// Freeing millions of bitmaps takes seconds.
impl Drop for Layer {
    fn drop(&mut self) {
        for values in &mut self.groups.states {
            if let Values::Sets(sets) = values {
                sets.drain(..)
                    .for_each(|_| crate::priority::give_way_at_times());
            }
        }
    }
}

impl Layers<'_> {
    fn order(&self, cuboid: usize) -> Vec<usize> {
        self.model
            .sort_order(cuboid)
            .into_iter()
            .filter(|at| !self.matched.contains(at))
            .collect()
    }

    fn bits(&self, order: &[usize]) -> Vec<u32> {
        let counts = order.iter().map(|&at| self.sorted[at].ranks.len());
        std::iter::once(self.periods)
            .chain(counts)
            .map(bits_for)
            .collect()
    }

    /// Calls `done` with each cuboid. One stays in memory only while it is another's best parent.
    fn derive_all(&self, roots: Vec<Root>, done: impl Fn(usize, Arc<Layer>) + Sync) -> Result<()> {
        let model = self.model;
        let finish =
            |cuboid: usize, order: Vec<usize>, groups: Groups| -> Result<(usize, Arc<Layer>)> {
                self.progress.check()?;
                let layer = Arc::new(Layer {
                    groups: groups.sorted(&self.bits(&order))?,
                    order,
                });
                done(cuboid, layer.clone());
                Ok((cuboid, layer))
            };
        let mut waiting: BTreeMap<usize, Option<Arc<Layer>>> = (0..model.record.cuboids.len())
            .map(|cuboid| (cuboid, None))
            .collect();
        let mut finished = Vec::new();
        for root in roots {
            let (cuboid, order) = (root.cuboid, self.order(root.cuboid));
            let mut groups = root.finish(self.coder, &order, &self.sorted)?;
            for (values, ids) in groups.states.iter_mut().zip(self.ids) {
                ids.iter().for_each(|ids| values.renumber(ids));
            }
            waiting.remove(&cuboid);
            finished.push(finish(cuboid, order, groups)?);
        }
        while let Some(width) = waiting
            .keys()
            .map(|&cuboid| model.cuboid(cuboid).count())
            .max()
        {
            for (parent, layer) in finished.drain(..) {
                let children = waiting
                    .iter_mut()
                    .filter(|(child, _)| model.cuboid(parent).covers(model.cuboid(**child)));
                for (_, best) in children {
                    if best
                        .as_ref()
                        .is_none_or(|best| layer.groups.count < best.groups.count)
                    {
                        *best = Some(layer.clone());
                    }
                }
            }
            let next = waiting
                .extract_if(.., |&cuboid, _| model.cuboid(cuboid).count() == width)
                .collect_vec();
            let derived = next
                .into_par_iter()
                .with_max_len(1)
                .map(|(cuboid, parent)| {
                    let order = self.order(cuboid);
                    let groups =
                        self.derive(&order, &parent.expect("only roots have no parent"))?;
                    finish(cuboid, order, groups)
                });
            finished = derived.collect::<Result<_>>()?;
        }
        Ok(())
    }

    fn derive(&self, order: &[usize], parent: &Layer) -> Result<Groups> {
        let place = |wanted: &usize| {
            parent
                .order
                .iter()
                .position(|at| at == wanted)
                .map(|at| at + 1)
        };
        let grouper = Grouper::new(self.bits(order), parent.groups.count);
        let mut rollup = Rollup::new(grouper, &self.model.states, Phase::Merge)?;
        rollup.add_groups(
            &parent.groups,
            std::iter::once(0).chain(order.iter().filter_map(place)),
        )?;
        rollup.finish()
    }

    fn write(&self, cuboid: usize, layer: &Layer) -> Result<()> {
        let Groups {
            count,
            codes,
            states,
        } = &layer.groups;
        let dimensions = (layer.order.iter().zip(&codes[1..]))
            .map(|(&at, codes)| {
                (
                    self.model.dimensions[at].column.as_str(),
                    &self.sorted[at].values,
                    codes,
                )
            })
            .collect_vec();
        let states = self.model.states.iter().zip(states).collect_vec();
        (0..self.periods as u32)
            .into_par_iter()
            .try_for_each(|period| {
                self.progress.check()?;
                let rows = codes[0].seek(0..*count, period)..codes[0].seek(0..*count, period + 1);
                if !rows.is_empty() {
                    let file = write_cuboid(self.staging, &dimensions, &states, rows)?;
                    self.files.lock().insert((period, cuboid), file);
                }
                Ok(())
            })
    }
}
