//! Records which keys of a lookup each new segment refers to.

use std::collections::HashSet;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::ToByteSlice;
use datafusion::arrow::util::bit_iterator::BitIndexIterator;
use itertools::Itertools;
use parking_lot::Mutex;

use super::lookup::LookupRows;
use crate::ops::{fingerprints, one_key};
use crate::types::Result;

/// By segment code.
#[derive(Default)]
pub struct References(Mutex<Vec<Referred>>);

#[derive(Default)]
struct Referred {
    /// A bit for each lookup row.
    rows: Vec<u64>,
    /// The fingerprints of keys that found no row.
    dangling: HashSet<u64>,
}

impl References {
    /// Notes fact rows, each with its segment's code, the key it looked for and the row it found.
    pub fn note(
        &self,
        lookup: &LookupRows,
        periods: &[u32],
        keys: &[ArrayRef],
        matches: &[u32],
    ) -> Result<()> {
        let mut referred = self.0.lock();
        let mut done = 0;
        for run in periods.chunk_by(u32::eq) {
            let period = run[0] as usize;
            if referred.len() <= period {
                referred.resize_with(period + 1, Referred::default);
            }
            let rows = &mut referred[period].rows;
            rows.resize(lookup.rows.div_ceil(64), 0);
            for &row in &matches[done..done + run.len()] {
                rows[row as usize / 64] |= 1 << (row % 64);
            }
            done += run.len();
        }
        if matches.contains(&0) {
            let (key, prints) = (one_key(keys), fingerprints(keys)?);
            for row in (0..matches.len()).filter(|&row| matches[row] == 0 && key.is_valid(row)) {
                referred[periods[row] as usize].dangling.insert(prints[row]);
            }
        }
        Ok(())
    }

    /// Whether every fact row so far has found a row.
    pub fn all_matched(&self) -> bool {
        self.0
            .lock()
            .iter()
            .all(|referred| referred.rows.first().is_none_or(|bits| bits & 1 == 0))
    }

    /// For each segment code, the sorted fingerprints of the keys that it referred to.
    pub fn keys(&self, lookup: &LookupRows) -> Result<Vec<Vec<i64>>> {
        let prints = fingerprints(&lookup.keys)?;
        let keys = |Referred { rows, dangling }: &Referred| {
            let found = BitIndexIterator::new(rows.to_byte_slice(), 0, 64 * rows.len());
            let found = found.filter(|&row| row > 0).map(|row| prints[row]);
            let all = found
                .chain(dangling.iter().copied())
                .map(|print| print as i64);
            all.sorted_unstable().dedup().collect()
        };
        Ok(self.0.lock().iter().map(keys).collect())
    }
}
