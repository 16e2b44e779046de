//! Checks a definition's aggregation groups, and turns them into its list of cuboids.

use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::binder::Binder;
use super::{Model, invalid};
use crate::cube::lattice::{self, DimensionSet, Group};
use crate::limits::MAX_CUBOIDS;
use crate::sql::statement::AggregationGroup;
use crate::types::{Result, SqlState};

/// The cuboids that `groups` ask for, and the base cuboid if `base`.
pub(super) fn listed(
    model: &Model,
    binder: &Binder,
    groups: &[AggregationGroup],
    base: bool,
) -> Result<Vec<Vec<u8>>> {
    let find = |entry: &ast::Expr| {
        binder.dimension(model, entry)?.ok_or_else(|| {
            invalid(format!(
                "{entry} is in an aggregation group but is not a dimension"
            ))
            .hint("Add it to DIMENSIONS.")
        })
    };
    let groups: Vec<Group> = groups
        .iter()
        .map(|group| bind(model, group, find))
        .try_collect()?;
    let cuboids = lattice::cuboids(model.declared(), &groups, base).map_err(|count| {
        SqlState::LIMIT_EXCEEDED
            .error(format!("cube \"{}\" has too many cuboids", model.name()))
            .detail(format!("Its aggregation groups yield at least {count} cuboids; the limit is {MAX_CUBOIDS}."))
            .hint("Declare hierarchies, joint or mandatory dimensions or MAX DIMENSIONS, or leave the groups out and let Orthant choose.")
    })?;
    Ok(cuboids
        .into_iter()
        .map(DimensionSet::listed_order)
        .collect())
}

/// The dimensions that none of `cuboids` has.
pub(super) fn unused(model: &Model, cuboids: &[Vec<u8>]) -> impl Iterator<Item = usize> + use<> {
    let used = DimensionSet::of_order(&cuboids.concat());
    (0..model.declared()).filter(move |&dimension| !used.contains(dimension))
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
