//! What a subquery takes from the queries around it, and whether DataFusion can join it to them.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, Subquery};
use itertools::Itertools;
use recursive::recursive;

use crate::sql::has_part;

/// The subquery that an expression is, or tests.
pub fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(test) => Some(&test.subquery),
        Expr::InSubquery(test) => Some(&test.subquery),
        Expr::SetComparison(test) => Some(&test.subquery),
        _ => None,
    }
}

pub fn has_subquery(expr: &Expr) -> bool {
    has_part(expr, |part| subquery_of(part).is_some())
}

/// Whether the columns that a join takes from `plan` have names of their own. DataFusion lifts
/// those that its conditions compare with outer ones, and drops their tables' names.
pub fn has_distinct_names(plan: &LogicalPlan) -> bool {
    let mut columns = plan.schema().columns();
    let _ = plan.apply(|node| {
        if let LogicalPlan::Filter(filter) = node {
            let conditions = split_conjunction(&filter.predicate).into_iter();
            columns.extend(
                conditions
                    .filter(|condition| condition.contains_outer())
                    .flat_map(Expr::column_refs)
                    .cloned(),
            );
        }
        Ok(TreeNodeRecursion::Continue)
    });
    columns
        .iter()
        .unique()
        .map(|column| &column.name)
        .all_unique()
}

/// Whether `reference` is an outer reference to a column of one of `inputs`.
pub fn refers_to(reference: &Expr, inputs: &[&LogicalPlan]) -> bool {
    matches!(reference, Expr::OuterReferenceColumn(_, column)
        if inputs.iter().any(|input| input.schema().has_column(column)))
}

/// The references that `plan`, or a subquery in it, makes to queries around `plan`. Each once.
pub fn outer_references(plan: &LogicalPlan) -> Result<Vec<Expr>> {
    let mut found = Vec::new();
    plan.apply(|node| {
        let mut note = |part: &Expr| {
            let own = matches!(part, Expr::OuterReferenceColumn(..)).then_some(part);
            let inner = subquery_of(part)
                .into_iter()
                .flat_map(|subquery| &subquery.outer_ref_columns);
            for reference in inner
                .filter(|inner| !refers_to(inner, &node.inputs()))
                .chain(own)
            {
                if !found.contains(reference) {
                    found.push(reference.clone());
                }
            }
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_expressions(|expr| expr.apply(&mut note))
    })?;
    Ok(found)
}

/// Whether a test of `plan`'s rows can be a semi-join.
pub fn joins_as_test(plan: &LogicalPlan) -> bool {
    only_filters_refer(plan, |_| true)
}

/// Whether `plan`'s rows can be grouped by the columns that it compares with outer ones.
pub fn groups_by_outer(plan: &LogicalPlan) -> bool {
    let is_column = |expr: &Expr| match expr {
        Expr::Cast(cast) => matches!(*cast.expr, Expr::Column(_)),
        other => matches!(other, Expr::Column(_)),
    };
    let is_key = move |own: &Expr, outer: &Expr| is_column(own) && !outer.any_column_refs();
    only_filters_refer(plan, move |condition| {
        matches!(condition, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
            if is_key(left, right) || is_key(right, left))
    })
}

/// Whether `plan` is aggregates of no groups, which can be computed for every outer row at once.
pub fn joins_as_value(plan: &LogicalPlan) -> bool {
    match plan {
        _ if plan.contains_outer_reference() => false,
        LogicalPlan::Projection(projection) => {
            !projection.expr.iter().any(has_subquery) && joins_as_value(&projection.input)
        }
        LogicalPlan::Aggregate(aggregate) => {
            aggregate.group_expr.is_empty() && groups_by_outer(&aggregate.input)
        }
        _ => false,
    }
}

/// Whether the outer references are all in conditions that can be lifted to the top, and `fit`.
#[recursive]
fn only_filters_refer(plan: &LogicalPlan, fit: impl Fn(&Expr) -> bool + Copy) -> bool {
    let is_apart = |plan| outer_references(plan).is_ok_and(|found| found.is_empty());
    let passes = |input| only_filters_refer(input, fit);
    match plan {
        LogicalPlan::Filter(filter) => {
            let can_lift = |condition: &Expr| {
                fit(condition) && !condition.is_volatile() && !has_subquery(condition)
            };
            let mut conditions = split_conjunction(&filter.predicate).into_iter();
            conditions.all(|condition| !condition.contains_outer() || can_lift(condition))
                && passes(&filter.input)
        }
        _ if plan.contains_outer_reference() => false,
        LogicalPlan::Projection(projection) => passes(&projection.input),

        LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
            passes(&join.left) && passes(&join.right)
        }
        _ => is_apart(plan),
    }
}
