//! Picks the cheapest cuboid that has the dimensions a query uses.

use super::refusal::{Refusal, Stage};
use crate::cube::Edition;
use crate::cube::lattice::DimensionSet;
use crate::cube::model::Layout;
use crate::sql::statement::quote;

/// For each of the cube's layouts, the place of that cuboid, if it has one.
pub fn choose_cuboid(
    edition: &Edition,
    needed: DimensionSet,
) -> Result<Vec<Option<usize>>, Refusal> {
    let model = &edition.model;
    let cheapest = |layout: &Layout| {
        let cost = |&at: &usize| (edition.rows(layout, at), layout.cuboids[at].set.count());
        layout.covering(needed).min_by_key(cost)
    };
    let files: Vec<_> = model.layouts.iter().map(cheapest).collect();
    let is_covered = files.last().is_some_and(Option::is_some);
    is_covered.then_some(files).ok_or_else(|| {
        let (name, list) = (quote(model.name()), model.labels(needed.iter()));
        let cure = format!(
            "ALTER CUBE {name} ADD AGGREGATION GROUP (INCLUDES ({list}) MANDATORY ({list}))"
        );
        let reason = format!("no cuboid of cube {name} has all of {list}; to add one: {cure}");
        Refusal {
            dimensions: needed.iter().collect(),
            ..Refusal::new(Stage::Cuboid, reason)
        }
    })
}
