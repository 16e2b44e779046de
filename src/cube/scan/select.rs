//! Finds the rows of a sorted cuboid that pass its filters, seeking where that beats scanning.

use std::ops::Range;

use super::code_set::CodeSet;
use crate::ops::{Codes, Rows};

/// A seek costs about as much as checking this many rows.
const SEEK_ROWS: usize = 24;

/// Runs shorter than this are listed row by row, so that many are rolled up in one step.
const RUN_ROWS: usize = 256;

/// A dimension in the sort order, with the codes that pass if it is filtered.
pub struct Level<'a> {
    pub codes: &'a Codes,
    pub passing: Option<&'a CodeSet>,
}

#[derive(Default)]
pub struct Selection {
    runs: Vec<Range<usize>>,
    picked: Vec<u32>,
}

impl Selection {
    /// The rows among `0..rows` that pass. Only the first `sought` levels are a prefix of the sort
    /// order; the others are checked row by row.
    pub fn of(levels: &[Level], sought: usize, rows: usize) -> Self {
        let mut selection = Self::default();
        selection.descend(levels, sought, 0..rows);
        selection
    }

    pub fn count(&self) -> usize {
        self.picked.len() + self.runs.iter().map(Range::len).sum::<usize>()
    }

    pub fn pieces(&self) -> impl Iterator<Item = Rows<'_>> {
        let picked = (!self.picked.is_empty()).then_some(Rows::Picked(&self.picked));
        self.runs.iter().cloned().map(Rows::Range).chain(picked)
    }

    /// Selects among `rows`, which agree on every level above `levels`.
    fn descend(&mut self, levels: &[Level], sought: usize, rows: Range<usize>) {
        if sought == 0 || rows.len() <= SEEK_ROWS {
            return self.check(levels, rows);
        }
        let (Level { codes, passing }, below) = (&levels[0], &levels[1..]);
        let Some(CodeSet(passing)) = passing else {
            return self.split(codes, below, sought - 1, rows);
        };
        let (mut passing, mut at) = (passing.as_slice(), rows.start);
        while at < rows.end {
            let code = codes.get(at);
            passing = &passing[passing.partition_point(|range| range.end <= code)..];
            let Some(range) = passing.first() else { break };
            let start = if code < range.start {
                codes.seek(at..rows.end, range.start)
            } else {
                at
            };
            at = codes.seek(start..rows.end, range.end);
            if start < at {
                self.split(codes, below, sought - 1, start..at);
            }
        }
    }

    /// Descends into each run of one code.
    fn split(&mut self, codes: &Codes, below: &[Level], sought: usize, rows: Range<usize>) {
        let runs = (codes.get(rows.end - 1) - codes.get(rows.start)) as usize + 1;
        if sought == 0 || (runs > 1 && rows.len() < runs * SEEK_ROWS && rows.len() < 64 * SEEK_ROWS)
        {
            return self.check(below, rows);
        }
        let mut at = rows.start;
        while at < rows.end {
            let end = codes.run_end(at..rows.end);
            self.descend(below, sought, at..end);
            at = end;
        }
    }

    fn check(&mut self, levels: &[Level], rows: Range<usize>) {
        let mut filters = levels
            .iter()
            .filter_map(|level| Some((level.codes, level.passing?)))
            .peekable();
        if filters.peek().is_none() && rows.len() >= RUN_ROWS {
            return self.runs.push(rows);
        }
        let start = self.picked.len();
        self.picked.extend(rows.start as u32..rows.end as u32);
        for (codes, passing) in filters {
            let mut kept = start;
            for at in start..self.picked.len() {
                let row = self.picked[at];
                self.picked[kept] = row;
                kept += usize::from(passing.contains(codes.get(row as usize)));
            }
            self.picked.truncate(kept);
        }
    }
}
