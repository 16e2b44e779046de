//! Walks a plan, and tries each cube on each aggregate.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Distinct, JoinType, LogicalPlan};

use super::grouping::Grouping;
use super::pad_partials::Padded;
use super::propose_cube::propose_cube;
use super::push_filter::push_filter;
use super::read_cube::CubeRead;
use super::refusal::{Refusal, Stage};
use super::routed::{Refusals, Routed};
use super::shortlist::shortlist;
use crate::catalog::{Cube, Snapshot};
use crate::cube::algebra::{Relation, can_move};
use crate::cube::{Cubes, Edition};
use crate::ops::{Parameters, RawTable};
use crate::sql::statement::quote;
use crate::types::Result;

pub struct Router<'a> {
    pub(super) cubes: &'a Arc<Cubes>,
    pub(super) snapshot: &'a Snapshot,
    /// None if it is only to find what queries would read.
    pub(super) parameters: Option<Arc<Parameters>>,
}

/// Whether a rewrite answers as built. Then what it reads: the bytes of whole tables, whether raw
/// facts too, and cuboid rows.
type Cost = (bool, u64, bool, u64);

impl<'a> Router<'a> {
    pub fn new(cubes: &'a Arc<Cubes>, snapshot: &'a Snapshot, parameters: Arc<Parameters>) -> Self {
        Self {
            cubes,
            snapshot,
            parameters: Some(parameters),
        }
    }

    /// Rewrites an analyzed plan. Inner aggregates go first, so an outer one sees them as tables.
    pub fn route(&self, plan: LogicalPlan) -> Result<Routed> {
        let mut routed = Routed::unrouted(plan);
        if routed
            .raw_tables()?
            .iter()
            .all(|(_, table)| self.snapshot.cubes_on(table.oid).next().is_none())
        {
            return Ok(routed);
        }
        let plan = routed.plan.transform_down_with_subqueries(push_filter)?;
        let plan = plan.data.transform_up_with_subqueries(|node| {
            Ok(match self.aggregate(&node, &mut routed.refusals)? {
                Some(rewritten) => Transformed::yes(rewritten),
                None => Transformed::no(node),
            })
        })?;
        routed.plan = plan.data;
        Ok(routed)
    }

    fn aggregate(
        &self,
        node: &LogicalPlan,
        refusals: &mut Refusals,
    ) -> Result<Option<LogicalPlan>> {
        let Some(grouping) = Grouping::of(node)? else {
            return Ok(None);
        };
        let mut found = Vec::new();
        grouping.each_fact(|relation, padded, fact| {
            let Some(table) = fact.table.as_ref().filter(|_| fact.left_on.is_none()) else {
                return self.refuse_below(fact, refusals);
            };
            let mut cubes = self.snapshot.cubes_on(table.oid).collect();
            if padded.is_none() {
                cubes = shortlist(cubes, &grouping, fact.number);
            }
            for cube in cubes {
                match self.rewrite(&grouping, padded, fact, cube, node.schema()) {
                    Ok(rewrite) => found.push(rewrite),
                    Err(mut refusal) => {
                        if refusal.stage == Stage::Filter
                            && let Some(cure) = propose_cube(&grouping, relation, self.snapshot)
                        {
                            refusal.reason += &format!("; to make one of all rows: {cure}");
                        }
                        refusals.add(&fact.plan, cube, refusal);
                    }
                }
            }
            Ok(())
        })?;
        let cheapest = found.into_iter().min_by_key(|(cost, _)| *cost);
        Ok(cheapest.map(|(_, plan)| plan))
    }

    fn rewrite(
        &self,
        grouping: &Grouping,
        padded: Option<&Padded>,
        fact: &Relation,
        cube: &Arc<Cube>,
        wanted: &DFSchema,
    ) -> Result<(Cost, LogicalPlan), Refusal> {
        grouping.check_steady()?;
        if cube.disabled {
            let name = quote(&cube.name);
            let reason = format!("cube {name} is disabled; to use it: ALTER CUBE {name} ENABLE");
            return Err(Refusal::new(Stage::Shape, reason));
        }
        let attempt = |edition: &Arc<Edition>| self.attempt(grouping, padded, fact, edition);
        let edition = self.cubes.edition(self.snapshot, cube)?;
        let mut read = attempt(&edition);
        for narrower in edition.narrower() {
            // The segments that a read can use, which a narrower cube may have more of.
            let used = |read: &CubeRead| read.bound.segments().count();
            if read.as_ref().is_ok_and(|read| read.bound.is_complete()) {
                break;
            }
            if let Ok(other) = attempt(&narrower)
                && read
                    .as_ref()
                    .ok()
                    .is_none_or(|read| used(&other) > used(read))
            {
                read = Ok(other);
            }
        }
        let read = read?;
        Ok((self.cost(&read)?, read.finish(grouping, wanted)?))
    }

    pub(super) fn attempt(
        &self,
        grouping: &Grouping,
        padded: Option<&Padded>,
        fact: &Relation,
        edition: &Arc<Edition>,
    ) -> Result<CubeRead, Refusal> {
        match padded {
            Some(padded) => self.read_padded(grouping, padded, fact.number, edition),
            None => self.read(grouping, fact.number, edition),
        }
    }

    fn cost(&self, CubeRead { bound, outside, .. }: &CubeRead) -> Result<Cost> {
        let mut bytes = 0;
        for table in outside {
            let list = self.cubes.store.list(self.snapshot, table)?;
            bytes += list.files.iter().map(|file| file.bytes).sum::<u64>();
        }
        let is_as_built = bound.scan.edition.model.options.is_as_built;
        Ok((is_as_built, bytes, !bound.is_complete(), bound.scan.rows()))
    }

    /// Records what stands between an aggregate and the tables below one of its relations.
    fn refuse_below(&self, relation: &Relation, refusals: &mut Refusals) -> Result<()> {
        let obstacle = match &relation.plan {
            LogicalPlan::Limit(_) | LogicalPlan::Sort(_) => "a LIMIT",
            LogicalPlan::Extension(_) => "a view with a computed condition over a row policy",
            LogicalPlan::Window(_) => "a window function",
            LogicalPlan::Distinct(Distinct::On(_)) => "DISTINCT ON",
            LogicalPlan::Join(join) if join.join_type == JoinType::Full => "a full join",
            LogicalPlan::Union(_) => "a set operation",
            LogicalPlan::TableScan(_) => "an outer join within an outer join",
            plan if plan.expressions().iter().all(can_move) => "a set operation",
            _ => "a volatile function or a correlated subquery",
        };
        relation.plan.apply(|node| {
            if let LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(Distinct::All(_)) = node {
                return Ok(TreeNodeRecursion::Jump);
            }
            let table = RawTable::unbound(node);
            if let Some(cube) = table.and_then(|table| self.snapshot.cubes_on(table.oid).next()) {
                let reason =
                    format!("{obstacle} needs the table's rows rather than aggregates of them");
                refusals.add(node, cube, Refusal::new(Stage::Shape, reason));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(())
    }
}
