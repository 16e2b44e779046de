//! A result's columns, with the `ORDER BY` and `DISTINCT` that refer to them.

use std::sync::Arc;

use datafusion::logical_expr::{LogicalPlan, Sort, SortExpr};
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::distinct::{distinct_on, distinct_rows};
use super::relation::{Output, Relation};
use super::scope::Scope;
use crate::sql::scalar::Term;
use crate::sql::{column_name, statement::identifier};
use crate::types::{Result, SqlState, refuse_clauses};

/// An `ORDER BY` item, applied to `value`.
pub fn sort_key(value: Term, key: &ast::OrderByExpr) -> Result<SortExpr> {
    let ascending = key.options.asc.unwrap_or(true);
    let nulls_first = key.options.nulls_first.unwrap_or(!ascending);
    // Arrow would move the NULL elements too, which in PostgreSQL are always the greatest.
    let moves_elements = nulls_first == ascending && value.is(|of| of.element().is_some());
    refuse_clauses(&[
        (key.with_fill.is_some(), "WITH FILL"),
        (
            moves_elements,
            "ASC NULLS FIRST or DESC NULLS LAST on an array",
        ),
    ])?;
    Ok(value.order_key().expr.sort(ascending, nulls_first))
}

/// An `ORDER BY` list. -0 ties with 0, which can show only where a later key breaks the tie.
pub fn sort_order(keys: Vec<(Term, &ast::OrderByExpr)>) -> Result<Vec<SortExpr>> {
    let count = keys.len();
    let keys = keys.into_iter().zip(1..);
    keys.map(|((value, key), place)| match place < count {
        true => sort_key(value.one_zero()?, key),
        false => sort_key(value, key),
    })
    .collect()
}

/// The columns of a result, followed by those that are only there to be sorted on.
pub struct SelectList {
    pub columns: Vec<Output>,
    shown: usize,
}

impl SelectList {
    pub fn new(columns: Vec<Output>) -> Self {
        let shown = columns.len();
        Self { columns, shown }
    }

    /// The result column that `key` means, if it is a position or a result column's name.
    pub fn find(&self, key: &ast::Expr, clause: &str) -> Result<Option<(usize, &Term)>> {
        let shown = self.columns[..self.shown].iter().enumerate();
        let mut shown = shown.map(|(index, column)| (&column.name, (index, &column.term)));
        match key {
            ast::Expr::Nested(key) => self.find(key, clause),
            ast::Expr::Identifier(name) => {
                let name = identifier(name);
                let mut named = shown
                    .filter(|column| *column.0 == name)
                    .map(|column| column.1);
                let first = named.next();
                match first.is_some_and(|first| named.any(|other| other.1 != first.1)) {
                    true => Err(SqlState::AMBIGUOUS_COLUMN
                        .error(format!("{clause} \"{name}\" is ambiguous"))),
                    false => Ok(first),
                }
            }
            ast::Expr::Value(value) if !matches!(value.value, ast::Value::Placeholder(_)) => {
                let position: usize = value.to_string().parse().map_err(|_| {
                    SqlState::SYNTAX_ERROR.error(format!("non-integer constant in {clause}"))
                })?;
                let column = shown.nth(position.wrapping_sub(1)).ok_or_else(|| {
                    SqlState::INVALID_COLUMN_REFERENCE.error(format!(
                        "{clause} position {position} is not in select list"
                    ))
                })?;
                Ok(Some(column.1))
            }
            ast::Expr::UnaryOp {
                op: ast::UnaryOperator::Minus,
                expr,
            } if matches!(&**expr, ast::Expr::Value(value) if matches!(value.value, ast::Value::Number(..))) => {
                Err(SqlState::INVALID_COLUMN_REFERENCE
                    .error(format!("{clause} position {key} is not in select list")))
            }
            _ => Ok(None),
        }
    }

    /// The column that holds `key`, which is added if there is none.
    pub fn index(&mut self, scope: &Scope, key: &ast::Expr, clause: &str) -> Result<usize> {
        if let Some((index, _)) = self.find(key, clause)? {
            return Ok(index);
        }
        let term = scope.term(key)?;
        let found = self.columns.iter().position(|column| column.term == term);
        Ok(found.unwrap_or_else(|| {
            let name = column_name(key);
            self.columns.push(Output { name, term });
            self.columns.len() - 1
        }))
    }

    pub fn sort_keys<'k>(
        &mut self,
        scope: &Scope,
        keys: &'k [ast::OrderByExpr],
    ) -> Result<Vec<(usize, &'k ast::OrderByExpr)>> {
        keys.iter()
            .map(|key| Ok((self.index(scope, &key.expr, "ORDER BY")?, key)))
            .collect()
    }

    /// Projects, removes duplicates and sorts. `distinct` lists the columns of `ON`, if any.
    pub fn finish(
        self,
        input: LogicalPlan,
        keys: &[(usize, &ast::OrderByExpr)],
        distinct: Option<Vec<usize>>,
    ) -> Result<Relation> {
        let hides = self.columns.len() > self.shown;
        let mut rows = Relation::project(input, self.columns)?;
        if distinct.as_ref().is_some_and(Vec::is_empty) {
            if hides {
                return Err(SqlState::INVALID_COLUMN_REFERENCE.error(
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list",
                ));
            }
            rows = distinct_rows(rows)?;
        }
        let keys = keys.iter().unique_by(|key| key.0).collect_vec();
        let order = sort_order(keys.iter().map(|key| (rows.value(key.0), key.1)).collect())?;
        if let Some(on) = distinct.filter(|on| !on.is_empty()) {
            let sorted = keys.iter().map(|key| key.0).zip(order.clone());
            rows.plan = distinct_on(&rows, &on, sorted.collect())?;
        }
        let Relation {
            mut plan,
            mut columns,
        } = rows;
        if !order.is_empty() {
            plan = LogicalPlan::Sort(Sort {
                expr: order,
                input: Arc::new(plan),
                fetch: None,
            });
        }
        columns.truncate(self.shown);
        match hides {
            true => Relation::project(plan, columns),
            false => Ok(Relation { plan, columns }),
        }
    }
}
