//! Rolls parts of one layout up into one part, of the same layout or another, a cuboid at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use itertools::Itertools;
use rayon::prelude::*;

use crate::catalog::{CuboidFile, InputRange, Part};
use crate::cube::cuboid::{
    Domain, Merged, Rollup, read_codes, read_domain, read_state, write_cuboid,
};
use crate::cube::measure::{Phase, Values};
use crate::cube::model::{Layout, StoredCuboid};
use crate::cube::{Cubes, Model, Progress};
use crate::ops::{Codes, Grouper, KeyColumn, Rows, bits_for};
use crate::storage::Staging;
use crate::types::Result;

pub struct PartMerger<'a> {
    pub cubes: &'a Cubes,
    pub model: &'a Model,
    pub staging: &'a Staging,
    pub progress: &'a dyn Progress,
}

/// The memory that one file takes on its way into `cuboid`: the codes as read and as grouped, the
/// states before and after sorting, and any bitmaps.
fn bytes_to_roll_up(
    model: &Model,
    layout: &Layout,
    cuboid: &StoredCuboid,
    file: &CuboidFile,
) -> usize {
    let row = 12 * (cuboid.dimensions.len() + model.joins.len()) + 32 * layout.states.len() + 24;
    file.rows as usize * row + 2 * file.bytes as usize
}

/// `parts` in lots, each of which can be joined within `room` bytes or is alone.
pub fn fitting_lots(model: &Model, parts: Vec<Part>, room: usize) -> Vec<Vec<Part>> {
    let layout = model.current_layout();
    let (mut lots, mut taken): (Vec<Vec<Part>>, _) = (Vec::new(), vec![0; layout.cuboids.len()]);
    for part in parts {
        let files = layout.cuboids.iter().zip(&part.cuboids);
        let own = files
            .map(|(cuboid, file)| bytes_to_roll_up(model, layout, cuboid, file))
            .collect_vec();
        taken
            .iter_mut()
            .zip(&own)
            .for_each(|(taken, own)| *taken += own);
        match lots
            .last_mut()
            .filter(|_| taken.iter().all(|&bytes| bytes <= room))
        {
            Some(lot) => lot.push(part),
            None => {
                lots.push(vec![part]);
                taken = own;
            }
        }
    }
    lots
}

impl PartMerger<'_> {
    /// As few parts as memory allows, with the rows of all of `parts`.
    pub fn merge_fitting(&self, parts: &[&Part]) -> Result<Vec<Part>> {
        let layout = parts.get(1).and_then(|part| self.model.layout(part.layout));
        let Some(layout) = layout else {
            return Ok(parts.iter().copied().cloned().collect());
        };
        let layout = &self.model.layouts[layout];
        if let Some(whole) =
            self.roll_up(parts, &(0..layout.cuboids.len()).collect_vec(), layout)?
        {
            return Ok(vec![whole]);
        }
        let (large, small) = parts.split_at(parts.len() / 2);
        Ok([self.merge_fitting(large)?, self.merge_fitting(small)?].concat())
    }

    /// One part of `layout` with the rows of all of `parts`, unless it would not fit in memory. For
    /// each of its cuboids, `sources` has the place of the parts' files that it is rolled up from.
    pub fn roll_up(
        &self,
        parts: &[&Part],
        sources: &[usize],
        layout: &Layout,
    ) -> Result<Option<Part>> {
        let files = |cuboid: usize| {
            parts
                .iter()
                .map(|part| &part.cuboids[sources[cuboid]])
                .collect_vec()
        };
        let old = self
            .model
            .layout(parts[0].layout)
            .map(|at| &self.model.layouts[at]);
        let is_ready = |at: usize| {
            parts.len() == 1
                && old.is_some_and(|old| old.cuboids[sources[at]] == layout.cuboids[at])
        };
        let cuboids = layout
            .cuboids
            .iter()
            .enumerate()
            .filter(|(at, _)| !is_ready(*at));
        let sizes = cuboids.map(|(at, cuboid)| {
            let files = files(at).into_iter();
            files
                .map(|file| bytes_to_roll_up(self.model, layout, cuboid, file))
                .sum::<usize>()
        });
        let needed = sizes.k_largest(rayon::current_num_threads()).sum();
        let memory = self.cubes.reservation("cube merge");
        if needed > self.cubes.memory_share() || memory.try_grow(needed).is_err() {
            return Ok(None);
        }

        let keys = self.keys(parts, layout)?;
        let cuboids = layout.cuboids.par_iter().enumerate().with_max_len(1);
        let cuboids = cuboids.map(|(at, cuboid)| match is_ready(at) {
            true => Ok(files(at)[0].clone()),
            false => self.cuboid(&files(at), &keys, cuboid, layout),
        });
        let mut inputs: BTreeMap<String, InputRange> = BTreeMap::new();
        for (column, &range) in parts.iter().flat_map(|part| &part.inputs) {
            let all = inputs.entry(column.clone()).or_default();
            *all = all.union(range);
        }
        Ok(Some(Part {
            layout: layout.number,
            cuboids: cuboids.collect::<Result<_>>()?,
            inputs,
        }))
    }

    /// For each of the cube's dimensions, its values in `parts`, if files of `layout` have a column for it.
    fn keys(&self, parts: &[&Part], layout: &Layout) -> Result<Vec<Option<Key>>> {
        let model = self.model;
        let key = |at: usize| {
            let is_join = at >= model.declared();
            if !is_join && !layout.cuboids.iter().any(|cuboid| cuboid.set.contains(at)) {
                return Ok(None);
            }
            self.progress.check()?;
            let read = |part: &&Part| read_domain(&self.cubes.store, model, part, at).map(Arc::new);
            let own: Vec<_> = parts.iter().map(read).try_collect()?;
            let each = own.iter().cloned().map(Some).collect_vec();
            let all = Merged::of(&each, &model.dimensions[at].data_type)?;
            let always = all.domain.values.as_boolean_opt().filter(|_| is_join);
            let is_implied = always
                .is_some_and(|matched| matched.false_count() == 0 && all.domain.used == (0..1));
            Ok((!is_implied).then_some(Key { own, all }))
        };
        (0..model.dimensions.len())
            .into_par_iter()
            .map(key)
            .collect()
    }

    /// Rolls one file of each part up into `cuboid`, all of whose dimensions they have.
    fn cuboid(
        &self,
        files: &[&CuboidFile],
        keys: &[Option<Key>],
        cuboid: &StoredCuboid,
        layout: &Layout,
    ) -> Result<CuboidFile> {
        let model = self.model;
        let order = cuboid
            .dimensions
            .iter()
            .copied()
            .chain(model.declared()..model.dimensions.len());
        let keys =
            order.filter_map(|at| Some((model.dimensions[at].column.as_str(), keys[at].as_ref()?)));
        let keys = keys.collect_vec();
        let states = model.states.iter().zip(&layout.states);
        let states = states
            .filter_map(|(state, has)| has.then_some(state))
            .collect_vec();
        let bits = keys
            .iter()
            .map(|(_, key)| bits_for(key.all.domain.values.len()))
            .collect_vec();
        let rows: u64 = files.iter().map(|file| file.rows).sum();
        let grouper = Grouper::new(bits.clone(), rows as usize);
        let mut rollup = Rollup::new(grouper, states.iter().copied(), Phase::Merge)?;
        for (part, file) in files.iter().enumerate() {
            let blocks = self.cubes.store.blocks(&file.file)?;
            for block in 0..blocks.count() {
                self.progress.check()?;
                let codes = keys
                    .iter()
                    .map(|(name, key)| read_codes(&blocks, block, name, &key.own[part]));
                let codes: Vec<Codes> = codes.try_collect()?;
                let columns = codes.iter().zip(&keys).map(|(codes, (_, key))| KeyColumn {
                    codes,
                    map: key.all.maps[part].as_deref(),
                });
                let values = states.iter().map(|state| read_state(&blocks, block, state));
                let values: Vec<Values> = values.try_collect()?;
                let rows = Rows::Range(0..blocks.rows(block));
                rollup.add(&columns.collect_vec(), &values.iter().collect_vec(), &rows)?;
            }
        }
        let groups = rollup.finish()?.sorted(&bits)?;
        let dimensions = keys.iter().zip(&groups.codes);
        let dimensions =
            dimensions.map(|((name, key), codes)| (*name, &key.all.domain.values, codes));
        let states = states.into_iter().zip(&groups.states);
        write_cuboid(
            self.staging,
            &dimensions.collect_vec(),
            &states.collect_vec(),
            0..groups.count,
        )
    }
}

/// One dimension's values in each part, and in all of them.
struct Key {
    own: Vec<Arc<Domain>>,
    all: Merged,
}
