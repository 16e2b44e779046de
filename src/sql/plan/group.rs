//! `GROUP BY`, its grouping sets, and `HAVING`.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::count::count_all;
use datafusion::logical_expr::utils::{find_aggregate_exprs, find_window_exprs};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan};
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::expression::forbid;
use super::relation::{Names, Output, field};
use super::scope::{Scope, find};
use super::select::{SelectList, filter};
use crate::limits::MAX_GROUPING_SETS;
use crate::sql::statement::identifier;
use crate::types::{Error, Result, SqlState, unsupported};

type Sets = Vec<Vec<Expr>>;

impl Scope<'_> {
    /// The sets of keys that a `GROUP BY` clause stands for: none if there is no clause.
    pub fn grouping_sets(&self, clause: &ast::GroupByExpr, list: &SelectList) -> Result<Sets> {
        let items = match clause {
            ast::GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            other => return Err(unsupported(other)),
        };
        let mut sets = if items.is_empty() {
            vec![]
        } else {
            vec![vec![]]
        };
        for item in items {
            let choices = self.grouping_item(item, list)?;
            check_count(sets.len() * choices.len())?;
            let pairs = sets.iter().cartesian_product(&choices);
            sets = pairs
                .map(|(a, b)| a.iter().chain(b).unique().cloned().collect())
                .collect();
        }
        Ok(sets)
    }

    fn grouping_item(&self, item: &ast::Expr, list: &SelectList) -> Result<Sets> {
        let keys = |keys: &[ast::Expr]| {
            keys.iter()
                .map(|key| self.grouping_key(key, list))
                .collect()
        };
        let groups = |groups: &[Vec<ast::Expr>]| {
            groups
                .iter()
                .map(|group| keys(group))
                .collect::<Result<Sets>>()
        };
        Ok(match item {
            ast::Expr::GroupingSets(sets) => groups(sets)?,
            ast::Expr::Rollup(levels) => {
                check_count(levels.len() + 1)?;
                let levels = groups(levels)?;
                (0..=levels.len())
                    .rev()
                    .map(|depth| levels[..depth].concat())
                    .collect()
            }
            ast::Expr::Cube(axes) => {
                check_count(2usize.saturating_pow(axes.len() as u32))?;
                groups(axes)?
                    .into_iter()
                    .powerset()
                    .map(|axes| axes.concat())
                    .collect()
            }
            ast::Expr::Tuple(set) => vec![keys(set)?],
            key => vec![keys(std::slice::from_ref(key))?],
        })
    }

    /// Unlike in `ORDER BY`, a name means an input column before it means a result column.
    fn grouping_key(&self, key: &ast::Expr, list: &SelectList) -> Result<Expr> {
        let result_column = match key {
            ast::Expr::Identifier(name)
                if find(self.columns, None, &identifier(name))?.is_some() =>
            {
                None
            }
            _ => list.find(key, "GROUP BY")?,
        };
        let term = result_column.map_or_else(|| self.term(key), |(_, term)| Ok(term.clone()))?;
        forbid(&term.expr, "GROUP BY")?;
        Ok(term.or_text()?.expr)
    }
}

fn check_count(sets: usize) -> Result<()> {
    match sets > MAX_GROUPING_SETS {
        true => Err(SqlState::TOO_COMPLEX.error(format!(
            "too many grouping sets present (maximum {MAX_GROUPING_SETS})"
        ))),
        false => Ok(()),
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
    let mut names = Names::default();
    let named_keys = keys.iter().map(|key| names.distinguish(key)).collect_vec();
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
    let plan = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), group, named_calls)?);

    // Grouping sets put a column of their own between the keys and the aggregates.
    let first_call = plan.schema().fields().len() - calls.len();
    let computed = keys
        .into_iter()
        .zip(0..)
        .chain(calls.into_iter().zip(first_call..));
    let computed = computed
        .map(|(expr, index)| (expr, field(&plan, index)))
        .collect_vec();
    let grouped = |expr: Expr| {
        replace(expr, &computed, |expr| match expr {
            Expr::Column(column) => Err(ungrouped(&column.flat_name())),
            _ => Ok(()),
        })
    };
    for column in columns
        .iter_mut()
        .filter(|column| column.term.pg_type.is_some())
    {
        column.term.expr = grouped(std::mem::take(&mut column.term.expr))?;
    }
    match having {
        Some(having) if !find_window_exprs([&having]).is_empty() => {
            Err(SqlState::WINDOWING_ERROR.error("window functions are not allowed in HAVING"))
        }
        Some(having) => filter(plan, grouped(having)?),
        None => Ok(plan),
    }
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
