//! Picks the cheapest cuboid that has the dimensions a query uses.

use super::refusal::{Refusal, Stage};
use crate::cube::Edition;
use crate::cube::lattice::DimensionSet;
use crate::sql::statement::quote;

pub fn choose_cuboid(
    edition: &Edition,
    dimensions: impl Iterator<Item = usize>,
) -> Result<usize, Refusal> {
    let model = &edition.model;
    let needed: DimensionSet = dimensions
        .filter(|&dimension| dimension < model.declared())
        .collect();
    let covering =
        (0..model.record.cuboids.len()).filter(|&cuboid| model.cuboid(cuboid).covers(needed));
    covering
        .min_by_key(|&cuboid| (edition.rows(cuboid), model.cuboid(cuboid).count()))
        .ok_or_else(|| {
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
