//! The keys of a join's smaller side, as a bitmap that a scan tests its rows against.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use itertools::Itertools;
use tokio::sync::SetOnce;

use crate::ops::fingerprints;
use crate::types::Result;

/// Keys that span no more than this get a bit each, however few they are. It fits a core's cache.
const EXACT_BITS: u64 = 1 << 23;

/// Otherwise a key's hash picks the bit, and about one in so many other keys passes too.
const BITS_PER_KEY: u64 = 32;

/// Filled when the join has read its smaller side. None if that was too large.
pub type KeySlot = Arc<SetOnce<Option<KeySet>>>;

/// Says that a scan's row is of use only if it has one of the keys in this column.
#[derive(Clone, Debug)]
pub struct KeyFilter {
    pub column: usize,
    pub keys: KeySlot,
    /// Whether it must be applied even where it drops little. An aggregate above would otherwise see
    /// some of a key's rows, and what is computed from such a total could fail.
    pub is_binding: bool,
}

/// A set of [`fingerprints`], which may have some that were not put in.
#[derive(Debug)]
pub struct KeySet {
    /// From the least key to the greatest.
    pub span: RangeInclusive<i64>,
    /// How far a hash is shifted to give a bit. None if the bits follow the keys.
    shift: Option<u32>,
    /// The last stays clear, and stands for whatever is outside the span.
    bits: Vec<u64>,
}

impl KeySet {
    pub fn new(keys: &[i64]) -> Self {
        let (least, greatest) = keys
            .iter()
            .copied()
            .minmax()
            .into_option()
            .unwrap_or((0, 0));
        let hashed = (keys.len() as u64 * BITS_PER_KEY)
            .next_power_of_two()
            .max(64);
        let (bits, shift) = match greatest.abs_diff(least) {
            width if width < EXACT_BITS.max(hashed) => (width + 2, None),
            _ => (hashed + 1, Some(64 - hashed.ilog2())),
        };
        let mut set = Self {
            span: least..=greatest,
            shift,
            bits: vec![0; bits.div_ceil(64) as usize],
        };
        for &key in keys {
            let bit = shift.map_or_else(|| key.abs_diff(least), |shift| scatter(key) >> shift);
            set.bits[bit as usize / 64] |= 1 << (bit % 64);
        }
        set
    }

    /// Whether an integer in `range` may be a key.
    pub fn meets(&self, range: RangeInclusive<i64>) -> bool {
        let base = *self.span.start();
        let (from, to) = (base.max(*range.start()), *self.span.end().min(range.end()));
        if from > to || self.shift.is_some() {
            return from <= to;
        }
        let (from, to) = (from.abs_diff(base) as usize, to.abs_diff(base) as usize);
        (from / 64..=to / 64).any(|word| {
            let (first, last) = (from.max(word * 64) % 64, to.min(word * 64 + 63) % 64);
            self.bits[word] & (u64::MAX << first) & (u64::MAX >> (63 - last)) != 0
        })
    }

    /// Keeps those of `rows` whose values may be keys. It treats all the rows of one value alike.
    pub fn retain(&self, values: &ArrayRef, rows: &mut Vec<u32>) -> Result<()> {
        if let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) {
            rows.retain(|&row| nulls.is_valid(row as usize));
        }
        match values.data_type() {
            DataType::Int32 => {
                self.retain_values(values.as_primitive::<Int32Type>().values(), rows)
            }
            DataType::Date32 => {
                self.retain_values(values.as_primitive::<Date32Type>().values(), rows)
            }
            DataType::Int64 => {
                self.retain_values(values.as_primitive::<Int64Type>().values(), rows)
            }
            _ => {
                let keys = fingerprints(&[take(values, &UInt32Array::from(rows.clone()), None)?])?;
                self.retain_keys(rows, |at, _| keys[at] as i64);
            }
        }
        Ok(())
    }

    fn retain_values<T: Copy + Into<i64>>(&self, values: &[T], rows: &mut Vec<u32>) {
        self.retain_keys(rows, |_, row| values[row as usize].into());
    }

    /// `key` is given a place in `rows` and the row there.
    fn retain_keys(&self, rows: &mut Vec<u32>, key: impl Fn(usize, u32) -> i64) {
        let (base, clear) = (
            *self.span.start(),
            self.span.end().abs_diff(*self.span.start()).wrapping_add(1),
        );
        match self.shift {
            None => self.retain_bits(rows, |at, row| {
                (key(at, row).wrapping_sub(base) as u64).min(clear)
            }),
            Some(shift) => self.retain_bits(rows, |at, row| match key(at, row) {
                key if self.span.contains(&key) => scatter(key) >> shift,
                _ => 1 << (64 - shift),
            }),
        }
    }

    /// It has no branch on the outcome, which could not be predicted.
    fn retain_bits(&self, rows: &mut Vec<u32>, bit: impl Fn(usize, u32) -> u64) {
        let (bits, all, mut kept) = (self.bits.as_slice(), rows.as_mut_slice(), 0);
        for at in 0..all.len() {
            let (row, bit) = (all[at], bit(at, all[at]));
            all[kept] = row;
            kept += (bits[bit as usize / 64] >> (bit % 64)) as usize & 1;
        }
        rows.truncate(kept);
    }
}

fn scatter(key: i64) -> u64 {
    (key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Int64Array;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn no_key_is_lost_and_close_keys_are_exact() {
        let mut random = StdRng::seed_from_u64(1);
        for (least, greatest) in [(-5, 300), (i64::MIN, i64::MIN + 200), (i64::MIN, i64::MAX)] {
            for count in [0, 1, 40] {
                let mut draw = |count| {
                    (0..count)
                        .map(|_| random.random_range(least..=greatest))
                        .collect_vec()
                };
                let keys = draw(count);
                let values = [keys.clone(), draw(300), vec![i64::MIN, i64::MAX]].concat();
                let (set, mut rows) = (KeySet::new(&keys), (0..values.len() as u32).collect_vec());
                set.retain(
                    &(Arc::new(Int64Array::from(values.clone())) as _),
                    &mut rows,
                )
                .unwrap();
                let check = |passes: bool, is_key: bool| {
                    assert!(passes == is_key || (passes && set.shift.is_some()))
                };
                for (row, value) in (0..).zip(&values) {
                    check(rows.contains(&row), keys.contains(value));
                    let range = *value..=value.saturating_add(i64::from(row) % 70);
                    check(
                        set.meets(range.clone()),
                        keys.iter().any(|key| range.contains(key)),
                    );
                }
            }
        }
    }
}
