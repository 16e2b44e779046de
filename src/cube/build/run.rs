//! Runs a build from the first fact row to the change that publishes it.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::Request;
use super::coder::Coder;
use super::facts::Facts;
use super::pass::Pass;
use super::star::Star;
use super::targets::Targets;
use crate::catalog::{Consumed, LookupUse, Part, Segment, Snapshot, Source, TimeRange};
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::{Edition, ValueIds};
use crate::cube::publication::{Replacement, counted};
use crate::cube::{Cubes, Progress, Publication};
use crate::storage::Staging;
use crate::types::Result;

/// Builds what `request` asks for and is missing or stale, if anything is. It reads only the rows
/// that no fresh segment holds.
pub fn build(
    cubes: &Cubes,
    edition: &Edition,
    snapshot: &Snapshot,
    mut request: Request,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let model = &edition.model;
    // New ids make every old bitmap meaningless, so all segments must go at once.
    let replaces_values = edition.has_lost_ids && !edition.built.has_sealed();
    if replaces_values {
        request.ranges.extend(edition.repairable());
    }
    let coverage = Coverage::whole(cubes, edition, snapshot, |segment| {
        request.keeps(model, segment)
    })?;
    let targets = Targets::new(edition, &coverage, &request);
    if targets.is_empty() {
        return Ok(None);
    }
    let known = if replaces_values {
        &[][..]
    } else {
        &edition.built.values
    };
    let ids = ValueIds::take(cubes, model, known)?;
    let star = Star::load(cubes, model, &coverage)?;
    let coder = Coder::new(cubes, model, &star, &targets, &ids)?;
    let facts = Facts::new(cubes, model, &coverage, &targets)?;
    let staging = cubes.store.stage();
    let parts = Pass::new(cubes, &coder, &facts, &staging, progress).run()?;

    let summary = summary(targets.periods().len(), facts.rows, &parts);
    let finisher = Finisher {
        cubes,
        snapshot,
        coverage: &coverage,
        coder: &coder,
        staging: &staging,
    };
    let mut add = finisher.segments(parts)?;
    add.extend(targets.remnants.iter().cloned());
    for segment in &mut add {
        segment.sealed = request.seals(segment.range);
        segment.settle(cubes, model, &coverage.facts)?;
        if segment.sealed {
            segment.lookups.clear();
        }
    }
    drop(coder);
    let replacement = Replacement {
        remove: targets.replaced,
        add,
        values: ids.write_new(cubes, model, &staging)?,
        replaces_values,
    };
    Ok(Some(replacement.publish(
        model.record.oid,
        Some(staging),
        summary,
    )))
}

fn summary(segments: usize, facts: u64, parts: &BTreeMap<u32, Vec<Part>>) -> String {
    let files = parts.values().flatten().flat_map(|part| &part.cuboids);
    let (rows, bytes) = files.fold((0, 0), |(rows, bytes), file| {
        (rows + file.rows, bytes + file.bytes)
    });
    format!(
        "built {} from {}: {rows} cuboid rows in {}",
        counted(segments, "segment"),
        counted(facts as usize, "fact row"),
        bytesize::ByteSize(bytes)
    )
}

/// Makes the records of a finished pass.
struct Finisher<'a> {
    cubes: &'a Cubes,
    snapshot: &'a Snapshot,
    coverage: &'a Coverage,
    coder: &'a Coder<'a>,
    staging: &'a Staging,
}

impl Finisher<'_> {
    fn segments(&self, mut parts: BTreeMap<u32, Vec<Part>>) -> Result<Vec<Segment>> {
        let targets = self.coder.targets;
        let mut sources = self.coder.sources.lock().iter().copied().into_group_map();
        let mut segments = Vec::new();
        for (period, range) in (0..).zip(targets.periods()) {
            let (used, old) = (
                sources.remove(&period),
                targets.growing.get(period as usize),
            );
            let lookups = old.map_or(&[][..], |old| &old.lookups);
            let lookups = match used {
                Some(_) => self.lookup_uses(period, lookups)?,
                None => lookups.to_vec(),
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
        let consumed = match self.coder.model.tables[0].source {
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

    /// `old` are those of the segment that the new rows are added to.
    fn lookup_uses(&self, period: u32, old: &[LookupUse]) -> Result<Vec<LookupUse>> {
        let uses = self.coverage.lookups.par_iter().map(|(join, files)| {
            let rows = &self.coder.star.joins[*join].rows;
            let keys = self.coder.references[*join].keys(rows, period as usize);
            rows.record_use(self.cubes, files, keys, old.get(*join), self.staging)
        });
        uses.collect()
    }
}
