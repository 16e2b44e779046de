//! The records of cubes whose cuboids Orthant has chosen.

use std::sync::Arc;

use itertools::Itertools;

use super::{Model, groups};
use crate::catalog::{Built, Chosen, Cube};
use crate::cube::lattice::DimensionSet;
use crate::sql::statement::quote;
use crate::types::{Result, SqlState};

impl Model {
    /// The cuboid of all dimensions, if the cube asks for it.
    pub fn base(&self) -> Option<DimensionSet> {
        self.options
            .base_cuboid
            .then(|| (0..self.declared()).collect())
    }

    /// Refuses to make a cube the only copy of rows while it lists a dimension that it does not store.
    pub fn check_stores_all(&self) -> Result<()> {
        let Some(unused) = groups::unused(self, &self.record.cuboids).next() else {
            return Ok(());
        };
        let (name, label) = (quote(self.name()), self.labels([unused]));
        Err(SqlState::NOT_IN_PREREQUISITE_STATE
            .error(format!("cube {name} has no cuboid with dimension {label}, which would be lost"))
            .hint(format!(
                "Run ALTER CUBE {name} SET (base_cuboid = true), add an aggregation group with the dimension, or drop it."
            )))
    }

    /// This cube's record with other cuboids.
    pub fn with_cuboids(&self, built: &Built, cuboids: Vec<Vec<u8>>, chosen: Chosen) -> Cube {
        let mut record = Cube::clone(&self.record);
        record.chosen = Some(chosen);
        if !cuboids.iter().sorted().eq(record.cuboids.iter().sorted()) {
            record.cuboids = cuboids;
            self.start_layout(built, &mut record);
        }
        record
    }
}

/// Gives an altered cube the cuboids that were chosen for the `old` one, and those `added` by a new group.
pub(super) fn keep_chosen(old: &Model, new: &mut Model, chosen: Chosen, added: Vec<Vec<u8>>) {
    let place = |model: &Model, other: &Model, at: usize| {
        let is_same =
            |dimension: &super::Dimension| dimension.canonical == other.dimensions[at].canonical;
        model.dimensions.iter().position(is_same)
    };
    let kept = old.record.cuboids.iter().filter_map(|order| {
        let moved = order
            .iter()
            .filter_map(|&at| Some(place(new, old, at.into())? as u8))
            .collect_vec();
        let is_former_base = Some(DimensionSet::of_order(order)) == old.base()
            && Some(DimensionSet::of_order(&moved)) != new.base();
        (!moved.is_empty() && !is_former_base).then_some(moved)
    });
    let all = kept
        .chain(added)
        .chain(new.base().map(DimensionSet::listed_order));
    let mut cuboids = all
        .unique_by(|order| DimensionSet::of_order(order))
        .collect_vec();
    let is_bare = cuboids.is_empty();
    let alone =
        groups::unused(new, &cuboids).filter(|&at| is_bare || place(old, new, at).is_none());
    cuboids.extend(alone.map(|at| vec![at as u8]));

    let terms = |model: &Model| {
        (
            model.declared(),
            model.options.base_cuboid,
            model.options.storage_budget,
        )
    };
    let chosen = match chosen {
        Chosen::ForRows(_) if terms(old) != terms(new) => Chosen::ForRows(0),
        same => same,
    };
    let record = Arc::make_mut(&mut new.record);
    (record.cuboids, record.chosen) = (cuboids, Some(chosen));
}
