//! Computing the groups of a query, and `HAVING`.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::count::count_all;
use datafusion::logical_expr::utils::{find_aggregate_exprs, find_window_exprs};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, Projection, when};
use itertools::Itertools;

use super::grouping_sets::Sets;
use super::relation::{Names, Output, field};
use super::select::filter;
use crate::sql::aggregate::extreme_of;
use crate::sql::has_subquery;
use crate::sql::scalar::Term;
use crate::types::{Error, Result, SqlState};

/// A key of `GROUP BY`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub value: Expr,
    /// What to group by in its place.
    identity: Expr,
    /// Where unlike values are equal, the least of them stands for their group.
    least: Option<Expr>,
}

impl Key {
    pub fn of(term: Term) -> Self {
        let (pg_type, value) = (term.type_or_text(), term.expr.clone());
        let identity = term.order_key().expr;
        let least = || extreme_of(pg_type, false).call(vec![value.clone()]);
        Self {
            least: (identity != value).then(least),
            value,
            identity,
        }
    }
}

/// Groups `input` if the query asks for that, and rewrites `columns` to read the groups.
pub fn aggregate(
    input: LogicalPlan,
    sets: Sets,
    having: Option<Expr>,
    columns: &mut [Output],
) -> Result<LogicalPlan> {
    let mut calls = find_aggregate_exprs(
        columns
            .iter()
            .map(|column| &column.term.expr)
            .chain(&having),
    );
    if calls.is_empty() && sets.is_empty() && having.is_none() {
        return Ok(input);
    }
    let keys = sets.iter().flatten().unique().cloned().collect_vec();
    if keys.is_empty() && calls.is_empty() {
        calls.push(count_all().unalias());
    }
    for least in keys.iter().filter_map(|key| key.least.as_ref()) {
        if !calls.contains(least) {
            calls.push(least.clone());
        }
    }
    let mut names = Names::default();
    let named_keys = keys
        .iter()
        .map(|key| names.distinguish(&key.identity))
        .collect_vec();
    let named_calls = calls.iter().map(|call| names.distinguish(call)).collect();
    let group = match sets.len() {
        0 | 1 => named_keys,
        _ => {
            let named = |key| {
                keys.iter()
                    .position(|other| other == key)
                    .map(|at| named_keys[at].clone())
            };
            let sets = sets
                .iter()
                .map(|set| set.iter().filter_map(named).collect());
            vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets.collect()))]
        }
    };
    let mut plan = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), group, named_calls)?);

    // Grouping sets put a column of their own between the keys and the aggregates.
    let first_call = plan.schema().fields().len() - calls.len();
    let mut computed = (calls.into_iter().zip(first_call..))
        .map(|(call, index)| (call, field(&plan, index)))
        .collect_vec();
    for (index, key) in keys.iter().enumerate() {
        let mut value = field(&plan, index);
        if let Some(least) = &key.least {
            let shown = replace(least.clone(), &computed, |_| Ok(()))?;
            value = when(value.is_not_null(), shown).end()?;
        }
        computed.push((key.value.clone(), value));
    }
    let exprs = columns.iter().map(|column| &column.term.expr);
    if exprs.chain(&having).any(has_subquery) {
        plan = with_key_columns(plan, &keys, &computed[computed.len() - keys.len()..])?;
    }
    let grouped = |expr: Expr| {
        replace(expr, &computed, |expr| match expr {
            Expr::Column(column) => Err(ungrouped(&column.flat_name())),
            _ => Ok(()),
        })
    };
    for column in columns {
        // A constant that is a key is NULL in the sets that leave it out.
        let value = column.term.clone().or_text()?;
        let is_left_out = sets
            .iter()
            .any(|set| set.iter().all(|key| key.value != value.expr));
        match computed.iter().find(|pair| pair.0 == value.expr) {
            Some((_, key)) if is_left_out => {
                column.term = value;
                column.term.expr = key.clone();
            }
            _ if column.term.pg_type.is_some() => column.term.expr = grouped(value.expr)?,
            _ => {}
        }
    }
    match having {
        Some(having) if !find_window_exprs([&having]).is_empty() => {
            Err(SqlState::WINDOWING_ERROR.error("window functions are not allowed in HAVING"))
        }
        Some(having) => filter(plan, grouped(having)?),
        None => Ok(plan),
    }
}

/// A subquery names a grouped column as it was. Adds those that were grouped by something else.
fn with_key_columns(
    groups: LogicalPlan,
    keys: &[Key],
    values: &[(Expr, Expr)],
) -> Result<LogicalPlan> {
    let lost = keys
        .iter()
        .zip(values)
        .filter(|(key, _)| key.least.is_some());
    let lost = lost.filter_map(|(key, (_, value))| {
        let column = key.value.try_as_col()?;
        Some(
            value
                .clone()
                .alias_qualified(column.relation.clone(), &column.name),
        )
    });
    let lost = lost.collect_vec();
    if lost.is_empty() {
        return Ok(groups);
    }
    let all = groups
        .schema()
        .columns()
        .into_iter()
        .map(Expr::from)
        .chain(lost);
    Ok(LogicalPlan::Projection(Projection::try_new(
        all.collect(),
        Arc::new(groups),
    )?))
}

/// Replaces the outermost parts of `expr` that are `computed`, and checks the parts that remain.
pub fn replace(
    expr: Expr,
    computed: &[(Expr, Expr)],
    check: impl Fn(&Expr) -> Result<()>,
) -> Result<Expr> {
    let replaced = expr.transform_down(|part| match computed.iter().find(|pair| pair.0 == part) {
        Some((_, column)) if part.as_literal().is_none() => Ok(Transformed::new(
            column.clone(),
            true,
            TreeNodeRecursion::Jump,
        )),
        _ => Ok(check(&part).map(|()| Transformed::no(part))?),
    });
    Ok(replaced?.data)
}

fn ungrouped(column: &str) -> Error {
    SqlState::GROUPING_ERROR.error(format!(
        "column \"{column}\" must appear in the GROUP BY clause or be used in an aggregate function"
    ))
}
