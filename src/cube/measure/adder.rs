//! Accumulates all of a rollup's exact sums and counts.
//!
//! A group's sums lie side by side, so a row costs one miss of the cache however many there are.

use super::Integers;
use super::integers::overflow;
use crate::ops::Rows;
use crate::types::Result;

pub struct Adder {
    columns: Vec<Column>,
    /// For each group, `stride` sums of 64 bits.
    narrow: Vec<i64>,
    stride: usize,
}

/// Adds in 64 bits for as long as the inputs' bounds prove that no sum can pass them.
#[derive(Clone, Default)]
struct Column {
    /// Its place among a group's narrow sums, once it has had a value other than 0.
    lane: Option<usize>,
    /// Its sums, once they may not fit.
    wide: Vec<i128>,
    /// No sum is further from zero than this.
    bound: u128,
}

impl Column {
    fn is_narrow(&self) -> bool {
        self.bound <= i64::MAX as u128
    }
}

impl Adder {
    pub fn new(columns: usize) -> Self {
        Self {
            columns: vec![Column::default(); columns],
            narrow: Vec::new(),
            stride: 0,
        }
    }

    /// Adds each of `rows` of each column to its entry in `groups`. There are now `count` groups.
    pub fn add<'a>(
        &mut self,
        values: impl Iterator<Item = &'a Integers> + Clone,
        rows: &Rows,
        groups: &[u32],
        count: usize,
    ) -> Result<()> {
        self.make_room(values.clone(), count);
        let (narrow, stride) = (self.narrow.as_mut_slice(), self.stride);
        for (column, values) in self.columns.iter_mut().zip(values) {
            let Some(lane) = column.lane.filter(|_| !values.is_zero() && count > 0) else {
                continue;
            };
            let (was_narrow, sums) = (column.is_narrow(), &mut narrow[lane..]);
            let most = values.magnitude().saturating_mul(groups.len() as u128);
            column.bound = column.bound.saturating_add(most);
            if column.is_narrow() {
                values.zip(rows, groups, |&group, value| {
                    sums[group as usize * stride] += value as i64
                });
                continue;
            }
            if was_narrow {
                column.wide = sums.iter().step_by(stride).map(|&sum| sum.into()).collect();
            }
            column.wide.resize(count, 0);
            let (sums, mut overflowed) = (column.wide.as_mut_slice(), false);
            values.zip(rows, groups, |&group, value| {
                let (sum, wrapped) = sums[group as usize].overflowing_add(value);
                sums[group as usize] = sum;
                overflowed |= wrapped;
            });
            if overflowed {
                return Err(overflow());
            }
        }
        Ok(())
    }

    /// Gives a lane to each column that now needs one, and sums to each of `count` groups.
    fn make_room<'a>(&mut self, values: impl Iterator<Item = &'a Integers>, count: usize) {
        let old = self.stride;
        for (column, values) in self.columns.iter_mut().zip(values) {
            if column.lane.is_none() && !values.is_zero() {
                column.lane = Some(self.stride);
                self.stride += 1;
            }
        }
        if old != self.stride && old > 0 {
            let mut wider = vec![0; count * self.stride];
            for (to, from) in wider.chunks_mut(self.stride).zip(self.narrow.chunks(old)) {
                to[..old].copy_from_slice(from);
            }
            self.narrow = wider;
        }
        self.narrow.resize(count * self.stride, 0);
    }

    /// Each column's sums for `count` groups.
    pub fn finish(mut self, count: usize) -> impl Iterator<Item = Integers> {
        self.narrow.resize(count * self.stride, 0);
        let mut bounds = vec![(i64::MAX, i64::MIN); self.stride];
        for sums in self.narrow.chunks_exact(self.stride.max(1)) {
            for ((min, max), &sum) in bounds.iter_mut().zip(sums) {
                (*min, *max) = (sum.min(*min), sum.max(*max));
            }
        }
        self.columns
            .into_iter()
            .map(move |mut column| match column.lane.filter(|_| count > 0) {
                None => Integers::constant(0),
                Some(lane) if column.is_narrow() => {
                    let sums = self
                        .narrow
                        .chunks_exact(self.stride)
                        .map(|sums| sums[lane].into());
                    Integers::narrow(sums, (bounds[lane].0.into(), bounds[lane].1.into()))
                }
                Some(_) => {
                    column.wide.resize(count, 0);
                    Integers::of(&column.wide)
                }
            })
    }

    pub fn bytes(&self) -> usize {
        let wide: usize = self.columns.iter().map(|column| column.wide.len()).sum();
        self.narrow.len() * 8 + wide * 16
    }
}
