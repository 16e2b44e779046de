//! Groups rows by their codes and accumulates their states.

use itertools::Itertools;
use rayon::prelude::*;

use crate::cube::measure::{Accumulator, Adder, Phase, State, Values};
use crate::ops::{Codes, Grouper, KeyColumn, Rows, sort_rows};
use crate::types::Result;

/// Rows are grouped this many at a time, so that their keys and groups stay in the nearest cache.
const STEP_ROWS: usize = 2048;

pub struct Rollup {
    pub grouper: Grouper,
    /// One for each state, or none if it is the adder's next.
    accumulators: Vec<Option<Box<dyn Accumulator>>>,
    adder: Adder,
    groups: Vec<u32>,
}

/// Distinct tuples of codes, with their states.
pub struct Groups {
    pub count: usize,
    pub codes: Vec<Codes>,
    pub states: Vec<Values>,
}

impl Rollup {
    pub fn new<'a>(
        grouper: Grouper,
        states: impl IntoIterator<Item = &'a State>,
        phase: Phase,
    ) -> Result<Self> {
        let accumulators: Vec<_> = states
            .into_iter()
            .map(|state| state.accumulator(phase))
            .try_collect()?;
        Ok(Self {
            grouper,
            adder: Adder::new(accumulators.iter().filter(|own| own.is_none()).count()),
            accumulators,
            groups: Vec::new(),
        })
    }

    /// Adds `rows`, with a column of `values` for each state.
    pub fn add(&mut self, keys: &[KeyColumn], values: &[&Values], rows: &Rows) -> Result<()> {
        for start in (0..rows.count()).step_by(STEP_ROWS) {
            crate::priority::give_way();
            let rows = rows.slice(start..rows.count().min(start + STEP_ROWS));
            self.grouper.assign(keys, &rows, &mut self.groups);
            let (groups, count) = (&self.groups, self.grouper.count());
            let sums = self
                .accumulators
                .iter()
                .zip(values)
                .filter(|(own, _)| own.is_none());
            self.adder.add(
                sums.map(|(_, values)| values.integers()),
                &rows,
                groups,
                count,
            )?;
            for (accumulator, values) in self.accumulators.iter_mut().zip(values) {
                if let Some(accumulator) = accumulator {
                    accumulator.add(values, &rows, groups, count)?;
                }
            }
        }
        Ok(())
    }

    /// Adds groups whose keys are at the places `columns`.
    pub fn add_groups(
        &mut self,
        groups: &Groups,
        columns: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        let keys = columns
            .into_iter()
            .map(|at| KeyColumn::from(&groups.codes[at]))
            .collect_vec();
        self.add(
            &keys,
            &groups.states.iter().collect_vec(),
            &Rows::Range(0..groups.count),
        )
    }

    pub fn bytes(&self) -> usize {
        let others = self.accumulators.iter().flatten().map(|own| own.bytes());
        self.grouper.bytes() + self.adder.bytes() + others.sum::<usize>()
    }

    pub fn finish(self) -> Result<Groups> {
        let (count, codes) = (self.grouper.count(), self.grouper.codes());
        drop(self.grouper);
        let mut sums = self.adder.finish(count).map(Values::Integers);
        let states = self.accumulators.into_iter().map(|own| match own {
            Some(own) => own.finish(count),
            None => Ok(sums.next().expect("the adder has a column for it")),
        });
        let states = states.try_collect()?;
        Ok(Groups {
            count,
            codes,
            states,
        })
    }
}

impl Groups {
    /// These groups in ascending order of their codes, which have these numbers of `bits`.
    pub fn sorted(self, bits: &[u32]) -> Result<Self> {
        let columns = self.codes.iter().zip(bits.iter().copied()).collect_vec();
        let order = sort_rows(&columns, self.count, self.count);
        if order.is_sorted() {
            return Ok(self);
        }
        Ok(Self {
            count: self.count,
            codes: self
                .codes
                .into_par_iter()
                .map(|codes| codes.take(&order))
                .collect(),
            states: self
                .states
                .into_par_iter()
                .map(|values| values.take(&order))
                .collect::<Result<_>>()?,
        })
    }
}
