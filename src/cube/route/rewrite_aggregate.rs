//! Rewrites one aggregate to read one cube.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;

use super::Router;
use super::assemble_joins::assemble;
use super::choose_cuboid::choose_cuboid;
use super::cover_expression::Cover;
use super::match_joins::Matched;
use super::merge_partials::{count_in_scan, merge, partial_rows, project, raw_partials};
use super::read_raw::uncounted_facts;
use super::refusal::{Refusal, Stage};
use super::report::why_incomplete;
use super::split_aggregate::Split;
use crate::cube::Edition;
use crate::cube::algebra::{
    Block, Relation, has_subquery, relations_of, renumber, without_lossless_casts,
};
use crate::cube::scan::{BoundScan, CuboidRead, Ragged, Reading, Scan, ScanSpec};

/// An aggregate with its input flattened.
pub struct Grouping {
    pub block: Block,
    pub groups: Vec<Expr>,
    pub aggregates: Vec<Expr>,
    pub schema: DFSchemaRef,
}

pub struct Rewrite {
    pub plan: LogicalPlan,
    pub bound: Arc<BoundScan>,
    /// The relations that are joined to the cuboid's rows.
    pub outside: usize,
}

/// A query's conditions, by where they are applied.
#[derive(Default)]
struct Placed {
    /// Each on one dimension, inside the scan.
    filters: Vec<(usize, Expr)>,
    ragged: Vec<Ragged>,
    /// On the scan's rows, once they are joined to the outside relations.
    after: Vec<Expr>,
}

impl Router<'_> {
    /// Rewrites with relation `fact` as the cube's fact table. A lookup whose column the cube lacks
    /// is joined to the cuboid's rows instead, which works if its key is a dimension.
    pub(super) fn rewrite(
        &self,
        grouping: &Grouping,
        fact: usize,
        edition: &Arc<Edition>,
    ) -> Result<Rewrite, Refusal> {
        let (mut left_out, mut first) = (BTreeSet::new(), None);
        loop {
            let matched = Matched::new(&grouping.block, fact, &edition.model, &left_out);
            let refusal = match matched
                .and_then(|matched| self.rewrite_matched(grouping, &matched, edition))
            {
                Ok(rewrite) => return Ok(rewrite),
                Err(refusal) if refusal.stage == Stage::Segment => return Err(refusal),
                Err(refusal) => refusal,
            };
            let before = left_out.len();
            left_out.extend(
                refusal
                    .relations
                    .iter()
                    .filter(|&&r| (1..edition.model.tables.len()).contains(&r)),
            );
            let first = first.get_or_insert(refusal);
            if left_out.len() == before {
                return Err(first.clone());
            }
        }
    }

    fn rewrite_matched(
        &self,
        grouping: &Grouping,
        matched: &Matched,
        edition: &Arc<Edition>,
    ) -> Result<Rewrite, Refusal> {
        let cover = Cover::new(edition, matched)?;
        let renumbered = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|e| renumber(e, &matched.numbers))
                .collect::<Result<Vec<_>, _>>()
        };
        let covered = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|expr| cover.expression(expr))
                .collect::<Result<Vec<_>, _>>()
        };

        let groups = renumbered(&grouping.groups)?;
        let has_sets = groups
            .iter()
            .any(|group| matches!(group, Expr::GroupingSet(_)));
        let keys = grouping_set_to_exprlist(&groups)?
            .into_iter()
            .cloned()
            .collect_vec();
        if keys.len() + usize::from(has_sets) + grouping.aggregates.len()
            != grouping.schema.fields().len()
        {
            return Err(Refusal::new(
                Stage::Shape,
                "the query groups by one value under two names",
            ));
        }
        let cube_keys = covered(&keys)?;
        let placed = self.place(&cover, &matched.conditions)?;
        let mut outside = Vec::new();
        for relation in matched.outside(cover.model) {
            outside.push(Relation {
                left_on: relation.left_on.as_deref().map(covered).transpose()?,
                ..relation.clone()
            });
        }
        let mut splits: Vec<Split> = renumbered(&grouping.aggregates)?
            .iter()
            .map(|a| cover.split(a))
            .try_collect()?;

        let used = |splits: &[Split]| {
            let joins = outside
                .iter()
                .filter_map(|relation| relation.left_on.as_ref())
                .flatten();
            Reading::all_in(
                cube_keys
                    .iter()
                    .chain(&placed.after)
                    .chain(joins)
                    .chain(splits.iter().map(|s| &s.partial)),
            )
        };
        let grouped = used(&splits)
            .into_iter()
            .filter_map(Reading::dimension)
            .collect_vec();
        let filtered = placed
            .filters
            .iter()
            .map(|(at, _)| *at)
            .chain(placed.ragged.iter().map(|r| r.dimension));
        let cuboid = choose_cuboid(edition, grouped.iter().copied().chain(filtered))?;

        let is_key = |&dimension: &usize| {
            let column = Expr::from(Reading::Dimension(dimension).column());
            cube_keys
                .iter()
                .any(|key| *without_lossless_casts(key, &cover.schema) == column)
        };
        let gives_groups = !has_sets
            && outside.is_empty()
            && (placed.after.is_empty() || !keys.is_empty())
            && grouped.iter().all(is_key)
            && splits.iter().all(|split| split.kind.is_some());
        let mut readings = used(&splits);
        readings.extend(
            splits
                .iter()
                .filter_map(Split::set_state)
                .map(Reading::Distinct),
        );
        let spec = ScanSpec {
            cuboid,
            readings,
            filters: placed.filters,
            conditions: matched.block.conditions.clone(),
            ragged: placed.ragged,
            joins: matched.joins.iter().map(|&(at, _)| at).collect(),
            is_total: gives_groups && keys.is_empty(),
        };
        let scan = Arc::new(Scan::compile(self.cubes, edition, spec)?);
        let bound = Arc::new(BoundScan::new(
            scan,
            self.snapshot,
            self.parameters.clone(),
        )?);
        // DataFusion cannot turn a correlated subquery into a join if it has a union inside.
        let is_correlated = matched.block.conditions.iter().any(Expr::contains_outer);
        if !bound.is_complete() && (is_correlated || bound.segments().next().is_none()) {
            return Err(Refusal::new(Stage::Segment, why_incomplete(&bound)?));
        }

        let joined = outside.len();
        let rows = assemble(
            CuboidRead::new(bound.clone())?.into_plan()?,
            outside,
            placed.after,
        )?;
        if gives_groups && bound.is_complete() {
            splits.iter_mut().try_for_each(count_in_scan)?;
            return Ok(Rewrite {
                plan: project(rows, cube_keys, &splits, &grouping.schema)?,
                bound,
                outside: joined,
            });
        }
        let mut rows = partial_rows(
            rows,
            cube_keys,
            splits.iter().map(|split| split.partial.clone()),
        )?;
        if !bound.is_complete() {
            let others = matched
                .block
                .relations
                .iter()
                .filter(|relation| relation.number != 0)
                .cloned()
                .collect();
            let raw = assemble(
                uncounted_facts(&bound)?,
                others,
                matched.block.conditions.clone(),
            )?;
            rows = rows.union(raw_partials(self.cubes, edition, raw, &keys, &splits)?.build()?)?;
        }
        Ok(Rewrite {
            plan: merge(rows, &groups, &keys, &splits, &grouping.schema)?,
            bound,
            outside: joined,
        })
    }

    fn place(&self, cover: &Cover, conditions: &[Expr]) -> Result<Placed, Refusal> {
        let mut placed = Placed::default();
        for condition in conditions {
            let covered = match cover.expression(condition) {
                Ok(covered) => covered,
                Err(_)
                    if Ragged::add(
                        &mut placed.ragged,
                        condition,
                        cover.model,
                        &self.cubes.state,
                    )? =>
                {
                    continue;
                }
                Err(refusal) => return Err(refusal),
            };
            let is_local = relations_of(&covered).is_empty()
                && !has_subquery(&covered)
                && !covered.contains_outer();
            match Reading::all_in([&covered]).into_iter().exactly_one() {
                Ok(Reading::Dimension(at)) if is_local => placed.filters.push((at, covered)),
                _ => placed.after.push(covered),
            }
        }
        Ok(placed)
    }
}
