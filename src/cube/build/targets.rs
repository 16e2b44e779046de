//! Which ranges of time a build makes segments for.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::catalog::{Segment, TimeRange};
use crate::cube::Model;
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::Edition;
use crate::cube::time::Calendar;
use crate::storage::DataFile;

/// The code of a row that is in no target.
pub const OUTSIDE: u32 = u32::MAX;

pub struct Targets {
    /// Everything that is built, sorted.
    pub ranges: Vec<TimeRange>,
    /// Those of `ranges` that get a segment for each period with rows, and gaps between.
    open: Vec<TimeRange>,
    calendar: Calendar,
    /// The segments to make, by code. Periods are added as rows are found in them.
    periods: Mutex<Vec<TimeRange>>,
    /// The fresh segments that only gain the rows which they lack. They have the first codes.
    pub growing: Vec<Arc<Segment>>,
    /// The segments and gaps that the new ones replace.
    pub replaced: Vec<TimeRange>,
    /// What is left of replaced gaps, and the segments that need only be sealed.
    pub remnants: Vec<Segment>,
}

/// What a pass over the facts needs to know of its targets.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    ranges: Vec<TimeRange>,
    open: Vec<TimeRange>,
    periods: Vec<TimeRange>,
    growing: Vec<Arc<Segment>>,
}

impl Targets {
    pub fn new(edition: &Edition, coverage: &Coverage, request: &Request) -> Self {
        let (model, segments) = (&edition.model, &edition.built.segments);
        let (mut growing, mut fixed, mut taken) = (Vec::new(), Vec::new(), coverage.lost.clone());
        let mut asked = request.ranges.clone();
        for (segment, &fresh) in segments.iter().zip(&coverage.fresh).filter(|(s, _)| !s.gap) {
            if request.splits(segment) {
                asked.push(segment.range);
                continue;
            }
            taken.push(segment.range);
            match (request.reaches(segment.range), fresh) {
                (true, false) => fixed.push(segment.range),
                (true, true) if coverage.lacks_rows(segment.range) => growing.push(segment.clone()),
                _ => {}
            }
        }
        let taken = TimeRange::union(taken);
        let holes = TimeRange::union(asked)
            .into_iter()
            .flat_map(|range| range.subtract(taken.iter().copied()));
        // Nothing may lie partly among the sealed times.
        let sides = |hole: TimeRange| match request.sealed {
            Some(sealed) => [hole.subtract([sealed]), vec![hole.intersect(sealed)]].concat(),
            None => vec![hole],
        };
        let mut open = holes
            .flat_map(sides)
            .filter(|hole| !hole.is_empty())
            .collect_vec();
        if request.is_one_segment || model.segment_by.is_none() {
            fixed.append(&mut open);
        }
        open.retain(|&hole| {
            let gaps = coverage
                .holders(edition)
                .filter(|gap| gap.sealed == request.seals(hole));
            !coverage.holds(hole) || !hole.subtract(gaps.map(|gap| gap.range)).is_empty()
        });

        let periods = growing
            .iter()
            .map(|segment| segment.range)
            .chain(fixed)
            .collect_vec();
        let ranges = TimeRange::union(periods.iter().chain(&open).copied());
        let replaced = segments.iter().filter(|segment| {
            ranges.iter().any(|range| range.overlaps(segment.range))
                || (request.seals(segment.range) && !segment.sealed)
        });
        let remnants = replaced.clone().flat_map(|segment| {
            let left = segment.range.subtract(ranges.iter().copied());
            left.into_iter().map(|range| Segment {
                range,
                ..Segment::clone(segment)
            })
        });
        Self {
            remnants: remnants.collect(),
            replaced: replaced.map(|segment| segment.range).collect(),
            ranges,
            open,
            calendar: model.calendar(),
            periods: Mutex::new(periods),
            growing,
        }
    }

    pub fn outline(&self) -> Outline {
        let without_parts = |segment: &Arc<Segment>| {
            Arc::new(Segment {
                parts: Vec::new(),
                ..Segment::clone(segment)
            })
        };
        Outline {
            ranges: self.ranges.clone(),
            open: self.open.clone(),
            periods: self.periods(),
            growing: self.growing.iter().map(without_parts).collect(),
        }
    }

    pub fn outlined(model: &Model, outline: &Outline) -> Self {
        Self {
            ranges: outline.ranges.clone(),
            open: outline.open.clone(),
            calendar: model.calendar(),
            periods: Mutex::new(outline.periods.clone()),
            growing: outline.growing.clone(),
            replaced: Vec::new(),
            remnants: Vec::new(),
        }
    }

    /// Takes in a period in which rows were found, perhaps by another machine.
    pub fn admit(&self, period: TimeRange) {
        self.find(period.start);
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.replaced.is_empty()
    }

    /// The range of each code given out so far.
    pub fn periods(&self) -> Vec<TimeRange> {
        self.periods.lock().clone()
    }

    /// The stretches that were searched and had no rows.
    pub fn gaps(&self) -> Vec<TimeRange> {
        let found = TimeRange::union(self.periods());
        self.open
            .iter()
            .flat_map(|hole| hole.subtract(found.iter().copied()))
            .collect()
    }

    /// For each time of a row of `file`, the code of the segment that lacks the row, or [`OUTSIDE`].
    pub fn codes(&self, file: &DataFile, times: &[i64]) -> Vec<u32> {
        let mut met = BTreeMap::new();
        let mut last = (TimeRange { start: 0, end: 0 }, OUTSIDE);
        let code = |&time: &i64| {
            if !last.0.contains(time) {
                let before = met.range(..=time).next_back().map(|(_, &found)| found);
                last = before
                    .filter(|(range, _): &(TimeRange, u32)| range.contains(time))
                    .unwrap_or_else(|| {
                        let mut found = self.find(time);
                        if self
                            .growing
                            .get(found.1 as usize)
                            .is_some_and(|old| old.consumed.has(file))
                        {
                            found.1 = OUTSIDE;
                        }
                        met.insert(found.0.start, found);
                        found
                    });
            }
            last.1
        };
        times.iter().map(code).collect()
    }

    fn find(&self, time: i64) -> (TimeRange, u32) {
        let mut periods = self.periods.lock();
        if let Some(code) = periods.iter().position(|period| period.contains(time)) {
            return (periods[code], code as u32);
        }
        if let Some(hole) = self.open.iter().find(|hole| hole.contains(time)) {
            let period = self.calendar.period(time).intersect(*hole);
            periods.push(period);
            return (period, periods.len() as u32 - 1);
        }
        let outside = TimeRange::ALL.subtract(self.ranges.iter().copied());
        let around = outside.into_iter().find(|range| range.contains(time));
        (
            around.unwrap_or(TimeRange {
                start: time,
                end: time + 1,
            }),
            OUTSIDE,
        )
    }
}
