//! Copies a condition on an aggregate's keys to below it, where a cuboid scan can seek by it.
//!
//! ```sql
//! SELECT * FROM (SELECT d, sum(m) FROM t GROUP BY d) WHERE d = 1                -- before
//! SELECT * FROM (SELECT d, sum(m) FROM t WHERE d = 1 GROUP BY d) WHERE d = 1    -- after
//! ```
//!
//! DataFusion's own rule does this too, but it also adds conditions to joins, which would no
//! longer look like the cube's.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};

use crate::cube::algebra::{conjuncts, substitute};
use crate::sql::{Barrier, has_subquery};

/// Applies the rule if `plan` is a filter.
pub fn push_filter(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Filter(mut filter) = plan else {
        return Ok(Transformed::no(plan));
    };
    let mut changed = false;
    for condition in conjuncts(filter.predicate.clone()) {
        if let Some(input) = push(&condition, &filter.input)? {
            (filter.input, changed) = (Arc::new(input), true);
        }
    }
    Ok(Transformed::new_transformed(
        LogicalPlan::Filter(filter),
        changed,
    ))
}

/// `plan` with `condition`, which is over its columns, applied below its aggregate.
fn push(condition: &Expr, plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    if condition.is_volatile() || condition.contains_outer() || has_subquery(condition) {
        return Ok(None);
    }
    let lowered = |columns: &[Expr]| substitute(condition, plan.schema(), columns);
    let input = match plan {
        LogicalPlan::Filter(filter) => push(condition, &filter.input)?,
        _ if let Some(hidden) = Barrier::behind(plan) => {
            match Barrier::lets_pass(condition, hidden) {
                true => push(condition, hidden)?,
                false => None,
            }
        }
        LogicalPlan::Projection(projection) => {
            push(&lowered(&projection.expr)?, &projection.input)?
        }
        LogicalPlan::SubqueryAlias(alias) => {
            let columns: Vec<Expr> = alias
                .input
                .schema()
                .columns()
                .into_iter()
                .map(Expr::from)
                .collect();
            push(&lowered(&columns)?, &alias.input)?
        }
        LogicalPlan::Aggregate(aggregate) => {
            let keys = &aggregate.group_expr;
            let is_key = |column| {
                plan.schema()
                    .index_of_column(column)
                    .is_ok_and(|at| at < keys.len())
            };
            let is_plain = |key: &Expr| {
                !matches!(key, Expr::GroupingSet(_)) && !key.is_volatile() && !has_subquery(key)
            };
            if keys.is_empty()
                || !keys.iter().all(is_plain)
                || !condition.column_refs().into_iter().all(is_key)
            {
                return Ok(None);
            }
            Some(LogicalPlan::Filter(Filter::try_new(
                lowered(keys)?.unalias_nested().data,
                aggregate.input.clone(),
            )?))
        }
        _ => None,
    };
    let replace = |input: LogicalPlan| {
        plan.clone()
            .map_children(|_| Ok(Transformed::yes(input.clone())))
    };
    Ok(input
        .map(replace)
        .transpose()?
        .map(|replaced| replaced.data))
}
