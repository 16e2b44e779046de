//! Keeps a rewrite from trying a user's conditions on rows that a policy or a view hides.
//!
//! A cuboid scan raises a filter's error only for a row that passes all its other filters. So where
//! every guard is such a filter, nothing more is needed. Otherwise the barrier is put back.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use super::assemble_joins::assemble;
use super::cover_expression::Cover;
use super::match_joins::Matched;
use super::place_conditions::Placed;
use super::refusal::{Refusal, Stage};
use crate::cube::algebra::{Block, Relation, relations_of};
use crate::sql::{Barrier, is_leakproof};

impl Cover<'_> {
    /// Places a query's conditions. If a barrier is needed, it also gives those that come after that.
    pub fn place_guarded(&self, matched: &Matched) -> Result<(Placed, Option<Vec<Expr>>), Refusal> {
        let conditions = matched.conditions.iter().filter(|c| !c.contains_outer());
        let block = &matched.block;
        let guards = conditions.clone().filter(|own| block.is_guard(own));
        if block.guards.is_none()
            || (matched.outside(self.model).next().is_none()
                && self.place(guards)?.after.is_empty())
        {
            return Ok((self.place(conditions)?, None));
        }
        let (early, late) = split(block, conditions)?;
        let late = late.iter().map(|own| self.expression(own));
        Ok((
            self.place(early.iter())?,
            Some(late.collect::<Result<_, _>>()?),
        ))
    }
}

/// As [`assemble`], for the raw rows of `block`.
pub fn assemble_guarded<'a>(
    block: &Block,
    first: LogicalPlan,
    relations: Vec<Relation>,
    conditions: impl Iterator<Item = &'a Expr>,
) -> Result<LogicalPlanBuilder, Refusal> {
    let (early, late) = split(block, conditions)?;
    let rows = assemble(first, relations, early)?;
    behind_barrier(rows, block.guards.is_some().then_some(late))
}

/// `rows` behind a barrier with the `late` conditions above it, if there is a list of those.
pub fn behind_barrier(
    rows: LogicalPlanBuilder,
    late: Option<Vec<Expr>>,
) -> Result<LogicalPlanBuilder, Refusal> {
    let Some(late) = late else {
        return Ok(rows);
    };
    let rows = LogicalPlanBuilder::from(Barrier::over(rows.build()?));
    Ok(match conjunction(late) {
        Some(late) => rows.filter(late)?,
        None => rows,
    })
}

/// The conditions that may come before the barrier, and those that must wait. A join cannot wait.
fn split<'a>(
    block: &Block,
    conditions: impl Iterator<Item = &'a Expr>,
) -> Result<(Vec<Expr>, Vec<Expr>), Refusal> {
    if block.guards.is_none() {
        return Ok((conditions.cloned().collect(), Vec::new()));
    }
    let schema = block.schema()?;
    let waits = |condition: &Expr| block.must_wait(condition, &schema);
    let (late, early): (Vec<_>, Vec<_>) = conditions.cloned().partition(waits);
    let mut outer = block
        .relations
        .iter()
        .flat_map(|own| own.left_on.iter().flatten());
    if outer.any(waits) || late.iter().any(|own| relations_of(own).len() > 1) {
        let reason = "a join on a computed value must wait for a row policy or a view's conditions";
        return Err(Refusal::new(Stage::Shape, reason));
    }
    let is_safe = |guard: &Expr| match guard {
        Expr::InSubquery(within) => is_leakproof(&within.expr, &schema),
        _ => is_leakproof(guard, &schema),
    };
    if block.has_rival_guards && !block.guards.iter().flatten().all(is_safe) {
        let reason = "a condition of one row policy or view must wait for those of another";
        return Err(Refusal::new(Stage::Shape, reason));
    }
    Ok((early, late))
}

/// Refuses `aggregates` that can fail, where they would come before the guards of `block`.
pub fn check_early(block: &Block, aggregates: &[Expr]) -> Result<(), Refusal> {
    if block.guards.is_none() {
        return Ok(());
    }
    let schema = block.schema()?;
    for aggregate in aggregates {
        let may_fail = |part: &Expr| match is_leakproof(part, &schema) {
            true => Ok(TreeNodeRecursion::Continue),
            false => Ok(TreeNodeRecursion::Stop),
        };
        if aggregate.apply_children(may_fail)? == TreeNodeRecursion::Stop {
            let reason = "a computed aggregate over an outer join must wait for a row policy or a view's conditions";
            return Err(Refusal::new(Stage::Shape, reason));
        }
    }
    Ok(())
}
