//! Compares a cube's segments with its tables as they are now.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::{Extents, LookupRows};
use crate::catalog::{Consumed, LookupUse, Segment, Snapshot, TimeRange};
use crate::cube::cuboid::{Edition, load_keys};
use crate::cube::{Cubes, Model};
use crate::storage::{Cached, DataFile, FileList, Owner};
use crate::types::Result;

/// What a cube holds of one version of its tables.
pub struct Coverage {
    pub facts: Arc<FileList>,
    /// The joins that were checked, with their lookups' files.
    pub lookups: Vec<(usize, Arc<FileList>)>,
    /// For each segment, whether it is not stale.
    pub fresh: Vec<bool>,
    pub unheld: Vec<Unheld>,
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

struct Unchanged(bool);

impl Cached for Unchanged {
    fn bytes(&self) -> usize {
        0
    }
}

impl Coverage {
    /// The coverage for a read that involves these `joins`.
    pub fn of(
        cubes: &Cubes,
        edition: &Edition,
        snapshot: &Snapshot,
        joins: &[usize],
    ) -> Result<Self> {
        let (model, segments) = (&edition.model, &edition.built.segments);
        let list = |relation: usize| cubes.store.list(snapshot, &model.tables[relation]);
        let facts = list(0)?;
        let lookups: Vec<_> = joins
            .iter()
            .map(|&join| list(join + 1).map(|files| (join, files)))
            .try_collect()?;

        let versions: HashSet<u64> = facts.files.iter().map(|file| file.version).collect();
        let mut fresh = Vec::new();
        for segment in segments {
            let mut holds = match &segment.consumed {
                Consumed::Commit(last) => {
                    !snapshot.is_touched(model.record.oid, segment.range, *last)
                }
                Consumed::Files { used, .. } => {
                    used.iter().all(|version| versions.contains(version))
                }
            };
            for (join, files) in &lookups {
                if let Some(used) = segment.lookups.get(*join) {
                    holds = holds && is_unchanged(cubes, model, *join, used, files)?;
                }
            }
            fresh.push(holds);
        }

        let mut unheld = Vec::new();
        for file in &facts.files {
            let holders = segments
                .iter()
                .zip(&fresh)
                .filter(|(segment, fresh)| **fresh && consumed(segment, file));
            let ranges = TimeRange::ALL.subtract(holders.map(|(segment, _)| segment.range));
            if ranges.is_empty() {
                continue;
            }
            let extent =
                TimeRange::union(Extents::of(cubes, model, file)?.0.iter().flatten().copied());
            let occupied = TimeRange::union(
                ranges
                    .iter()
                    .cartesian_product(&extent)
                    .map(|(a, &b)| a.intersect(b)),
            );
            if !occupied.is_empty() {
                unheld.push(Unheld {
                    file: file.clone(),
                    ranges,
                    occupied,
                });
            }
        }
        Ok(Self {
            facts,
            lookups,
            fresh,
            unheld,
        })
    }

    /// The coverage with every join checked.
    pub fn whole(cubes: &Cubes, edition: &Edition, snapshot: &Snapshot) -> Result<Self> {
        Self::of(
            cubes,
            edition,
            snapshot,
            &(0..edition.model.joins.len()).collect_vec(),
        )
    }

    /// Whether the tables still have the files that this was worked out for.
    pub fn is_current(&self, cubes: &Cubes, model: &Model, snapshot: &Snapshot) -> Result<bool> {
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
        !self.unheld.iter().any(|unheld| unheld.reaches(window))
    }
}

fn consumed(segment: &Segment, file: &DataFile) -> bool {
    match &segment.consumed {
        Consumed::Commit(last) => file.commit.is_some_and(|commit| commit <= *last),
        Consumed::Files { seen, .. } => seen.binary_search(&file.version).is_ok(),
    }
}

/// Whether the lookup rows that a segment referred to, or found missing, are as they were.
fn is_unchanged(
    cubes: &Cubes,
    model: &Model,
    join: usize,
    used: &LookupUse,
    files: &FileList,
) -> Result<bool> {
    if used.version == files.version {
        return Ok(true);
    }
    let unchanged = cubes
        .cache
        .get(Owner::named(&used.keys.0), files.version, || {
            let lookup = Owner::named(&format!("{} {join}", model.record.oid.0));
            let rows = cubes.cache.get(lookup, files.version, || {
                LookupRows::read(cubes, model, join, files)
            })?;
            Ok(Unchanged(
                rows.digest(&load_keys(&cubes.store, &used.keys)?) == used.digest,
            ))
        })?;
    Ok(unchanged.0)
}
