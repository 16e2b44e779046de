//! Takes segments away, and forgets changes that no segment is older than.

use itertools::Itertools;

use crate::catalog::{Built, Change, Consumed, Oid, Segment, Snapshot, TimeRange};
use crate::cube::publication::{Replacement, counted};
use crate::cube::{Model, Publication};
use crate::types::{Result, SqlState};

/// `DROP SEGMENT`: the segments that lie within `range`.
pub fn drop_segments(
    model: &Model,
    built: &Built,
    range: TimeRange,
    force: bool,
) -> Result<Option<Publication>> {
    let reached = built.real().filter(|segment| segment.range.overlaps(range));
    let named = |segment: &Segment| -> Result<String> {
        Ok(format!(
            "segment {} of cube \"{}\"",
            model.range_text(segment.range)?,
            model.name()
        ))
    };
    for segment in reached.clone() {
        if !range.covers(segment.range) {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!("{} lies only partly in the range", named(segment)?))
                .hint("Give bounds of whole segments. The view orthant.segments lists them."));
        }
        if segment.sealed && !force {
            return Err(SqlState::DEPENDENT_OBJECTS
                .error(format!("{} is sealed", named(segment)?))
                .detail(
                    "Its raw rows have expired or were not shipped, so it cannot be built again.",
                )
                .hint("Add FORCE to drop it all the same."));
        }
    }
    Ok(without(
        model,
        reached.map(|segment| segment.range).collect(),
    ))
}

/// The segments that are older than the cube's retention at `now`. A sealed one stays.
pub fn retired(model: &Model, built: &Built, now: i64) -> Vec<TimeRange> {
    let Some(old) = model.retained_since(now).map(TimeRange::before) else {
        return Vec::new();
    };
    let ranges = built
        .real()
        .filter(|segment| !segment.sealed)
        .map(|segment| segment.range);
    ranges.filter(|&range| old.covers(range)).collect()
}

pub fn retire(model: &Model, built: &Built, now: i64) -> Option<Publication> {
    without(model, retired(model, built, now))
}

fn without(model: &Model, remove: Vec<TimeRange>) -> Option<Publication> {
    let summary = format!("dropped {}", counted(remove.len(), "segment"));
    (!remove.is_empty()).then(|| {
        Replacement {
            remove,
            ..Replacement::default()
        }
        .publish(model.record.oid, None, summary)
    })
}

/// Forgets the changes of rows that make no segment stale. No build may be under way.
pub fn settle(snapshot: &Snapshot, cube: Oid) -> Option<Publication> {
    let built = snapshot.built(cube);
    let idle = snapshot.touches(cube).filter(|(range, commits)| {
        !built.segments.iter().any(|segment| {
            let is_older =
                matches!(segment.consumed, Consumed::Commit(last) if commits.contains(&last));
            is_older && !segment.sealed && segment.range.overlaps(*range)
        })
    });
    let touches = idle
        .map(|(range, commits)| (range, commits.start))
        .collect_vec();
    (!touches.is_empty()).then(|| Publication {
        changes: vec![Change::Settle { cube, touches }],
        ..Publication::default()
    })
}
