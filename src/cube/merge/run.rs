//! Merges what has been chosen, and makes the change that publishes it.

use itertools::Itertools;

use super::choose::{Merging, has_crowded_values};
use super::neighbours::{Neighbours, Run};
use super::parts::PartMerger;
use crate::catalog::{Consumed, LookupUse, Segment, Snapshot};
use crate::cube::coverage::LookupDigests;
use crate::cube::cuboid::join_value_lists;
use crate::cube::publication::{Replacement, counted};
use crate::cube::{Coverage, Cubes, Edition, Progress, Publication};
use crate::types::Result;

/// The new files are staged, so a crash before the commit leaves the old segments and some garbage.
pub fn merge(
    cubes: &Cubes,
    edition: &Edition,
    snapshot: &Snapshot,
    merging: Merging,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let (model, staging) = (&edition.model, cubes.store.stage());
    let coverage = match Coverage::whole(cubes, edition, snapshot, |_| true) {
        Err(_) if model.options.is_as_built => None,
        other => Some(other?),
    };
    let neighbours = Neighbours {
        edition,
        coverage: coverage.as_ref(),
    };
    let merger = PartMerger {
        cubes,
        model,
        staging: &staging,
        progress,
    };
    let groups = merging.groups(edition);
    let runs = groups
        .iter()
        .flat_map(|group| neighbours.runs(group))
        .collect_vec();
    if matches!(merging, Merging::Within(_)) && runs.len() > groups.len() {
        progress.report(
            "some segments stay apart, since they are stale or rows between them are not built"
                .into(),
        );
    }

    let (mut replacement, mut merged) = (Replacement::default(), 0);
    for (done, run) in runs.iter().enumerate() {
        progress.advance(done as f64 / runs.len() as f64);
        let Some(segment) = merged_segment(&merger, merging, coverage.as_ref(), run)? else {
            continue;
        };
        let covered = edition.built.segments.iter().map(|segment| segment.range);
        replacement
            .remove
            .extend(covered.filter(|&range| run.range.covers(range)));
        merged += run.members.len();
        replacement.add.push(segment);
    }
    if has_crowded_values(edition) {
        replacement.values = join_value_lists(cubes, model, &edition.built.values, &staging)?;
        replacement.replaces_values = true;
    } else if merged == 0 {
        return Ok(None);
    }
    let summary = match replacement.add.len() {
        0 => "merged the lists of distinct values".into(),
        count if count == merged => format!("merged the parts of {}", counted(count, "segment")),
        count => format!("merged {merged} segments into {count}"),
    };
    Ok(Some(replacement.publish(
        model.record.oid,
        Some(staging),
        summary,
    )))
}

/// The one segment that a run becomes, unless it is one already and keeps all its parts.
fn merged_segment(
    merger: &PartMerger,
    merging: Merging,
    coverage: Option<&Coverage>,
    run: &Run,
) -> Result<Option<Segment>> {
    let before = run.members.iter().flat_map(|segment| &segment.parts);
    let mut parts = Vec::new();
    for (kept, joined) in merging.divide(before.collect()) {
        parts.extend(kept.into_iter().cloned());
        parts.extend(merger.merge_fitting(&joined)?);
    }
    Ok(match run.members.as_slice() {
        [only] => (parts.len() != only.parts.len()).then(|| Segment {
            parts,
            ..Segment::clone(only)
        }),
        members => Some(Segment {
            range: run.range,
            gap: false,
            sealed: members[0].sealed,
            consumed: run.consumed.clone(),
            lookups: lookup_uses(merger, coverage, run)?,
            parts,
            built_at: members
                .iter()
                .fold(0, |last, segment| last.max(segment.built_at)),
        }),
    })
}

fn lookup_uses(
    merger: &PartMerger,
    coverage: Option<&Coverage>,
    run: &Run,
) -> Result<Vec<LookupUse>> {
    let uses = run.members.iter().map(|segment| segment.lookups.as_slice());
    let uses = uses.filter(|uses| !uses.is_empty());
    let is_needed = uses.clone().next().is_some() && !matches!(run.consumed, Consumed::Unknown);
    let lookups = coverage
        .filter(|_| is_needed)
        .map_or(&[][..], |coverage| &coverage.lookups);
    LookupDigests::join_uses(merger.cubes, merger.model, lookups, uses, merger.staging)
}
