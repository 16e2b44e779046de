//! What the passes over the facts have found, and the records of segments that it makes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::coder::Coder;
use super::targets::Targets;
use crate::catalog::{Consumed, LookupUse, Part, Segment, Snapshot, Source, TimeRange};
use crate::cube::coverage::{Coverage, LookupDigests};
use crate::cube::{Cubes, Model};
use crate::storage::{FileList, Staging};
use crate::types::Result;

/// All by segment code.
#[derive(Default)]
pub struct Found {
    pub parts: BTreeMap<u32, Vec<Part>>,
    /// With the version of a file that gave it rows.
    sources: BTreeSet<(u32, u64)>,
    /// With a join: the sorted fingerprints of the keys that it referred to.
    keys: BTreeMap<(u32, usize), Vec<i64>>,
}

impl Found {
    pub fn add(&mut self, coder: &Coder, parts: BTreeMap<u32, Vec<Part>>) -> Result<()> {
        for (period, parts) in parts {
            self.parts.entry(period).or_default().extend(parts);
        }
        self.sources.append(&mut coder.sources.lock());
        for (join, references) in coder.references.iter().enumerate() {
            for (period, keys) in (0..).zip(references.keys(&coder.star.joins[join].rows)?) {
                let all = self.keys.entry((period, join)).or_default();
                *all = all.iter().copied().merge(keys).dedup().collect();
            }
        }
        Ok(())
    }
}

pub struct Finisher<'a> {
    pub cubes: &'a Cubes,
    pub model: &'a Model,
    pub snapshot: &'a Snapshot,
    pub coverage: &'a Coverage,
    pub staging: &'a Staging,
}

impl Finisher<'_> {
    pub fn segments(&self, targets: &Targets, found: Found) -> Result<Vec<Segment>> {
        let (mut parts, mut keys) = (found.parts, found.keys);
        let mut sources = found.sources.into_iter().into_group_map();
        let digests = self
            .coverage
            .lookups
            .par_iter()
            .filter(|_| !sources.is_empty());
        let digests = digests.map(|(join, files)| {
            let used = self.model.used_columns(join + 1);
            LookupDigests::of(self.cubes, self.model, *join, used, files)
        });
        let digests: Vec<_> = digests.collect::<Result<_>>()?;
        let mut segments = Vec::new();
        for (period, range) in (0..).zip(targets.periods()) {
            let (used, old) = (
                sources.remove(&period),
                targets.growing.get(period as usize),
            );
            let earlier: &[LookupUse] = old.map_or(&[], |old| &old.lookups);
            let record =
                |((join, files), digests): (&(usize, Arc<FileList>), &Arc<LookupDigests>)| {
                    let keys = keys.remove(&(period, *join)).unwrap_or_default();
                    digests.record_use(self.cubes, files, keys, earlier.get(*join), self.staging)
                };
            let lookups = match used {
                Some(_) => self
                    .coverage
                    .lookups
                    .iter()
                    .zip(&digests)
                    .map(record)
                    .try_collect()?,
                None => earlier.to_vec(),
            };
            let mut segment = Segment {
                gap: false,
                lookups,
                ..self.gap(range, used.unwrap_or_default())
            };
            if let Some(old) = old {
                segment.consumed = segment.consumed.union(&old.consumed);
                segment.parts.clone_from(&old.parts);
            }
            segment
                .parts
                .extend(parts.remove(&period).unwrap_or_default());
            segments.push(segment);
        }
        segments.extend(
            targets
                .gaps()
                .into_iter()
                .map(|range| self.gap(range, Vec::new())),
        );
        Ok(segments)
    }

    fn gap(&self, range: TimeRange, used: Vec<u64>) -> Segment {
        let consumed = match self.model.tables[0].source {
            Source::Managed => Consumed::Commit(self.snapshot.commit()),
            _ => Consumed::Files {
                seen: self
                    .coverage
                    .facts
                    .files
                    .iter()
                    .map(|file| file.version)
                    .sorted()
                    .collect(),
                used,
                givers: Vec::new(),
            },
        };
        Segment {
            range,
            gap: true,
            sealed: false,
            consumed,
            lookups: Vec::new(),
            parts: Vec::new(),
            built_at: chrono::Utc::now().timestamp_micros(),
        }
    }
}
