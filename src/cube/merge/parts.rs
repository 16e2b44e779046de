//! Rolls several parts of one layout up into one, a cuboid at a time.

use std::collections::BTreeMap;

use datafusion::execution::memory_pool::MemoryConsumer;
use itertools::Itertools;
use rayon::prelude::*;

use crate::catalog::{CuboidFile, InputRange, Part};
use crate::cube::cuboid::{Coded, Rollup, read_dimension, read_state, write_cuboid};
use crate::cube::measure::{Phase, Values};
use crate::cube::model::{Layout, StoredCuboid};
use crate::cube::{Cubes, Model, Progress};
use crate::ops::{Dictionary, Grouper, KeyColumn, Rows, SortedValues, bits_for};
use crate::storage::Staging;
use crate::types::Result;

pub struct PartMerger<'a> {
    pub cubes: &'a Cubes,
    pub model: &'a Model,
    pub staging: &'a Staging,
    pub progress: &'a dyn Progress,
}

impl PartMerger<'_> {
    /// As few parts as memory allows, with the rows of all of `parts`.
    pub fn merge_fitting(&self, parts: &[&Part]) -> Result<Vec<Part>> {
        let layout = parts.get(1).and_then(|part| self.model.layout(part.layout));
        let Some(layout) = layout else {
            return Ok(parts.iter().copied().cloned().collect());
        };
        if let Some(whole) = self.merge(parts, &self.model.layouts[layout])? {
            return Ok(vec![whole]);
        }
        let (large, small) = parts.split_at(parts.len() / 2);
        Ok([self.merge_fitting(large)?, self.merge_fitting(small)?].concat())
    }

    /// One part with the rows of all of `parts`, unless it would not fit in memory.
    fn merge(&self, parts: &[&Part], layout: &Layout) -> Result<Option<Part>> {
        let files = |cuboid: usize| parts.iter().map(|part| &part.cuboids[cuboid]).collect_vec();
        let cuboids = layout.cuboids.iter().enumerate();
        // The codes as read and as grouped, the states before and after sorting, and any bitmaps.
        let sizes = cuboids.map(|(at, cuboid)| {
            let row = 12 * (cuboid.dimensions.len() + self.model.joins.len())
                + 32 * layout.states.len()
                + 24;
            files(at)
                .iter()
                .map(|file| file.rows as usize * row + 2 * file.bytes as usize)
                .sum::<usize>()
        });
        let needed = sizes.k_largest(rayon::current_num_threads()).sum();
        let memory =
            MemoryConsumer::new("cube merge").register(&self.cubes.state.runtime_env().memory_pool);
        if needed > self.cubes.memory_share() || memory.try_grow(needed).is_err() {
            return Ok(None);
        }

        let cuboids = layout.cuboids.par_iter().enumerate().with_max_len(1);
        let cuboids = cuboids.map(|(at, cuboid)| self.cuboid(&files(at), cuboid, layout));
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

    fn cuboid(
        &self,
        files: &[&CuboidFile],
        cuboid: &StoredCuboid,
        layout: &Layout,
    ) -> Result<CuboidFile> {
        let (model, store) = (self.model, &self.cubes.store);
        let mut keys = Vec::new();
        for at in cuboid
            .dimensions
            .iter()
            .copied()
            .chain(model.declared()..model.dimensions.len())
        {
            self.progress.check()?;
            let read = |file: &&CuboidFile| read_dimension(store, model, &file.file, at);
            let key = Key::new(model, at, files.iter().map(read).try_collect()?)?;
            if at < model.declared() || !key.pieces.iter().all(|(piece, _)| piece.is_implied) {
                keys.push(key);
            }
        }
        let states = model
            .states
            .iter()
            .zip(&layout.states)
            .filter_map(|(state, has)| has.then_some(state))
            .collect_vec();
        let bits = keys
            .iter()
            .map(|key| bits_for(key.all.values.len()))
            .collect_vec();
        let rows: u64 = files.iter().map(|file| file.rows).sum();
        let mut rollup = Rollup::new(
            Grouper::new(bits.clone(), rows as usize),
            states.iter().copied(),
            Phase::Merge,
        )?;
        for (part, file) in files.iter().enumerate() {
            self.progress.check()?;
            let values: Vec<Values> = states
                .iter()
                .map(|state| read_state(store, &file.file, state))
                .try_collect()?;
            let columns = keys.iter().map(|key| key.column(part)).collect_vec();
            rollup.add(
                &columns,
                &values.iter().collect_vec(),
                &Rows::Range(0..file.rows as usize),
            )?;
        }
        let groups = rollup.finish()?.sorted(&bits)?;
        let dimensions = keys
            .iter()
            .zip(&groups.codes)
            .map(|(key, codes)| (key.name, &key.all.values, codes));
        let states = states.into_iter().zip(&groups.states);
        write_cuboid(
            self.staging,
            &dimensions.collect_vec(),
            &states.collect_vec(),
            0..groups.count,
        )
    }
}

/// One dimension of all the files.
struct Key<'a> {
    name: &'a str,
    all: SortedValues,
    /// Each file's column, with the place in `all` of each of its codes.
    pieces: Vec<(Coded, Vec<u32>)>,
}

impl<'a> Key<'a> {
    fn new(model: &'a Model, at: usize, columns: Vec<Coded>) -> Result<Self> {
        let dimension = &model.dimensions[at];
        let mut dictionary = Dictionary::new(dimension.data_type.clone());
        let codes: Vec<_> = columns
            .iter()
            .map(|column| dictionary.encode(&column.values))
            .try_collect()?;
        let all = dictionary.sorted()?;
        let ranks = codes
            .iter()
            .map(|codes| codes.iter().map(|&code| all.ranks[code as usize]).collect());
        Ok(Self {
            name: &dimension.column,
            pieces: columns.into_iter().zip(ranks).collect(),
            all,
        })
    }

    fn column(&self, part: usize) -> KeyColumn<'_> {
        let (column, ranks) = &self.pieces[part];
        KeyColumn {
            codes: &column.codes,
            map: Some(ranks),
        }
    }
}
