//! Numbers the distinct tuples of some code columns.

use std::ops::Range;

use super::id_map::IdMap;
use super::{Codes, Rows};

/// A column to group by, with its codes translated through `map` if there is one.
#[derive(Clone, Copy)]
pub struct KeyColumn<'a> {
    pub codes: &'a Codes,
    pub map: Option<&'a [u32]>,
}

impl<'a> From<&'a Codes> for KeyColumn<'a> {
    fn from(codes: &'a Codes) -> Self {
        Self { codes, map: None }
    }
}

/// Packs a row's codes into one 64-bit key and looks that up. Where they do not fit, the number
/// of the leading columns' tuple is packed with the next columns, and so on.
pub struct Grouper {
    bits: Vec<u32>,
    stages: Vec<Stage>,
    dense_span: usize,
    keys: Vec<i64>,
}

struct Stage {
    columns: Range<usize>,
    ids: IdMap,
}

impl Grouper {
    /// Groups columns whose codes have these numbers of `bits`. Keys that span less than
    /// `dense_span` are looked up in an array.
    pub fn new(bits: Vec<u32>, dense_span: usize) -> Self {
        let stage = |columns| Stage {
            columns,
            ids: IdMap::new(dense_span),
        };
        let (mut stages, mut start, mut used) = (Vec::new(), 0, 0);
        for (column, &width) in bits.iter().enumerate() {
            if used + width > u64::BITS {
                stages.push(stage(start..column));
                (start, used) = (column, u32::BITS);
            }
            used += width;
        }
        stages.push(stage(start..bits.len()));
        Self {
            bits,
            stages,
            dense_span,
            keys: Vec::new(),
        }
    }

    /// The number of groups so far.
    pub fn count(&self) -> usize {
        self.stages.last().map_or(0, |stage| stage.ids.keys().len())
    }

    pub fn bytes(&self) -> usize {
        self.stages.iter().map(|stage| stage.ids.bytes()).sum()
    }

    /// Fills `groups` with the group of each of `rows`.
    pub fn assign(&mut self, columns: &[KeyColumn], rows: &Rows, groups: &mut Vec<u32>) {
        groups.clear();
        groups.resize(rows.count(), 0);
        for stage in &mut self.stages {
            self.keys.clear();
            self.keys
                .extend(groups.iter().map(|&group| i64::from(group)));
            for at in stage.columns.clone().filter(|&at| self.bits[at] > 0) {
                let (KeyColumn { codes, map }, bits) = (columns[at], self.bits[at]);
                let push = |key: &mut i64, code: u32| *key = *key << bits | i64::from(code);
                match map {
                    Some(map) => codes.zip(rows, &mut self.keys, |key, code| {
                        push(key, map[code as usize])
                    }),
                    None => codes.zip(rows, &mut self.keys, push),
                }
            }
            stage.ids.intern(&self.keys, groups);
        }
    }

    /// For each column, the code of each group.
    pub fn codes(&self) -> Vec<Codes> {
        let mut columns = Vec::with_capacity(self.bits.len());
        let mut ids: Option<Vec<u32>> = None;
        for (depth, stage) in self.stages.iter().enumerate().rev() {
            let picked: Vec<i64>;
            let keys = match &ids {
                None => stage.ids.keys(),
                Some(ids) => {
                    picked = ids
                        .iter()
                        .map(|&id| stage.ids.keys()[id as usize])
                        .collect();
                    &picked
                }
            };
            let mut shift = 0;
            let field = |shift: u32, bits: u32| {
                let mask = (1u64 << bits) - 1;
                keys.iter()
                    .map(move |&key| ((key as u64).wrapping_shr(shift) & mask) as u32)
            };
            for &bits in self.bits[stage.columns.clone()].iter().rev() {
                columns.push(Codes::narrow(field(shift, bits), 1 << bits));
                shift += bits;
            }
            ids = (depth > 0).then(|| field(shift, u32::BITS).collect());
        }
        columns.reverse();
        columns
    }

    /// Makes room for wider codes. Groups keep their numbers.
    pub fn widen(&mut self, bits: &[u32]) {
        if bits == self.bits {
            return;
        }
        let (codes, count) = (self.codes(), self.count());
        *self = Self::new(bits.to_vec(), self.dense_span);
        let columns: Vec<KeyColumn> = codes.iter().map(KeyColumn::from).collect();
        self.assign(&columns, &Rows::Range(0..count), &mut Vec::new());
        self.keys = Vec::new();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn numbers_tuples_of_any_width(
            bits in prop::collection::vec(0u32..=31, 0..8),
            picks in prop::collection::vec(prop::collection::vec(0u32..3, 8), 1..200),
        ) {
            let code = |pick: u32, bits: u32| (((1u64 << bits) - 1) * u64::from(pick) / 2) as u32;
            let tuples: Vec<Vec<u32>> = (picks.iter())
                .map(|row| row.iter().zip(&bits).map(|(&p, &b)| code(p, b)).collect())
                .collect();
            let codes: Vec<Codes> =
                (0..bits.len()).map(|c| Codes::U32(tuples.iter().map(|t| t[c]).collect())).collect();
            let columns: Vec<KeyColumn> = codes.iter().map(KeyColumn::from).collect();

            let mut grouper = Grouper::new(bits.clone(), 1024);
            let (mut groups, mut rest) = (Vec::new(), Vec::new());
            let half = tuples.len() / 2;
            grouper.assign(&columns, &Rows::Range(0..half), &mut groups);
            grouper.widen(&bits.iter().map(|b| b + 1).collect::<Vec<_>>());
            grouper.assign(&columns, &Rows::Range(half..tuples.len()), &mut rest);
            groups.extend(rest);

            let decoded = grouper.codes();
            let mut expected = HashMap::new();
            for (tuple, group) in tuples.iter().zip(groups) {
                let next = expected.len() as u32;
                prop_assert_eq!(group, *expected.entry(tuple).or_insert(next));
                let back: Vec<u32> = decoded.iter().map(|c| c.get(group as usize)).collect();
                prop_assert_eq!(&back, tuple);
            }
        }
    }
}
