//! Writes a part again with only a slice's rows, so that no byte of it comes from the rest.
//!
//! Each cuboid is rolled up from one that has the slice's dimensions too, or from one that is already
//! cut. A cuboid that has no such parent is left out.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::execution::memory_pool::MemoryReservation;
use itertools::Itertools;

use super::Slice;
use crate::catalog::{CuboidFile, InputRange, Part};
use crate::cube::cuboid::{
    Domain, Groups, Rollup, read_codes, read_domain, read_state, write_cuboid,
};
use crate::cube::measure::{Kind, Phase, State, Values};
use crate::cube::model::{Layout, StoredCuboid};
use crate::cube::{Cubes, Model, Progress};
use crate::ops::{Codes, Grouper, KeyColumn, Rows, bits_for};
use crate::storage::{Cached, Staging};
use crate::types::Result;

pub struct Cutter<'a> {
    cubes: &'a Cubes,
    model: &'a Model,
    slice: &'a Slice,
    staging: &'a Staging,
    progress: &'a dyn Progress,
    /// For each distinct count, the new id of each old one, or 0, and how many have been given.
    /// Gaps between the old ids would tell of the rest. New ones are given in the order of the
    /// parts, so that a later segment leaves the files of earlier ones as they were.
    ids: BTreeMap<&'a str, (Vec<u32>, u32)>,
    memory: MemoryReservation,
}

/// A part as it was built.
struct Whole<'a> {
    states: Vec<&'a State>,
    domains: BTreeMap<usize, Domain>,
}

impl Slice {
    /// The places of the layout's cuboids that can be cut.
    pub(super) fn kept(&self, layout: &Layout) -> Vec<usize> {
        let has_parent =
            |own: &StoredCuboid| layout.covering(own.set | self.dimensions).count() > 0;
        layout.cuboids.iter().positions(has_parent).collect()
    }
}

impl<'a> Cutter<'a> {
    pub fn new(
        cubes: &'a Cubes,
        model: &'a Model,
        slice: &'a Slice,
        staging: &'a Staging,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            memory: cubes.reservation("cube export"),
            ids: BTreeMap::new(),
            cubes,
            model,
            slice,
            staging,
            progress,
        }
    }

    /// The part with its `kept` cuboids, unless the slice has none of its rows.
    pub fn cut(&mut self, part: &Part, layout: &Layout, kept: &[usize]) -> Result<Option<Part>> {
        let (model, store) = (self.model, &self.cubes.store);
        let stored = kept.iter().flat_map(|&at| layout.cuboids[at].set.iter());
        let dimensions = stored.chain(model.declared()..model.dimensions.len());
        let domain = |at| read_domain(store, model, part, at).map(|domain| (at, domain));
        let states = model.states.iter().zip(&layout.states);
        let whole = Whole {
            states: states.filter_map(|(own, has)| has.then_some(own)).collect(),
            domains: dimensions.unique().map(domain).try_collect()?,
        };
        let (mut done, mut inputs) = (BTreeMap::<usize, CuboidFile>::new(), BTreeMap::new());
        let width = |at: &&usize| layout.cuboids[**at].set.count();
        for &at in kept.iter().sorted_by_key(width).rev() {
            let cuboid = &layout.cuboids[at];
            let cut = layout.covering(cuboid.set).filter_map(|at| done.get(&at));
            let cut = cut.min_by_key(|file| file.rows);
            let parents = layout.covering(cuboid.set | self.slice.dimensions);
            let parent = parents
                .map(|at| &part.cuboids[at])
                .min_by_key(|own| own.rows);
            let source = cut.or(parent).expect("a kept cuboid has a parent");
            let mut groups = self.roll_up(&whole, source, cuboid, cut.is_none())?;
            if groups.count == 0 {
                return Ok(None);
            }
            if cut.is_none() {
                self.renumber(&whole, &mut groups)?;
            }
            if done.is_empty() {
                inputs = self.inputs(&whole, part, &groups);
            }
            done.insert(at, self.write(&whole, cuboid, &groups)?);
        }
        Ok(Some(Part {
            layout: part.layout,
            cuboids: done.into_values().collect(),
            inputs,
        }))
    }

    /// A cuboid's dimensions, and then each join's.
    fn order(&self, cuboid: &StoredCuboid) -> Vec<usize> {
        let joins = self.model.declared()..self.model.dimensions.len();
        cuboid.dimensions.iter().copied().chain(joins).collect()
    }

    fn roll_up(
        &self,
        whole: &Whole,
        source: &CuboidFile,
        cuboid: &StoredCuboid,
        has_rest: bool,
    ) -> Result<Groups> {
        let (order, blocks) = (self.order(cuboid), self.cubes.store.blocks(&source.file)?);
        let bits = |at: &usize| bits_for(whole.domains[at].values.len());
        let bits = order.iter().map(bits).collect_vec();
        let grouper = Grouper::new(bits.clone(), source.rows as usize);
        let mut rollup = Rollup::new(grouper, whole.states.iter().copied(), Phase::Merge)?;
        let ids = self.ids.values().map(|(ids, _)| 4 * ids.capacity());
        let held: usize = whole.domains.values().map(Cached::bytes).chain(ids).sum();
        for block in 0..blocks.count() {
            self.progress.check()?;
            let all = Rows::Range(0..blocks.rows(block));
            let codes = |at: usize| -> Result<Codes> {
                let (name, domain) = (&self.model.dimensions[at].column, &whole.domains[&at]);
                if at < self.model.declared() || blocks.has(name) {
                    return read_codes(&blocks, block, name, domain);
                }
                domain.codes(&(Arc::new(BooleanArray::from(vec![true; all.count()])) as ArrayRef))
            };
            let values = |at: usize| {
                let codes = UInt32Array::from(codes(at)?.gather(&all));
                Ok(take(&whole.domains[&at].values, &codes, None)?)
            };
            let picked = has_rest.then(|| self.slice.pick(all.count(), values));
            let picked = picked.transpose()?;
            let rows = picked.as_deref().map_or(all.clone(), Rows::Picked);
            if rows.count() == 0 {
                continue;
            }
            let keys: Vec<Codes> = order.iter().map(|&at| codes(at)).try_collect()?;
            let keys = keys.iter().map(KeyColumn::from).collect_vec();
            let states = whole.states.iter();
            let states: Vec<_> =
                (states.map(|own| read_state(&blocks, block, own))).try_collect()?;
            rollup.add(&keys, &states.iter().collect_vec(), &rows)?;
            // The groups are held again as they are sorted.
            self.memory.try_resize(held + 2 * rollup.bytes())?;
        }
        rollup.finish()?.sorted(&bits)
    }

    fn renumber(&mut self, whole: &Whole<'a>, groups: &mut Groups) -> Result<()> {
        for (state, values) in whole.states.iter().zip(&mut groups.states) {
            let Values::Sets(sets) = &*values else {
                continue;
            };
            let (ids, given) = self.ids.entry(&state.column).or_default();
            let most = sets.iter().filter_map(|set| set.max()).max();
            let more = (most.unwrap_or(0) as usize + 1).saturating_sub(ids.len());
            self.memory.try_grow(4 * more)?;
            ids.resize(ids.len() + more, 0);
            for old in sets.iter().flat_map(|set| set.iter()) {
                if ids[old as usize] == 0 {
                    *given += 1;
                    ids[old as usize] = *given;
                }
            }
            values.renumber(ids);
        }
        Ok(())
    }

    /// Bounds on what went into the sums. The part's own could be values of the rest.
    fn inputs(&self, whole: &Whole, part: &Part, groups: &Groups) -> BTreeMap<String, InputRange> {
        let largest = |state: &State| {
            let at = (whole.states.iter()).position(|own| own.column == state.column)?;
            let values = groups.states[at].integers();
            (0..groups.count).map(|row| values.get(row)).max()
        };
        let range = |state: &&State| {
            let limit = match state.input_type {
                DataType::Int16 => i16::MAX.into(),
                DataType::Int32 => i32::MAX.into(),
                DataType::Decimal128(digits, _) => 10_i128.pow(digits.into()) - 1,
                _ => i64::MAX.into(),
            };
            // With no negative input, none is larger than the sum of its group.
            let (min, max) = match part.inputs.get(&state.column)?.min {
                0.. => (0, largest(state)?.min(limit)),
                _ => (-limit - 1, limit),
            };
            let nulls = self.model.state(&Kind::Nulls, &state.input);
            let has_nulls = nulls.and_then(|at| largest(&self.model.states[at])) != Some(0);
            Some((
                state.column.clone(),
                InputRange {
                    min,
                    max,
                    has_nulls,
                },
            ))
        };
        whole.states.iter().filter_map(range).collect()
    }

    fn write(&self, whole: &Whole, cuboid: &StoredCuboid, groups: &Groups) -> Result<CuboidFile> {
        let mut dimensions = Vec::new();
        for (at, codes) in self.order(cuboid).into_iter().zip(&groups.codes) {
            let values = &whole.domains[&at].values;
            let is_matched = |row| values.as_boolean().value(codes.get(row) as usize);
            if at < self.model.declared() || !(0..groups.count).all(is_matched) {
                dimensions.push((self.model.dimensions[at].column.as_str(), values, codes));
            }
        }
        let states = whole.states.iter().copied().zip(&groups.states);
        write_cuboid(
            self.staging,
            &dimensions,
            &states.collect_vec(),
            0..groups.count,
        )
    }
}
