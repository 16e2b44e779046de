//! Which ranges of time a build makes segments for.

use std::collections::BTreeMap;

use itertools::Itertools;
use parking_lot::Mutex;

use crate::catalog::{Segment, TimeRange};
use crate::cube::Model;
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::Edition;
use crate::cube::time::{Calendar, time_of};
use crate::sql::statement::BuildCube;
use crate::types::{Format, PgType, Result, SqlState, Tz, parse_value};

/// What `BUILD CUBE` asked for.
pub struct Request {
    range: Option<TimeRange>,
    force: bool,
}

impl Request {
    /// Bounds that are instants are read in the session's `zone`.
    pub fn new(statement: &BuildCube, model: &Model, zone: Tz) -> Result<Self> {
        let Some((from, to)) = &statement.segment else {
            return Ok(Self {
                range: None,
                force: statement.force,
            });
        };
        let pg_type = model.time_type().as_ref().and_then(PgType::from_arrow).ok_or_else(|| {
            SqlState::NOT_IN_PREREQUISITE_STATE
                .error(format!("cube \"{}\" has no SEGMENT BY", model.name()))
                .hint("Build it without SEGMENT, or create it again with SEGMENT BY a date or timestamp.")
        })?;
        let time = |text: &str| {
            parse_value(text.as_bytes(), Format::Text, pg_type, zone).map(|v| time_of(&v))
        };
        match time(from)?
            .zip(time(to)?)
            .map(|(start, end)| TimeRange { start, end })
        {
            Some(range) if !range.is_empty() => Ok(Self {
                range: Some(range),
                force: statement.force,
            }),
            _ => Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!("the segment from '{from}' to '{to}' is empty"))
                .hint("The range includes FROM and excludes TO, so TO must be later.")),
        }
    }
}

/// The code of a row that is in no target.
pub const OUTSIDE: u32 = u32::MAX;

pub struct Targets {
    /// Everything that is built, sorted.
    ranges: Vec<TimeRange>,
    /// Those of `ranges` that get a segment for each period with rows, and gaps between.
    open: Vec<TimeRange>,
    calendar: Calendar,
    /// The segments to make, by code. Periods are added as rows are found in them.
    periods: Mutex<Vec<TimeRange>>,
    /// The segments and gaps that the new ones replace.
    pub replaced: Vec<TimeRange>,
    /// What is left of replaced gaps.
    pub remnants: Vec<Segment>,
}

impl Targets {
    pub fn new(edition: &Edition, coverage: &Coverage, request: &Request) -> Self {
        let (model, segments) = (&edition.model, &edition.built.segments);
        let asked = request.range.unwrap_or(TimeRange::ALL);
        let is_behind = |range: TimeRange| request.force || !coverage.holds(range);
        let real = segments
            .iter()
            .zip(&coverage.fresh)
            .filter(|(segment, _)| !segment.gap);
        let mut fixed = (real.clone())
            .filter(|(segment, fresh)| {
                segment.range.overlaps(asked) && (!**fresh || is_behind(segment.range))
            })
            .map(|(segment, _)| segment.range)
            .collect_vec();
        let mut open = asked.subtract(real.map(|(segment, _)| segment.range));
        if request.range.is_some() || model.segment_by.is_none() {
            fixed.append(&mut open);
        }
        open.retain(|&hole| is_behind(hole));

        let ranges = TimeRange::union(fixed.iter().chain(&open).copied());
        let replaced = segments
            .iter()
            .filter(|segment| ranges.iter().any(|range| range.overlaps(segment.range)));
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
            periods: Mutex::new(fixed),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn reaches(&self, times: &[TimeRange]) -> bool {
        times
            .iter()
            .cartesian_product(&self.ranges)
            .any(|(a, &b)| a.overlaps(b))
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

    /// The code of the segment that each time belongs to, or [`OUTSIDE`].
    pub fn codes(&self, times: &[i64]) -> Vec<u32> {
        let mut met = BTreeMap::new();
        let mut last = (TimeRange { start: 0, end: 0 }, OUTSIDE);
        let code = |&time: &i64| {
            if !last.0.contains(time) {
                let before = met.range(..=time).next_back().map(|(_, &found)| found);
                last = before
                    .filter(|(range, _): &(TimeRange, u32)| range.contains(time))
                    .unwrap_or_else(|| {
                        let found = self.find(time);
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
