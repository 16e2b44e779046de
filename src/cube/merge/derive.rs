//! Brings segments up to a new choice of cuboids, from the cuboids that they have.

use itertools::Itertools;

use super::parts::PartMerger;
use crate::catalog::{Part, Segment};
use crate::cube::model::StoredCuboid;
use crate::cube::publication::Replacement;
use crate::cube::{Cubes, Edition, Progress, Publication};
use crate::types::Result;

/// Replaces each outdated segment that has all that the cube's cuboids need. The others stay.
pub fn derive(cubes: &Cubes, edition: &Edition, progress: &dyn Progress) -> Result<Publication> {
    let (model, staging) = (&edition.model, cubes.store.stage());
    let merger = PartMerger {
        cubes,
        model,
        staging: &staging,
        progress,
    };
    let new = model.current_layout();
    let sources = |part: &Part| {
        let old = &model.layouts[model.layout(part.layout)?];
        let smallest = |cuboid: &StoredCuboid| {
            let cost = |&at: &usize| (part.cuboids[at].rows, old.cuboids[at] != *cuboid);
            old.covering(cuboid.set).min_by_key(cost)
        };
        let all: Option<Vec<usize>> = new.cuboids.iter().map(smallest).collect();
        all.filter(|_| !old.states.contains(&false))
    };
    let mut replacement = Replacement::default();
    for (at, segment) in edition.built.segments.iter().enumerate() {
        let sources: Option<Vec<_>> = segment.parts.iter().map(sources).collect();
        let is_wanted = model.is_outdated(segment) && edition.damage_in(at).is_none();
        let Some(sources) = sources.filter(|_| is_wanted) else {
            continue;
        };
        let parts = segment.parts.iter().zip(sources);
        let parts: Vec<_> = parts
            .map(|(part, sources)| merger.roll_up(&[part], &sources, new))
            .try_collect()?;
        if let Some(parts) = parts.into_iter().collect() {
            replacement.remove.push(segment.range);
            replacement.add.push(Segment {
                parts,
                ..Segment::clone(segment)
            });
        }
    }
    Ok(match replacement.add.is_empty() {
        true => Publication::default(),
        false => replacement.publish(model.record.oid, Some(staging), String::new()),
    })
}
