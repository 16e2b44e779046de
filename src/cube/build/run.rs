//! Runs a build from the first fact row to the change that publishes it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Request;
use super::facts::wanted_groups;
use super::gather::{Gathered, Gatherer};
use super::spread::spread;
use super::targets::Targets;
use crate::catalog::{Consumed, Segment, Snapshot, Source, TimeRange};
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::{Edition, ValueIds};
use crate::cube::publication::{Replacement, counted};
use crate::cube::{Cubes, Progress, Publication};
use crate::types::{Error, Result, SqlState};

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
    let (groups, staging) = (
        wanted_groups(cubes, model, &coverage, &targets)?,
        cubes.store.stage(),
    );
    let gatherer = Gatherer {
        cubes,
        model,
        lookups: &coverage.lookups,
        targets: &targets,
        staging: &staging,
        progress,
    };
    // The next try builds around a damaged list only if this process knows of it.
    let find_damage = |error: &Error| {
        let keys = targets
            .growing
            .iter()
            .flat_map(|old| &old.lookups)
            .map(|used| &used.keys);
        let lists = known.iter().map(|list| &list.file).chain(keys);
        if error.state == SqlState::DATA_CORRUPTED {
            lists.for_each(|list| drop(cubes.store.verify(list)));
        }
    };
    let (gathered, values, tasks) =
        match spread(&gatherer, &groups, known).inspect_err(find_damage)? {
            Some(done) => (
                done.gathered,
                done.values,
                format!(" by {} on workers", counted(done.tasks, "task")),
            ),
            None => {
                let mut ids = ValueIds::take(cubes, model, known)?;
                let gathered = gatherer.gather(&groups, &mut ids)?;
                (gathered.into_iter().collect(), ids.finish(), String::new())
            }
        };

    let files = gathered
        .values()
        .flat_map(|period| &period.parts)
        .flat_map(|part| &part.cuboids);
    let summary = format!(
        "built {} from {}{tasks}: {} cuboid rows in {}",
        counted(targets.periods().len(), "segment"),
        counted(
            groups.iter().map(|group| group.rows as usize).sum(),
            "fact row"
        ),
        files.clone().map(|file| file.rows).sum::<u64>(),
        bytesize::ByteSize(files.map(|file| file.bytes).sum())
    );
    let seen = coverage
        .facts
        .files
        .iter()
        .map(|file| file.version)
        .sorted()
        .collect_vec();
    let consumed = |used: Vec<u64>| match model.tables[0].source {
        Source::Managed => Consumed::Commit(snapshot.commit()),
        _ => Consumed::Files {
            seen: seen.clone(),
            used,
            givers: Vec::new(),
        },
    };
    let mut add = segments(&targets, gathered, consumed);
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
        values,
        replaces_values,
    };
    Ok(Some(replacement.publish(
        model.record.oid,
        Some(staging),
        summary,
    )))
}

/// The record of each period and gap. `consumed` is given the versions of the files that gave it rows.
fn segments(
    targets: &Targets,
    mut gathered: BTreeMap<TimeRange, Gathered>,
    consumed: impl Fn(Vec<u64>) -> Consumed,
) -> Vec<Segment> {
    let gap = |range: TimeRange, used: Vec<u64>| Segment {
        range,
        gap: true,
        sealed: false,
        consumed: consumed(used),
        lookups: Vec::new(),
        parts: Vec::new(),
        built_at: chrono::Utc::now().timestamp_micros(),
    };
    let periods = targets
        .periods()
        .into_iter()
        .enumerate()
        .map(|(code, range)| {
            let Gathered {
                parts,
                sources,
                lookups,
            } = gathered.remove(&range).unwrap_or_default();
            let mut segment = Segment {
                gap: false,
                lookups,
                parts,
                ..gap(range, sources)
            };
            if let Some(old) = targets.growing.get(code) {
                segment.consumed = segment.consumed.union(&old.consumed);
                segment.parts.splice(..0, old.parts.iter().cloned());
                if segment.lookups.is_empty() {
                    segment.lookups.clone_from(&old.lookups);
                }
            }
            segment
        });
    let gaps = targets
        .gaps()
        .into_iter()
        .map(|range| gap(range, Vec::new()));
    periods.chain(gaps).collect()
}
