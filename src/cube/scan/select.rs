//! Narrows the rows of a block down to those that pass, one filter at a time.

use std::ops::Range;

use super::code_set::CodeSet;
use crate::ops::{Codes, Rows};

/// Ranges shorter than this are listed row by row, so that many are rolled up in one step.
const RANGE_ROWS: u32 = 256;

/// The rows in `ranges` and those that are `picked`.
pub struct Selection {
    ranges: Vec<Range<u32>>,
    picked: Vec<u32>,
}

fn push(ranges: &mut Vec<Range<u32>>, rows: Range<u32>) {
    match ranges.last_mut() {
        _ if rows.is_empty() => {}
        Some(last) if last.end == rows.start => last.end = rows.end,
        _ => ranges.push(rows),
    }
}

impl Selection {
    pub fn all(rows: usize) -> Self {
        Self {
            ranges: std::iter::once(0..rows as u32).collect(),
            picked: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.picked.len() + self.ranges.iter().map(Range::len).sum::<usize>()
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.picked.is_empty()
    }

    /// Whether filters can still go by runs.
    pub fn has_only_ranges(&self) -> bool {
        self.picked.is_empty()
    }

    pub fn pieces(&self) -> impl Iterator<Item = Rows<'_>> {
        let ranges = self
            .ranges
            .iter()
            .map(|rows| Rows::Range(rows.start as usize..rows.end as usize));
        ranges.chain((!self.picked.is_empty()).then_some(Rows::Picked(&self.picked)))
    }

    /// Replaces the ranges by what `narrow` adds for each run in them, given its place and its rows.
    fn by_run(
        &mut self,
        starts: &[u32],
        mut narrow: impl FnMut(usize, Range<u32>, &mut Vec<Range<u32>>),
    ) {
        let (mut kept, mut run) = (Vec::with_capacity(2 * self.ranges.len()), 0);
        for rows in &self.ranges {
            run += starts[run + 1..].partition_point(|&start| start <= rows.start);
            let within = starts[run..]
                .windows(2)
                .take_while(|bounds| bounds[0] < rows.end);
            for (at, bounds) in (run..).zip(within) {
                narrow(
                    at,
                    bounds[0].max(rows.start)..bounds[1].min(rows.end),
                    &mut kept,
                );
            }
        }
        self.ranges = kept;
    }

    /// Keeps the runs whose code passes.
    pub fn test_runs(&mut self, starts: &[u32], codes: &[u32], passing: &CodeSet) {
        let passes = passing.test();
        self.by_run(starts, |run, rows, kept| {
            if passes(codes[run]) {
                push(kept, rows);
            }
        });
    }

    /// Keeps the rows that pass, of runs in each of which `codes` ascend.
    pub fn seek(&mut self, starts: &[u32], codes: &Codes, CodeSet(passing): &CodeSet) {
        self.by_run(starts, |_, rows, kept| {
            let (mut passing, mut at, end) =
                (passing.as_slice(), rows.start as usize, rows.end as usize);
            while at < end {
                let code = codes.get(at);
                passing = &passing[passing.partition_point(|range| range.end <= code)..];
                let Some(range) = passing.first() else { break };
                let start = codes.seek(at..end, range.start);
                at = codes.seek(start..end, range.end);
                push(kept, start as u32..at as u32);
            }
        });
    }

    /// Keeps the rows whose code passes.
    pub fn test_rows(&mut self, codes: &Codes, passing: &CodeSet) {
        let (passes, mut picked, mut kept) = (passing.test(), vec![0; self.count()], 0);
        let mut visit = |row: u32, code: u32| {
            picked[kept] = row;
            kept += usize::from(passes(code));
        };
        for rows in self.ranges.drain(..) {
            codes.zip(
                &Rows::Range(rows.start as usize..rows.end as usize),
                rows,
                &mut visit,
            );
        }
        codes.zip(
            &Rows::Picked(&self.picked),
            self.picked.iter().copied(),
            visit,
        );
        picked.truncate(kept);
        self.picked = picked;
    }

    /// Readies the rows for being rolled up.
    pub fn gather_short_ranges(&mut self) {
        if self.ranges.len() > 1 {
            let short = self
                .ranges
                .extract_if(.., |rows| rows.end - rows.start < RANGE_ROWS);
            short.for_each(|rows| self.picked.extend(rows));
        }
    }
}
