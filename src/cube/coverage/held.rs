//! Compares a cube's segments with its tables as they are now.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::Extents;
use super::digests::is_unchanged;
use super::witnesses::returned;
use crate::catalog::{Consumed, Segment, Snapshot, TimeRange};
use crate::cube::cuboid::Edition;
use crate::cube::{Cubes, Model};
use crate::storage::{DataFile, FileList, load_footers};
use crate::types::Result;

/// What a cube holds of one version of its tables.
pub struct Coverage {
    pub facts: Arc<FileList>,
    /// The joins that were checked, with their lookups' files.
    pub lookups: Vec<(usize, Arc<FileList>)>,
    /// For each segment, whether it can serve the read and is not stale.
    pub fresh: Vec<bool>,
    pub unheld: Vec<Unheld>,
    /// The expired times that no fresh segment holds all the rows of. Sorted.
    pub lost: Vec<TimeRange>,
    /// Why, if an external file is the cause.
    pub doubt: Option<Doubt>,
    /// Whether the tables were not even looked at, because all times are taken as built.
    pub is_fixed: bool,
}

/// How a file's rows have become mixed with those that a sealed segment holds.
#[derive(Clone, Copy)]
pub enum Doubt {
    /// It has gained rows among those that it gave.
    Outgrown,
    /// It has those that a file of another path gave.
    Returned,
}

/// A fact file that may have rows which no segment holds.
pub struct Unheld {
    pub file: Arc<DataFile>,
    /// The times in which no fresh segment consumed the file.
    pub ranges: Vec<TimeRange>,
    /// Those of them that its rows can have.
    pub occupied: Vec<TimeRange>,
}

impl Unheld {
    pub fn reaches(&self, window: TimeRange) -> bool {
        self.occupied.iter().any(|range| range.overlaps(window))
    }
}

impl Coverage {
    /// The coverage for a read that involves these `joins`, and that only `usable` segments can serve.
    pub fn of(
        cubes: &Cubes,
        edition: &Edition,
        snapshot: &Snapshot,
        joins: &[usize],
        usable: impl Fn(&Segment) -> bool,
    ) -> Result<Self> {
        let (model, segments) = (&edition.model, &edition.built.segments);
        let list = |relation: usize| cubes.store.list(snapshot, &model.tables[relation]);
        let facts = list(0)?;
        let lookups: Vec<_> = joins
            .iter()
            .map(|&join| list(join + 1).map(|files| (join, files)))
            .try_collect()?;

        let versions: HashSet<u64> = facts.files.iter().map(|file| file.version).collect();
        let is_current = |segment: &Segment| -> Result<bool> {
            let mut holds = match &segment.consumed {
                Consumed::Commit(last) => {
                    !snapshot.is_touched(model.record.oid, segment.range, *last)
                }
                Consumed::Files { used, .. } => {
                    used.iter().all(|version| versions.contains(version))
                }
                Consumed::Unknown => false,
            };
            for (join, files) in &lookups {
                if let Some(used) = segment.lookups.get(*join) {
                    holds = holds && is_unchanged(cubes, model, *join, used, files)?;
                }
            }
            Ok(holds)
        };
        let mut fresh = Vec::new();
        for (at, segment) in segments.iter().enumerate() {
            fresh.push(
                usable(segment)
                    && (segment.sealed
                        || (edition.damage_in(at).is_none() && is_current(segment)?)),
            );
        }
        let mut coverage = Self::new(edition, facts, fresh);
        coverage.lookups = lookups;
        // Where another database had no rows, it may have some by now.
        coverage.find_unheld(cubes, edition, |segment, file| {
            segment.consumed.has(file) && !(segment.gap && file.remote_table().is_some())
        })?;
        Ok(coverage)
    }

    /// The coverage with every join checked.
    pub fn whole(
        cubes: &Cubes,
        edition: &Edition,
        snapshot: &Snapshot,
        usable: impl Fn(&Segment) -> bool,
    ) -> Result<Self> {
        let joins = (0..edition.model.joins.len()).collect_vec();
        Self::of(cubes, edition, snapshot, &joins, usable)
    }

    /// The coverage if each `usable` segment is taken to hold all the rows of its range. Late rows
    /// still count beside a sealed one.
    pub fn as_built(
        cubes: &Cubes,
        edition: &Edition,
        snapshot: &Snapshot,
        usable: impl Fn(&Segment) -> bool,
    ) -> Result<Self> {
        let segments = &edition.built.segments;
        let fresh = (segments.iter().enumerate()).map(|(at, segment)| {
            usable(segment) && (segment.sealed || edition.damage_in(at).is_none())
        });
        let mut coverage = Self::new(edition, FileList::of(Vec::new()), fresh.collect());
        let unbuilt =
            TimeRange::ALL.subtract(coverage.holders(edition).map(|segment| segment.range));
        coverage.is_fixed = unbuilt.is_empty() && edition.model.expired.is_none();
        if !coverage.is_fixed {
            coverage.facts = cubes.store.list(snapshot, &edition.model.tables[0])?;
            coverage.find_unheld(cubes, edition, |segment, file| {
                !segment.sealed || segment.consumed.has(file)
            })?;
        }
        Ok(coverage)
    }

    fn new(edition: &Edition, facts: Arc<FileList>, fresh: Vec<bool>) -> Self {
        let mut coverage = Self {
            facts,
            lookups: Vec::new(),
            fresh,
            unheld: Vec::new(),
            lost: Vec::new(),
            doubt: None,
            is_fixed: false,
        };
        if let Some(expired) = edition.model.expired {
            let sealed = coverage.holders(edition).filter(|segment| segment.sealed);
            coverage.lost = expired.subtract(sealed.map(|segment| segment.range));
        }
        coverage
    }

    /// The fresh segments, gaps included.
    pub fn holders<'a>(&self, edition: &'a Edition) -> impl Iterator<Item = &'a Arc<Segment>> {
        let segments = edition.built.segments.iter().zip(&self.fresh);
        segments.filter_map(|(segment, fresh)| fresh.then_some(segment))
    }

    fn find_unheld(
        &mut self,
        cubes: &Cubes,
        edition: &Edition,
        holds: impl Fn(&Segment, &DataFile) -> bool,
    ) -> Result<()> {
        let (model, fresh) = (&edition.model, self.holders(edition).collect_vec());
        let sealed = fresh
            .iter()
            .copied()
            .filter(|segment| segment.sealed)
            .collect_vec();
        for segment in &sealed {
            if segment.is_outgrown(cubes, model, &self.facts)? {
                self.lost = TimeRange::union(self.lost.iter().copied().chain([segment.range]));
                self.doubt = Some(Doubt::Outgrown);
            }
        }
        // No build may add a file to these segments, or their rows would count twice for good.
        let closed = returned(cubes, model, &sealed, &self.facts)?;
        if !closed.is_empty() {
            self.lost = TimeRange::union(self.lost.iter().chain(&closed).copied());
            self.doubt = Some(Doubt::Returned);
        }
        let lacking = self.facts.files.iter().filter_map(|file| {
            let holders = (fresh.iter())
                .filter(|segment| holds(segment, file) || closed.contains(&segment.range));
            let ranges = TimeRange::ALL.subtract(holders.map(|segment| segment.range));
            (!ranges.is_empty()).then_some((file, ranges))
        });
        let lacking = lacking.collect_vec();
        load_footers(lacking.iter().map(|(file, _)| *file))?;
        for (file, ranges) in lacking {
            let extent =
                TimeRange::union(Extents::of(cubes, model, file)?.0.iter().flatten().copied());
            let mut occupied = TimeRange::common(&ranges, &extent);
            // A footer's bounds would have a file of scattered rows reach every segment between them.
            let is_doubtful = |segment: &&Arc<Segment>| {
                occupied.iter().any(|range| range.overlaps(segment.range))
                    && !extent.iter().all(|&range| segment.range.covers(range))
            };
            if !occupied.is_empty()
                && (occupied != extent || fresh.iter().any(is_doubtful))
                && let Some(exact) = Extents::exact(cubes, model, file)?
            {
                occupied = TimeRange::common(&ranges, &exact.0[0]);
            }
            if !occupied.is_empty() {
                self.unheld.push(Unheld {
                    file: file.clone(),
                    ranges,
                    occupied,
                });
            }
        }
        Ok(())
    }

    /// Whether the tables still have the files that this was worked out for.
    pub fn is_current(&self, cubes: &Cubes, model: &Model, snapshot: &Snapshot) -> Result<bool> {
        if self.is_fixed {
            return Ok(true);
        }
        let lookups = self.lookups.iter().map(|(join, files)| (join + 1, files));
        for (relation, files) in std::iter::once((0, &self.facts)).chain(lookups) {
            if cubes.store.list(snapshot, &model.tables[relation])?.version != files.version {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the segments hold every fact row in `window`.
    pub fn holds(&self, window: TimeRange) -> bool {
        !self.lacks_rows(window) && !self.has_lost(window)
    }

    /// Whether the table may have rows in `window` that no segment holds.
    pub fn lacks_rows(&self, window: TimeRange) -> bool {
        self.unheld.iter().any(|unheld| unheld.reaches(window))
    }

    pub fn has_lost(&self, window: TimeRange) -> bool {
        self.lost.iter().any(|lost| lost.overlaps(window))
    }
}
