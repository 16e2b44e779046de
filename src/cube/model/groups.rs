//! Checks a definition's aggregation groups, and turns them into its list of cuboids.

use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::{Model, invalid};
use crate::cube::lattice::{self, DimensionSet, Group};
use crate::limits::MAX_CUBOIDS;
use crate::sql::statement::AggregationGroup;
use crate::types::{Result, SqlState};

/// The cuboids of `model`. `find` gives the dimension that an entry of a group names.
pub fn cuboids(
    model: &Model,
    groups: &[AggregationGroup],
    find: impl Fn(&ast::Expr) -> Result<usize>,
) -> Result<Vec<Vec<u8>>> {
    let groups: Vec<Group> = groups
        .iter()
        .map(|group| bind(model, group, &find))
        .try_collect()?;
    let cuboids = lattice::cuboids(model.declared(), &groups, model.options.base_cuboid).map_err(|count| {
        SqlState::LIMIT_EXCEEDED
            .error(format!("cube \"{}\" has too many cuboids", model.name()))
            .detail(format!("Its aggregation groups yield at least {count} cuboids; the limit is {MAX_CUBOIDS}."))
            .hint("Declare hierarchies, joint or mandatory dimensions or MAX DIMENSIONS, or leave the groups out and let Orthant choose.")
    })?;
    let used = cuboids
        .iter()
        .fold(DimensionSet::default(), |all, &cuboid| all | cuboid);
    if let Some(unused) = (0..model.declared()).find(|&dimension| !used.contains(dimension)) {
        return Err(invalid(format!(
            "dimension {} is in no cuboid",
            model.labels([unused])
        ))
        .hint("Include it in an aggregation group, or keep the base cuboid."));
    }
    Ok(cuboids
        .iter()
        .map(|cuboid| cuboid.iter().map(|dimension| dimension as u8).collect())
        .collect())
}

fn bind(
    model: &Model,
    group: &AggregationGroup,
    find: impl Fn(&ast::Expr) -> Result<usize>,
) -> Result<Group> {
    let list = |entries: &Vec<ast::Expr>| entries.iter().map(&find).collect::<Result<Vec<_>>>();
    let includes: DimensionSet = list(&group.includes)?.into_iter().collect();
    let mandatory = list(&group.mandatory)?;
    let hierarchies: Vec<_> = group.hierarchies.iter().map(list).try_collect()?;
    let joints: Vec<_> = group.joints.iter().map(list).try_collect()?;

    let ruled = mandatory
        .iter()
        .chain(hierarchies.iter().chain(&joints).flatten())
        .copied();
    if let Some(outside) = ruled
        .clone()
        .find(|&dimension| !includes.contains(dimension))
    {
        return Err(invalid(format!(
            "dimension {} has a rule in a group that does not include it",
            model.labels([outside])
        ))
        .hint("Add it to the group's INCLUDES."));
    }
    if let Some(twice) = ruled.duplicates().next() {
        return Err(invalid(format!(
            "dimension {} is in two rules of one aggregation group",
            model.labels([twice])
        ))
        .hint("Name it once among MANDATORY, HIERARCHY and JOINT, or use two groups."));
    }
    Ok(Group {
        includes,
        mandatory: mandatory.into_iter().collect(),
        hierarchies,
        joints: joints.into_iter().map(DimensionSet::from_iter).collect(),
        max_dimensions: group.max_dimensions,
    })
}
