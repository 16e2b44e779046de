//! Turns a scan's groups into values, and into ranks to sort them by.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, UInt32Array, new_null_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::take;
use itertools::Itertools;

use super::run::Rolled;
use super::{BoundScan, Reading};
use crate::cube::algebra::is_exact;
use crate::cube::measure::{Integers, Kind};
use crate::ops::{Codes, Dictionary, Formula, Rows, SortedValues, bits_for};
use crate::types::Result;

#[derive(Clone)]
pub struct SortKey {
    pub by: Formula,
    pub ascending: bool,
    pub nulls_first: bool,
}

/// A scan's groups, whose columns are decoded only for the rows that are asked for.
pub struct Frame<'a> {
    pub bound: &'a BoundScan,
    pub rolled: Rolled,
}

impl Frame<'_> {
    pub fn evaluate(&self, formula: &Formula, rows: &Rows) -> Result<ArrayRef> {
        formula.evaluate(
            rows.count(),
            |place| self.column(place, rows),
            &self.bound.parameters,
        )
    }

    fn column(&self, place: usize, rows: &Rows) -> Result<ArrayRef> {
        let (
            scan,
            Rolled {
                groups,
                keys,
                is_void,
            },
        ) = (&self.bound.scan, &self.rolled);
        let values =
            |state: usize| &groups.states[scan.states.partition_point(|&other| other < state)];
        let data_type = scan.schema.field(place).data_type();
        let known = scan.nulls[place].map(|nulls| {
            let mut known = vec![0; rows.count()];
            values(0)
                .integers()
                .zip(rows, &mut known, |known, all| *known = all as i64);
            values(nulls)
                .integers()
                .zip(rows, &mut known, |known, nulls| *known -= nulls as i64);
            known
        });
        Ok(match (scan.readings[place], known) {
            _ if *is_void => new_null_array(data_type, rows.count()),
            // Dimensions come first among the readings, so a dimension's place is its key's.
            (Reading::Dimension(_), _) => take(
                &keys[place].domain.values,
                &UInt32Array::from(groups.codes[place].gather(rows)),
                None,
            )?,
            (Reading::Distinct(at), _) => {
                let mut counts = vec![0; rows.count()];
                rows.zip(values(at).sets(), &mut counts, |count, set| {
                    *count = set.len() as i64
                });
                Arc::new(Int64Array::from(counts))
            }
            (Reading::State(at), None) => values(at).to_arrow(rows, data_type)?,
            (Reading::State(at), Some(known))
                if scan.edition.model.states[at].kind == Kind::Sum =>
            {
                let nulls = NullBuffer::from_iter(known.iter().map(|&known| known > 0));
                values(at)
                    .integers()
                    .to_arrow(rows, data_type, Some(nulls))?
            }
            (Reading::State(_), Some(known)) => Arc::new(Int64Array::from(known)),
        })
    }

    /// Adds columns of codes, with their widths, that ascend as `rows` should under `key`.
    pub fn add_ranks(&self, key: &SortKey, rows: &Rows, out: &mut Vec<(Codes, u32)>) -> Result<()> {
        // Ranks ascend with the values, and NULL's is the last of `count`.
        let (ranks, count): (Vec<u64>, u64) = match key
            .by
            .as_input()
            .filter(|&place| place < self.rolled.keys.len())
        {
            Some(place) => {
                let codes = self.rolled.groups.codes[place].gather(rows);
                (
                    codes.into_iter().map(u64::from).collect(),
                    self.rolled.keys[place].domain.values.len() as u64,
                )
            }
            None => value_ranks(&self.evaluate(&key.by, rows)?)?,
        };
        let null = count - 1;
        let place = |&rank: &u64| match (rank == null, key.nulls_first) {
            (true, true) => 0,
            (true, false) => null,
            (false, first) => u64::from(first) + if key.ascending { rank } else { null - 1 - rank },
        };
        let bits = bits_for(count as usize);
        if bits > u32::BITS {
            out.push((
                Codes::U32(
                    ranks
                        .iter()
                        .map(|rank| (place(rank) >> 32) as u32)
                        .collect(),
                ),
                bits - u32::BITS,
            ));
        }
        out.push((
            Codes::U32(ranks.iter().map(|rank| place(rank) as u32).collect()),
            bits.min(u32::BITS),
        ));
        Ok(())
    }
}

/// Numbers that ascend with `values`, and a count above them all, of which NULL has the last.
fn value_ranks(values: &ArrayRef) -> Result<(Vec<u64>, u64)> {
    if is_exact(values.data_type()) {
        let integers = Integers::from_arrow(values)?;
        if let Ok(null @ ..0x4000_0000_0000_0000) =
            u64::try_from(integers.max.abs_diff(integers.min) + 1)
        {
            let mut ranks = vec![0; values.len()];
            integers.zip(&Rows::Range(0..values.len()), &mut ranks, |rank, value| {
                *rank = (value - integers.min) as u64
            });
            values
                .nulls()
                .into_iter()
                .flatten()
                .positions(|valid| !valid)
                .for_each(|row| ranks[row] = null);
            return Ok((ranks, null + 1));
        }
    }
    let mut dictionary = Dictionary::new(values.data_type().clone());
    let codes = dictionary.encode(values)?;
    let SortedValues { ranks, .. } = dictionary.sorted()?;
    Ok((
        codes
            .iter()
            .map(|&code| ranks[code as usize].into())
            .collect(),
        ranks.len() as u64,
    ))
}
