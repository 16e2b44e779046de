//! Aggregates the cuboids that no other cuboid covers, straight from the coded facts.

use itertools::Itertools;
use rayon::prelude::*;

use super::coder::{CodedBatch, Coder};
use super::component::Component;
use super::dense::{Addends, Dense};
use crate::cube::cuboid::{Groups, Rollup};
use crate::cube::measure::{Phase, Values};
use crate::ops::{Codes, Grouper, KeyColumn, Rows, SortedValues, bits_for};
use crate::types::Result;

/// A root whose keys have no more bits than this is too small to be worth splitting among threads.
const SMALL_BITS: u32 = 16;

/// Each share looks through every row for its own, so more shares than this stop paying.
const MOST_SHARES: usize = 8;

/// The widest span of keys that is looked up in an array, which then takes 128 MiB.
const MOST_DENSE_SPAN: usize = 1 << 25;

/// A root is dense only if it has at least this many fact rows for each cell.
const FACTS_PER_CELL: usize = 2;

pub struct Root {
    pub cuboid: usize,
    components: Vec<Component>,
    states: usize,
    /// The fact rows to come.
    rows: usize,
    /// Takes the rows while it can. Its groups then move to the shares.
    dense: Option<Dense>,
    /// The component whose code decides which share a row belongs to.
    split: usize,
    shares: Vec<Rollup>,
}

fn most_shares() -> usize {
    rayon::current_num_threads()
        .next_power_of_two()
        .min(MOST_SHARES)
}

impl Root {
    /// `counts` are the codes that each axis has so far, and `rows` the fact rows to come.
    pub fn new(coder: &Coder, cuboid: usize, counts: &[usize], rows: usize) -> Result<Self> {
        let components = Component::all(coder, &coder.model.sort_order(cuboid))?;
        let bits = components
            .iter()
            .map(|component| bits_for(component.count(coder, counts)))
            .collect_vec();
        let shares = if bits.iter().sum::<u32>() <= SMALL_BITS {
            1
        } else {
            most_shares()
        };
        let dense_span = rows.clamp(1 << SMALL_BITS, MOST_DENSE_SPAN);
        let share = |_| {
            Rollup::new(
                Grouper::new(bits.clone(), dense_span),
                &coder.model.states,
                Phase::Update,
            )
        };
        Ok(Self {
            cuboid,
            components,
            states: coder.model.states.len(),
            rows,
            dense: None,
            split: bits.iter().position_max().unwrap_or(0),
            shares: (0..shares).map(share).try_collect()?,
        })
    }

    /// The codes that each component has had, given those of each axis.
    pub fn counts(&self, coder: &Coder, counts: &[usize]) -> Vec<usize> {
        self.components
            .iter()
            .map(|component| component.count(coder, counts))
            .collect()
    }

    fn has_groups(&self) -> bool {
        self.shares.iter().any(|share| share.grouper.count() > 0)
    }

    /// The radixes of an array for components with these `counts`, if that is worth having.
    pub fn radixes(&self, counts: &[usize]) -> Option<Vec<usize>> {
        let room = |(component, &count): (&Component, &usize)| match component.grows() {
            true if self.has_groups() => 2 * count,
            _ => count,
        };
        let radixes = self.components.iter().zip(counts).map(room).collect_vec();
        let cells = radixes
            .iter()
            .try_fold(FACTS_PER_CELL, |cells, &radix| cells.checked_mul(radix))?;
        (cells <= self.rows.min(u32::MAX as usize)).then_some(radixes)
    }

    pub fn is_dense(&self) -> bool {
        self.dense.is_some()
    }

    /// Readies an array for the next rows, if that is worthwhile and takes no more than `room` bytes,
    /// which it then takes from that.
    pub fn prepare(&mut self, counts: &[usize], addends: &Addends, room: &mut usize) -> Result<()> {
        if !self
            .dense
            .as_ref()
            .is_some_and(|dense| dense.accepts(counts, addends))
        {
            self.drain(counts)?;
            let fits = |radixes: &Vec<usize>| {
                radixes.iter().product::<usize>() * addends.cell_bytes() <= *room
            };
            let dense = self
                .radixes(counts)
                .filter(fits)
                .map(|radixes| Dense::new(radixes, addends, most_shares()));
            self.dense = dense.filter(|dense| dense.accepts(counts, addends));
        }
        *room = room.saturating_sub(self.dense.as_ref().map_or(0, Dense::bytes));
        Ok(())
    }

    /// Moves the array's groups to the shares.
    fn drain(&mut self, counts: &[usize]) -> Result<()> {
        let Some(groups) = self.dense.take().map(|dense| dense.finish(self.states)) else {
            return Ok(());
        };
        let keys = (
            groups.codes.iter().map(KeyColumn::from).collect(),
            groups.count,
        );
        Self::share_out(
            &mut self.shares,
            self.split,
            counts,
            &[keys],
            &[&groups.states],
        )
    }

    /// `addends` are the batches' inputs, if any root is dense.
    pub fn add(
        &mut self,
        batches: &[CodedBatch],
        counts: &[usize],
        addends: Option<&Addends>,
    ) -> Result<()> {
        let keys = |batch| {
            self.components
                .iter()
                .map(|component| component.key(batch))
                .collect()
        };
        let keys = batches
            .iter()
            .map(|batch| (keys(batch), batch.rows))
            .collect_vec();
        if let Some((dense, addends)) = self.dense.as_mut().zip(addends) {
            dense.add(&keys, addends);
            return Ok(());
        }
        let inputs = batches
            .iter()
            .map(|batch| batch.inputs.as_slice())
            .collect_vec();
        Self::share_out(&mut self.shares, self.split, counts, &keys, &inputs)
    }

    /// Has each share take its own of some batches' rows.
    fn share_out(
        shares: &mut [Rollup],
        split: usize,
        counts: &[usize],
        keys: &[(Vec<KeyColumn>, usize)],
        inputs: &[&[Values]],
    ) -> Result<()> {
        let (bits, mask) = (
            counts.iter().copied().map(bits_for).collect_vec(),
            shares.len() as u32 - 1,
        );
        shares
            .par_iter_mut()
            .enumerate()
            .try_for_each(|(share, rollup)| {
                rollup.grouper.widen(&bits);
                let mut own = Vec::new();
                for ((keys, rows), inputs) in keys.iter().zip(inputs) {
                    let mut picked = Rows::Range(0..*rows);
                    if mask != 0 {
                        let (KeyColumn { codes, map }, mut count) = (keys[split], 0);
                        own.resize(*rows, 0);
                        codes.zip(&picked, 0.., |row, code| {
                            own[count] = row;
                            count += usize::from(
                                map.map_or(code, |map| map[code as usize]) & mask == share as u32,
                            );
                        });
                        picked = Rows::Picked(&own[..count]);
                    }
                    rollup.add(keys, &inputs.iter().collect_vec(), &picked)?;
                }
                Ok(())
            })
    }

    pub fn bytes(&self) -> usize {
        self.dense
            .iter()
            .map(Dense::bytes)
            .chain(self.shares.iter().map(Rollup::bytes))
            .sum()
    }

    /// The groups, perhaps unsorted. Their codes are the segment's, then the ranks in `sorted` of the
    /// dimensions in `order`.
    pub fn finish(
        mut self,
        coder: &Coder,
        order: &[usize],
        sorted: &[SortedValues],
    ) -> Result<Groups> {
        let counts = self.counts(coder, &coder.counts());
        if self.has_groups() {
            self.drain(&counts)?;
        }
        let mut shares: Vec<Groups> = match self.dense {
            Some(dense) => vec![dense.finish(self.states)],
            None => self
                .shares
                .into_par_iter()
                .map(Rollup::finish)
                .collect::<Result<_>>()?,
        };
        let count = shares.iter().map(|share| share.count).sum();
        let column = |component: usize, code: &dyn Fn(usize) -> u32, values: usize| {
            let table = (0..counts[component]).map(code).collect_vec();
            let mut codes = vec![0; count];
            let mut rest = codes.as_mut_slice();
            for share in &shares {
                let own = rest.split_off_mut(..share.count).unwrap_or_default();
                share.codes[component].zip(&Rows::Range(0..share.count), own, |out, code| {
                    *out = table[code as usize]
                });
            }
            Codes::narrow(codes.into_iter(), values)
        };
        let dimension = |&wanted: &usize| {
            let mut all = self
                .components
                .iter()
                .enumerate()
                .flat_map(|(at, c)| c.dimensions.iter().map(move |d| (at, d)));
            let (component, (_, codes)) = all
                .find(|(_, (at, _))| *at == wanted)
                .expect("an axis has each dimension");
            let ranks = &sorted[wanted].ranks;
            let rank = |code: usize| {
                ranks[codes
                    .as_ref()
                    .map_or(code, |codes| codes.get(code) as usize)]
            };
            column(component, &rank, ranks.len())
        };
        let mut codes = vec![column(0, &|period| period as u32, counts[0])];
        codes.par_extend(order.par_iter().map(dimension));
        let state = |at: usize| {
            Values::concat(
                &shares
                    .iter()
                    .map(|s| (&s.states[at], s.count))
                    .collect_vec(),
            )
        };
        let states = match shares.len() {
            1 => shares.remove(0).states,
            _ => (0..self.states)
                .into_par_iter()
                .map(state)
                .collect::<Result<_>>()?,
        };
        Ok(Groups {
            count,
            codes,
            states,
        })
    }
}
