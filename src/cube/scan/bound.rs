//! A scan bound to one execution's parameters and files.

use std::sync::Arc;

use itertools::Itertools;

use super::Scan;
use crate::catalog::{Segment, Snapshot, TimeRange};
use crate::cube::coverage::Coverage;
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
                let coverage = Arc::new(Coverage::of(
                    &scan.cubes,
                    &scan.edition,
                    snapshot,
                    &scan.joins,
                )?);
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
