//! Groups rows once by all the keys of a `ROLLUP` or `CUBE`, and makes its sets from those groups.
//!
//! ```sql
//! SELECT a, b, count(*) FROM t GROUP BY ROLLUP (a, b)   -- before: each row joins three groups
//! SELECT a, b, coalesce(sum(n), 0)                      -- after
//! FROM (SELECT a, b, count(*) AS n FROM t GROUP BY a, b) GROUP BY ROLLUP (a, b)
//! ```

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, Projection, ident};
use itertools::Itertools;

use super::join::estimated_rows;
use crate::sql::{merge_function, merged_value};
use crate::types::Result;

/// The rows that a group must be expected to have for one more pass to pay.
const LEAST_GROUP_ROWS: f64 = 3.0;

/// Rewrites a plan that has been optimized. This blocks.
pub fn group_before_sets(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| {
        Ok(match &node {
            LogicalPlan::Aggregate(aggregate) if let Some(plan) = rewrite(aggregate, state)? => {
                Transformed::yes(plan)
            }
            _ => Transformed::no(node),
        })
    });
    Ok(rewritten?.data)
}

fn rewrite(aggregate: &Aggregate, state: &SessionState) -> Result<Option<LogicalPlan>> {
    let [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] = &aggregate.group_expr[..] else {
        return Ok(None);
    };
    let keys = sets.iter().flatten().unique().collect_vec();
    let functions =
        aggregate
            .aggr_expr
            .iter()
            .map(|call| match call.clone().unalias_nested().data {
                Expr::AggregateFunction(call)
                    if !call.params.distinct && call.params.order_by.is_empty() =>
                {
                    Some((merge_function(&call.func)?, call.func.name() == "count"))
                }
                _ => None,
            });
    // Without a set of all the keys, their combinations could far outnumber the groups.
    let has_all = !keys.is_empty()
        && sets
            .iter()
            .any(|set| keys.iter().all(|key| set.contains(key)));
    let Some(functions) = functions.collect::<Option<Vec<_>>>().filter(|_| has_all) else {
        return Ok(None);
    };

    let (key, part) = (
        |at: usize| format!("key{at}"),
        |at: usize| format!("part{at}"),
    );
    let named = |expr: &Expr, name: String| expr.clone().unalias_nested().data.alias(name);
    let inner_keys = keys.iter().enumerate().map(|(at, own)| named(own, key(at)));
    let parts = aggregate
        .aggr_expr
        .iter()
        .enumerate()
        .map(|(at, own)| named(own, part(at)));
    let inner = Aggregate::try_new(
        aggregate.input.clone(),
        inner_keys.collect(),
        parts.collect(),
    )?;

    let inner = LogicalPlan::Aggregate(inner);
    let sizes = estimated_rows(&aggregate.input, state).zip(estimated_rows(&inner, state));
    if sizes.is_none_or(|(rows, groups)| rows < LEAST_GROUP_ROWS * groups) {
        return Ok(None);
    }

    let column = |own: &Expr| {
        keys.iter()
            .position(|other| *other == own)
            .map(|at| ident(key(at)))
    };
    let sets = sets
        .iter()
        .map(|set| set.iter().filter_map(column).collect());
    let merges = functions
        .iter()
        .enumerate()
        .map(|(at, (merge, _))| merge.call(vec![ident(part(at))]));
    let outer = Aggregate::try_new(
        Arc::new(inner),
        vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets.collect()))],
        merges.collect(),
    )?;

    let (first_call, mut columns) = (outer.schema.fields().len() - functions.len(), Vec::new());
    for (at, (qualifier, field)) in aggregate.schema.iter().enumerate() {
        let mut value = Expr::from(outer.schema.qualified_field(at));
        if let Some((_, is_count)) = at.checked_sub(first_call).map(|call| &functions[call]) {
            value = merged_value(value, field.data_type(), *is_count, &outer.schema)?;
        }
        columns.push(value.alias_qualified(qualifier.cloned(), field.name()));
    }
    let outer = Arc::new(LogicalPlan::Aggregate(outer));
    let named = Projection::try_new_with_schema(columns, outer, aggregate.schema.clone())?;
    Ok(Some(LogicalPlan::Projection(named)))
}
