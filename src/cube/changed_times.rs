//! The `SEGMENT BY` values of changed rows, in few ranges that reach into no other segment.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use itertools::Itertools;

use super::time::{Calendar, times};
use super::{Cubes, Model};
use crate::catalog::{Change, CommitNumber, Cube, Snapshot, TimeRange};
use crate::limits::MAX_TOUCHED_RANGES;
use crate::ops::{Formula, Parameters};
use crate::sql::Grain;
use crate::types::Result;

/// Each time is kept by itself, since a running build may publish a segment with any bounds. When
/// they grow too many, those of one day are joined, then those of one period of the cube's grain,
/// and at last all that no bound of a segment separates.
pub struct ChangedTimes {
    model: Arc<Model>,
    time: Option<Formula>,
    /// Where the cube's segments start and end, sorted.
    bounds: Vec<i64>,
    /// The ways to join times that are left. The last is in use.
    cuts: Vec<Cut>,
    /// By the start of their stretch: its changed times, and the first commit that added such a row.
    changed: BTreeMap<i64, (TimeRange, CommitNumber)>,
    /// The first commit that added a changed row whose time is unknown.
    anywhere: Option<CommitNumber>,
}

#[derive(Clone, Copy)]
enum Cut {
    Instants,
    Periods(Calendar),
    Segments,
}

impl ChangedTimes {
    pub fn new(cubes: &Cubes, snapshot: &Snapshot, cube: &Arc<Cube>) -> Result<Self> {
        let model = cubes.model(snapshot, cube)?;
        let compile = |time| cubes.compile(&model, time);
        let (built, periods) = (snapshot.built(cube.oid), model.calendar());
        let ranges = built.segments.iter().map(|segment| segment.range);
        let bounds = ranges
            .chain([TimeRange::NULL, TimeRange::ALL])
            .flat_map(|range| [range.start, range.end]);
        let grain = periods.grain.min(Grain::Day);
        Ok(Self {
            time: model.segment_by.as_ref().map(compile).transpose()?,
            bounds: bounds.sorted().dedup().collect(),
            cuts: vec![
                Cut::Segments,
                Cut::Periods(periods),
                Cut::Periods(Calendar { grain, ..periods }),
                Cut::Instants,
            ],
            changed: BTreeMap::new(),
            anywhere: None,
            model,
        })
    }

    /// The positions in the fact table of the columns that the cube reads.
    pub fn used_columns(&self) -> Vec<usize> {
        let places = self.model.used_columns(0).into_iter();
        places.map(|place| self.position(place)).collect()
    }

    fn position(&self, place: usize) -> usize {
        let name = self.model.schema.field(place).name();
        let mut columns = self.model.tables[0].columns.iter();
        let found = columns.position(|column| column.name == *name);
        found.expect("the cube's fact table has the column")
    }

    /// Notes whole rows of the fact table, which the commit `since` added.
    pub fn add(&mut self, rows: &RecordBatch, since: CommitNumber) {
        let column = |place| Ok(rows.column(self.position(place)).clone());
        let evaluate =
            |time: &Formula| time.evaluate(rows.num_rows(), column, &Parameters::default());
        // A value that the cube cannot take must not keep the table from changing.
        let Some(Ok(values)) = self.time.as_ref().map(evaluate) else {
            self.anywhere = Some(self.anywhere.map_or(since, |known| known.min(since)));
            return;
        };
        let mut times = times(&values);
        times.sort_unstable();
        let mut rest = &times[..];
        while let [start, ..] = *rest {
            let stretch = self.stretch(start);
            let (within, later) = rest.split_at(rest.partition_point(|&time| time < stretch.end));
            let end = within[within.len() - 1] + 1;
            self.join(stretch, TimeRange { start, end }, since);
            rest = later;
            while self.changed.len() > MAX_TOUCHED_RANGES && self.cuts.len() > 1 {
                self.cuts.pop();
                for (range, since) in std::mem::take(&mut self.changed).into_values() {
                    self.join(self.stretch(range.start), range, since);
                }
            }
        }
    }

    /// The times that are joined with `time`.
    fn stretch(&self, time: i64) -> TimeRange {
        let next = self.bounds.partition_point(|&bound| bound <= time);
        let (start, end) = (self.bounds[next - 1], self.bounds[next]);
        TimeRange { start, end }.intersect(match self.cuts[self.cuts.len() - 1] {
            Cut::Instants => TimeRange {
                start: time,
                end: time + 1,
            },
            Cut::Periods(calendar) => calendar.period(time),
            Cut::Segments => TimeRange::ALL,
        })
    }

    fn join(&mut self, stretch: TimeRange, range: TimeRange, since: CommitNumber) {
        let (known, first) = self.changed.entry(stretch.start).or_insert((range, since));
        known.start = known.start.min(range.start);
        known.end = known.end.max(range.end);
        *first = since.min(*first);
    }

    pub fn into_changes(self) -> impl Iterator<Item = Change> {
        let cube = self.model.record.oid;
        let anywhere = self.anywhere.map(|since| (TimeRange::ALL, since));
        let all = self.changed.into_values().chain(anywhere);
        let by_commit = all.map(|(range, since)| (since, range)).into_group_map();
        by_commit
            .into_iter()
            .map(move |(since, ranges)| Change::Touch {
                cube,
                ranges,
                since,
                commit: CommitNumber::PENDING,
            })
    }
}
