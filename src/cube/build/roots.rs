//! Aggregates the cuboids that no other cuboid covers, straight from the coded facts.

use itertools::Itertools;
use rayon::prelude::*;

use super::coder::{Axis, CodedBatch, Coder, combine};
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

pub struct Root {
    pub cuboid: usize,
    components: Vec<Component>,
    /// The component whose code decides which share a row belongs to.
    split: usize,
    shares: Vec<Rollup>,
}

/// A field of the packed key: the code of an axis, without the dimensions that the cuboid lacks.
struct Component {
    axis: usize,
    /// For a lookup, the component's code for each of the axis's, and how many there are.
    reduced: Option<(Vec<u32>, usize)>,
    /// Each dimension that it stands for, with its code for each of the component's if they differ.
    dimensions: Vec<(usize, Option<Codes>)>,
}

impl Component {
    fn key<'a>(&'a self, batch: &'a CodedBatch) -> KeyColumn<'a> {
        KeyColumn {
            codes: &batch.axes[self.axis],
            map: self.reduced.as_ref().map(|(map, _)| map.as_slice()),
        }
    }

    fn bits(&self, counts: &[usize]) -> u32 {
        bits_for(
            self.reduced
                .as_ref()
                .map_or(counts[self.axis], |(_, count)| *count),
        )
    }
}

impl Root {
    /// `counts` are the codes that each axis has so far, and `rows` the fact rows to come.
    pub fn new(coder: &Coder, cuboid: usize, counts: &[usize], rows: u64) -> Result<Self> {
        let wanted = coder.model.sort_order(cuboid);
        let component = |(axis, kind): (usize, &Axis)| match kind {
            Axis::Period => Some(Component {
                axis,
                reduced: None,
                dimensions: Vec::new(),
            }),
            Axis::Dimension(at, _) => wanted.contains(at).then(|| Component {
                axis,
                reduced: None,
                dimensions: vec![(*at, None)],
            }),
            Axis::Lookup {
                count, dimensions, ..
            } => {
                let kept = dimensions.iter().filter(|(at, _)| wanted.contains(at));
                let bits = kept
                    .clone()
                    .map(|(at, _)| bits_for(coder.dictionaries[*at].read().count()));
                let (map, count, codes) = combine(kept.clone(), bits.collect(), *count);
                let dimensions = kept
                    .map(|(at, _)| *at)
                    .zip(codes.into_iter().map(Some))
                    .collect();
                Some(Component {
                    axis,
                    reduced: Some((map, count)),
                    dimensions,
                })
            }
        };
        let components = coder
            .axes
            .iter()
            .enumerate()
            .filter_map(component)
            .collect_vec();
        let bits = components
            .iter()
            .map(|component| component.bits(counts))
            .collect_vec();
        let shares = match bits.iter().sum::<u32>() {
            ..=SMALL_BITS => 1,
            _ => rayon::current_num_threads()
                .next_power_of_two()
                .min(MOST_SHARES),
        };
        let dense_span = (rows as usize).clamp(1 << SMALL_BITS, MOST_DENSE_SPAN);
        let share = |_| {
            Rollup::new(
                Grouper::new(bits.clone(), dense_span),
                &coder.model.states,
                Phase::Update,
            )
        };
        let split = bits.iter().position_max().unwrap_or(0);
        Ok(Self {
            cuboid,
            components,
            split,
            shares: (0..shares).map(share).try_collect()?,
        })
    }

    pub fn add(&mut self, batches: &[CodedBatch], counts: &[usize]) -> Result<()> {
        let bits = self
            .components
            .iter()
            .map(|component| component.bits(counts))
            .collect_vec();
        let mask = self.shares.len() as u32 - 1;
        self.shares
            .par_iter_mut()
            .enumerate()
            .try_for_each(|(share, rollup)| {
                rollup.grouper.widen(&bits);
                let mut own = Vec::new();
                for batch in batches {
                    let keys = self
                        .components
                        .iter()
                        .map(|component| component.key(batch))
                        .collect_vec();
                    let mut rows = Rows::Range(0..batch.rows);
                    if mask != 0 {
                        let (KeyColumn { codes, map }, mut count) = (keys[self.split], 0);
                        own.resize(batch.rows, 0);
                        codes.zip(&rows, 0.., |row, code| {
                            own[count] = row;
                            count += usize::from(
                                map.map_or(code, |map| map[code as usize]) & mask == share as u32,
                            );
                        });
                        rows = Rows::Picked(&own[..count]);
                    }
                    rollup.add(&keys, &batch.inputs.iter().collect_vec(), &rows)?;
                }
                Ok(())
            })
    }

    pub fn bytes(&self) -> usize {
        self.shares.iter().map(Rollup::bytes).sum()
    }

    /// The groups, unsorted. Their codes are the segment's, then the ranks in `sorted` of the
    /// dimensions in `order`.
    pub fn finish(
        self,
        order: &[usize],
        sorted: &[SortedValues],
        periods: usize,
    ) -> Result<Groups> {
        let shares: Vec<Groups> = self
            .shares
            .into_par_iter()
            .map(Rollup::finish)
            .collect::<Result<_>>()?;
        let count = shares.iter().map(|share| share.count).sum();
        let column = |component: usize, code: &dyn Fn(usize) -> Vec<u32>, values: usize| {
            let pieces = shares
                .iter()
                .map(|share| share.codes[component].gather(&Rows::Range(0..share.count)));
            let pieces = pieces.collect_vec();
            let table = code(
                pieces
                    .iter()
                    .flatten()
                    .max()
                    .map_or(0, |&last| last as usize + 1),
            );
            Codes::narrow(
                pieces.concat().into_iter().map(|code| table[code as usize]),
                values,
            )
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
            column(
                component,
                &|count| (0..count).map(rank).collect(),
                ranks.len(),
            )
        };
        let mut codes = vec![column(0, &|count| (0..count as u32).collect(), periods)];
        codes.par_extend(order.par_iter().map(dimension));
        let state = |at: usize| {
            Values::concat(
                &shares
                    .iter()
                    .map(|s| (&s.states[at], s.count))
                    .collect_vec(),
            )
        };
        let states = (0..shares[0].states.len())
            .into_par_iter()
            .map(state)
            .collect::<Result<_>>()?;
        Ok(Groups {
            count,
            codes,
            states,
        })
    }
}
