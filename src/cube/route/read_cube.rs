//! Reads one aggregate's groups, or parts of them, from one cube.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use itertools::Itertools;

use super::Router;
use super::assemble_joins::assemble;
use super::choose_cuboid::choose_cuboid;
use super::cover_expression::Cover;
use super::grouping::{Grouping, lift_keys};
use super::keep_hidden::{assemble_guarded, behind_barrier};
use super::match_joins::Matched;
use super::merge_partials::{count_in_scan, key, merge, partial_rows, project, raw_partials};
use super::read_raw::uncounted_facts;
use super::refusal::{Refusal, Stage};
use super::report::why_unread;
use super::split_aggregate::Split;
use crate::catalog::Table;
use crate::cube::Edition;
use crate::cube::algebra::{Relation, relation_of, renumber, without_lossless_casts};
use crate::cube::scan::{BoundScan, CuboidRead, Reading, Scan, ScanSpec};
use crate::sql::has_subquery;
use crate::types::Result;

/// Rows that hold an aggregate's answer.
pub struct CubeRead {
    pub rows: LogicalPlanBuilder,
    pub splits: Vec<Split>,
    /// If the rows are the groups themselves, their keys. Otherwise they are partial rows.
    pub whole_keys: Option<Vec<Expr>>,
    pub bound: Arc<BoundScan>,
    /// The tables that are joined to the cuboid's rows.
    pub outside: Vec<Arc<Table>>,
}

impl CubeRead {
    /// The plan that stands in for the aggregate, whose columns are `wanted`.
    pub fn finish(mut self, grouping: &Grouping, wanted: &DFSchema) -> Result<LogicalPlan> {
        let Some(keys) = self.whole_keys else {
            return merge(self.rows, &grouping.groups, &self.splits, wanted);
        };
        self.splits.iter_mut().try_for_each(count_in_scan)?;
        project(self.rows, keys, &self.splits, wanted)
    }
}

impl Router<'_> {
    /// Reads with relation `fact` as the cube's fact table. A lookup whose column the cube lacks
    /// is joined to the cuboid's rows instead, which works if its key is a dimension.
    pub(super) fn read(
        &self,
        grouping: &Grouping,
        fact: usize,
        edition: &Arc<Edition>,
    ) -> Result<CubeRead, Refusal> {
        let (model, state) = (&edition.model, &self.cubes.state);
        let none = BTreeSet::new();
        let attempt = |left_out: &BTreeSet<usize>| {
            let matching = |left_out| Matched::new(&grouping.block, fact, model, left_out, state);
            if !left_out.is_empty() && (model.expired.is_some() || model.options.is_as_built) {
                let mut matched = matching(left_out)?;
                matched.keep_stored(&matching(&none)?, model);
                if let Ok(read) = self.read_matched(grouping, &matched, edition, None) {
                    return Ok(read);
                }
            }
            let matched = matching(left_out)?;
            let read = |avoided| self.read_matched(grouping, &matched, edition, avoided);
            let or_another = |refusal: Refusal| {
                let found = refusal
                    .dimensions
                    .iter()
                    .find_map(|&at| read(Some(at)).ok());
                found.ok_or(refusal)
            };
            // A segment that is not built again may have only a cuboid with a dimension that can stand in.
            let or_for_all = |first: CubeRead| {
                let mut avoided = first.bound.scan.lacking_in_final().into_iter();
                let serves_all = |other: &CubeRead| other.bound.scan.lacking_in_final().is_empty();
                avoided
                    .find_map(|at| read(Some(at)).ok().filter(serves_all))
                    .unwrap_or(first)
            };
            read(None)
                .map(or_for_all)
                .or_else(or_another)
                .map_err(|mut refusal| {
                    if left_out.is_empty()
                        && refusal.stage == Stage::Dimension
                        && let Some(other) = matched.other_join(model)
                    {
                        refusal.reason = format!("{other}, and {}", refusal.reason);
                    }
                    refusal
                })
        };
        let (mut left_out, mut best) = (BTreeSet::new(), None);
        loop {
            let refusal: Refusal = match attempt(&left_out) {
                Ok(read) => return Ok(read),
                Err(refusal) => refusal,
            };
            // If leaving a lookup out is what failed, the column that led to it is what to add.
            let joins = left_out.iter().map(|&lookup| &model.joins[lookup - 1]);
            let needs_lookup = refusal.stage < Stage::Dimension
                || (joins
                    .flat_map(|join| &join.conditions)
                    .flat_map(Expr::column_refs))
                .any(|column| refusal.columns.contains(column));
            let (before, lookups) = (left_out.len(), 1..model.tables.len());
            let lacking = refusal.columns.iter().filter_map(relation_of);
            left_out.extend(lacking.filter(|relation| lookups.contains(relation)));
            let refusal = best.filter(|_| needs_lookup).unwrap_or(refusal);
            if left_out.len() == before {
                return Err(refusal);
            }
            best = Some(refusal);
        }
    }

    fn read_matched(
        &self,
        grouping: &Grouping,
        matched: &Matched,
        edition: &Arc<Edition>,
        avoided: Option<usize>,
    ) -> Result<CubeRead, Refusal> {
        let cover = Cover::new(self.cubes, edition, matched, avoided)?;
        let renumbered = |exprs: &[Expr]| -> Result<Vec<_>, _> {
            exprs
                .iter()
                .map(|expr| renumber(expr, &matched.numbers))
                .collect()
        };
        let covered = |exprs: &[Expr]| -> Result<Vec<_>, _> {
            exprs.iter().map(|expr| cover.expression(expr)).collect()
        };

        let mut keys = renumbered(&grouping.keys)?;
        let correlation = lift_correlation(&matched.conditions, &mut keys)?;
        let cube_keys = covered(&keys)?;
        let (placed, late) = cover.place_guarded(matched)?;
        let mut outside = Vec::new();
        for relation in matched.outside(cover.model) {
            outside.push(Relation {
                left_on: relation.left_on.as_deref().map(covered).transpose()?,
                ..relation.clone()
            });
        }
        let aggregates = renumbered(&grouping.aggregates)?;
        let splits: Vec<Split> = aggregates.iter().map(|a| cover.split(a)).try_collect()?;

        let partials = splits
            .iter()
            .map(|split| split.partial.clone())
            .collect_vec();
        let joins = outside
            .iter()
            .flat_map(|relation| relation.left_on.iter().flatten());
        let used = cube_keys
            .iter()
            .chain(&placed.after)
            .chain(joins)
            .chain(late.iter().flatten());
        let used = used.chain(&partials).collect_vec();
        let copies = self.copies(grouping, matched, cover.model, &used)?;
        let mut readings = Reading::all_in(used);
        for relation in &mut outside {
            if let Some(copy) = copies.get(&relation.number) {
                relation.plan = copy.clone();
            }
        }
        let grouped = readings.iter().filter_map(|r| r.dimension()).collect_vec();
        let demand = placed.demand(&grouped, cover.model.declared());
        let Some(parameters) = self.parameters.clone() else {
            return Err(Refusal {
                demand: Some(Box::new(demand)),
                ..Refusal::new(Stage::Cuboid, "")
            });
        };
        let files = choose_cuboid(edition, demand.dimensions)?;

        let is_key = |&dimension: &usize| {
            let column = Expr::from(Reading::Dimension(dimension).column());
            (cube_keys.iter()).any(|key| *without_lossless_casts(key, &cover.schema) == column)
        };
        let gives_groups = grouping.is_plain()
            && correlation.is_none()
            && outside.is_empty()
            && ((placed.after.is_empty() && late.is_none()) || !keys.is_empty())
            && grouped.iter().all(is_key)
            && splits.iter().all(|split| split.kind.is_some());
        readings.extend(
            splits
                .iter()
                .filter_map(Split::set_state)
                .map(Reading::Distinct),
        );
        let spec = ScanSpec {
            files,
            readings,
            filters: placed.filters,
            conditions: matched.block.conditions.clone(),
            ragged: placed.ragged,
            joins: matched.used_joins(),
            is_total: gives_groups && keys.is_empty(),
        };
        let scan = Arc::new(Scan::compile(self.cubes, edition, spec)?);
        let bound = Arc::new(BoundScan::new(scan, self.snapshot, parameters)?);
        // A raw read of expired times is refused, even where a sealed gap says that they had no rows.
        let is_of_use = bound.segments().next().is_some() || bound.reaches_expired();
        if !bound.is_complete()
            && (!is_of_use || !bound.can_read_rest() || outside.iter().any(is_correlated))
        {
            return Err(Refusal {
                dimensions: bound.scan.lacking_in_final(),
                ..Refusal::new(Stage::Segment, why_unread(&bound)?)
            });
        }

        let tables = outside.iter().filter_map(|r| r.table.clone()).collect();
        let scan = CuboidRead::new(bound.clone())?.into_plan()?;
        let rows = assemble(scan, outside, placed.after)?;
        let (mut rows, mut whole_keys) = (behind_barrier(rows, late)?, None);
        if gives_groups && bound.is_complete() {
            whole_keys = Some(cube_keys);
        } else {
            rows = partial_rows(rows, cube_keys, partials)?;
        }
        if !bound.is_complete() {
            let raw = raw_partials(
                self.cubes,
                edition,
                raw_rows(matched, &bound)?,
                &keys,
                &splits,
            )?;
            rows = rows.union(raw.build()?)?;
        }
        if let Some(correlation) = correlation {
            rows = rows.filter(correlation)?;
        }
        Ok(CubeRead {
            rows,
            splits,
            whole_keys,
            bound,
            outside: tables,
        })
    }
}

/// The conditions that read an outer query, over further `keys`. They are applied to the partial
/// rows, because DataFusion cannot turn a subquery into a join if they are inside a union.
fn lift_correlation(conditions: &[Expr], keys: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let correlated = conditions.iter().filter(|c| c.contains_outer());
    let is_inner =
        |part: &Expr| part.any_column_refs() && !part.contains_outer() && !has_subquery(part);
    let lifted = conjunction(correlated.cloned())
        .map(|condition| lift_keys(&condition, keys, is_inner, |at| key(at).into()));
    Ok(lifted.transpose()?)
}

fn is_correlated(relation: &Relation) -> bool {
    relation.left_on.iter().flatten().any(Expr::contains_outer)
        || !relation.plan.all_out_ref_exprs().is_empty()
}

/// The query's rows, made of the facts that the scan does not count.
fn raw_rows(matched: &Matched, bound: &BoundScan) -> Result<LogicalPlanBuilder, Refusal> {
    let block = &matched.block;
    let others = block.relations.iter().filter(|other| other.number != 0);
    let conditions = block.conditions.iter().filter(|c| !c.contains_outer());
    assemble_guarded(
        block,
        uncounted_facts(bound)?,
        others.cloned().collect(),
        conditions,
    )
}
