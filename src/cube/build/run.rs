//! Runs a build from the first fact row to the change that publishes it.

use std::collections::BTreeMap;

use super::Request;
use super::coder::Coder;
use super::facts::Facts;
use super::found::{Finisher, Found};
use super::pass::Pass;
use super::slices::passes;
use super::star::Star;
use super::targets::Targets;
use crate::catalog::{Part, Snapshot};
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::{Edition, ValueIds};
use crate::cube::publication::{Replacement, counted};
use crate::cube::{Cubes, Progress, Publication};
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
    let (mut ids, staging) = (ValueIds::take(cubes, model, known)?, cubes.store.stage());
    let (passes, mut found, mut rows) = (
        passes(cubes, model, &coverage.lookups)?,
        Found::default(),
        0,
    );
    for (done, slices) in passes.iter().enumerate() {
        let star = Star::load(cubes, model, &coverage.lookups, slices)?;
        let coder = Coder::new(cubes, model, &star, &targets)?;
        let facts = Facts::new(cubes, model, &coverage, &targets)?;
        let share = |done: usize| done as f64 / passes.len() as f64;
        let pass = Pass::new(cubes, &coder, &facts, &mut ids, &staging, progress);
        found.add(&coder, pass.run(share(done)..share(done + 1))?)?;
        rows = facts.rows;
    }

    let summary = summary(targets.periods().len(), rows, &found.parts);
    let finisher = Finisher {
        cubes,
        model,
        snapshot,
        coverage: &coverage,
        staging: &staging,
    };
    let mut add = finisher.segments(&targets, found)?;
    add.extend(targets.remnants.iter().cloned());
    for segment in &mut add {
        segment.sealed = request.seals(segment.range);
        segment.settle(cubes, model, &coverage.facts)?;
        if segment.sealed {
            segment.lookups.clear();
        }
    }
    let replacement = Replacement {
        remove: targets.replaced,
        add,
        values: ids.finish(),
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
