//! A scan bound to one execution's parameters and files.

use std::sync::Arc;

use itertools::Itertools;

use super::Scan;
use crate::catalog::{Segment, Snapshot, TimeRange};
use crate::cube::coverage::Coverage;
use crate::cube::expiry::expired_values;
use crate::cube::measure::Kind;
use crate::ops::Parameters;
use crate::types::Result;

pub struct BoundScan {
    pub scan: Arc<Scan>,
    pub coverage: Arc<Coverage>,
    /// The `SEGMENT BY` times that can pass the query's conditions.
    pub window: TimeRange,
    pub(super) parameters: Arc<Parameters>,
    /// For each ragged time, the dimension's values for the whole periods, and the edges.
    pub(super) periods: Vec<(TimeRange, Vec<TimeRange>)>,
}

impl BoundScan {
    /// `snapshot` must have the definitions that `scan` was compiled under.
    pub fn new(scan: Arc<Scan>, snapshot: &Snapshot, parameters: Arc<Parameters>) -> Result<Self> {
        let coverage = match scan.coverage.load_full() {
            Some(known) if known.is_current(&scan.cubes, &scan.edition.model, snapshot)? => known,
            _ => {
                let (cubes, edition) = (&scan.cubes, &scan.edition);
                let usable = |segment: &Segment| scan.is_served_by(segment);
                let coverage = Arc::new(match edition.model.options.is_as_built {
                    true => Coverage::as_built(cubes, edition, snapshot, usable)?,
                    false => Coverage::of(cubes, edition, snapshot, &scan.joins, usable)?,
                });
                scan.coverage.store(Some(coverage.clone()));
                coverage
            }
        };
        let window = scan.window.range(&parameters)?;
        let periods = scan
            .ragged
            .iter()
            .map(|ragged| ragged.split(&parameters))
            .try_collect()?;
        Ok(Self {
            scan,
            coverage,
            window,
            parameters,
            periods,
        })
    }

    /// Each time that has ragged edges, with those edges.
    pub fn edges(&self) -> impl Iterator<Item = (&super::Ragged, &[TimeRange])> {
        let all = self
            .scan
            .ragged
            .iter()
            .zip(self.periods.iter().map(|(_, edges)| edges.as_slice()));
        all.filter(|(_, edges)| !edges.is_empty())
    }

    /// Whether the cuboid alone gives the whole answer.
    pub fn is_complete(&self) -> bool {
        self.coverage.holds(self.window) && self.edges().next().is_none()
    }

    /// The times of the rows that the query can ask for and no segment holds. Sorted.
    pub fn missing(&self) -> Vec<TimeRange> {
        let occupied = self
            .coverage
            .unheld
            .iter()
            .flat_map(|unheld| &unheld.occupied);
        TimeRange::union(occupied.map(|range| range.intersect(self.window)))
    }

    /// Whether a plan that reads raw what `other` leaves out also reads what this leaves out.
    pub(super) fn leaves_out_same(&self, other: &Self) -> bool {
        if self.is_complete() || other.is_complete() {
            return self.is_complete() && other.is_complete();
        }
        let pairs = || self.periods.iter().zip(&other.periods);
        Arc::ptr_eq(&self.coverage, &other.coverage)
            && self.missing() == other.missing()
            && pairs().all(|((_, own), (_, other))| own == other)
            && self.can_read_rest()
    }

    /// Whether a raw side holds a list of distinct values, which is for the cache alone to keep.
    pub fn holds_value_ids(&self) -> bool {
        let is_set = |&at: &usize| self.scan.edition.model.states[at].kind == Kind::Set;
        !self.is_complete() && self.scan.states.iter().any(is_set)
    }

    /// Whether the rows that the cuboid does not count can be read raw.
    pub fn can_read_rest(&self) -> bool {
        let model = &self.scan.edition.model;
        let is_unreadable = |(ragged, edges): (&super::Ragged, &[TimeRange])| {
            let has_expired = match expired_values(model, &ragged.time) {
                Some(expired) => edges.iter().any(|edge| edge.overlaps(expired)),
                None => self.reaches_expired(),
            };
            has_expired || self.coverage.is_fixed
        };
        !self.coverage.has_lost(self.window) && !self.edges().any(is_unreadable)
    }

    pub fn reaches_expired(&self) -> bool {
        let expired = self.scan.edition.model.expired;
        expired.is_some_and(|expired| expired.overlaps(self.window))
    }

    /// The segments that are read.
    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        let segments = self.scan.edition.built.segments.iter().enumerate();
        segments
            .filter(|(at, segment)| !segment.gap && self.reads(*at))
            .map(|(_, segment)| segment)
    }

    /// Whether the segment at this place is read.
    pub(super) fn reads(&self, segment: usize) -> bool {
        self.coverage.fresh[segment]
            && self.scan.edition.built.segments[segment]
                .range
                .overlaps(self.window)
            && self.periods.iter().all(|(whole, _)| !whole.is_empty())
    }
}
