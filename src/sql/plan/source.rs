//! Rows whose columns have the names by which a query knows them.

use datafusion::common::TableReference;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, cast};
use datafusion::sql::sqlparser::ast;

use super::relation::{Output, Relation, field};
use super::scope::Visible;
use crate::sql::scalar::Term;
use crate::sql::statement::identifier;
use crate::types::{Result, SqlState, refuse_clauses};

/// The rows that a `FROM` clause, or a part of one, yields.
pub struct Source {
    pub plan: LogicalPlan,
    pub columns: Vec<Visible>,
}

/// Makes a relation's columns visible under its alias, or else under `name`.
pub fn expose(
    mut relation: Relation,
    name: &str,
    alias: Option<&ast::TableAlias>,
) -> Result<Source> {
    let table = rename(&mut relation.columns, name, alias)?;
    let reference = TableReference::bare(table.as_str());
    let plan = LogicalPlanBuilder::from(relation.plan)
        .alias(reference)?
        .build()?;
    let columns = relation
        .columns
        .into_iter()
        .enumerate()
        .map(|(index, column)| {
            let (pg_type, expr) = (column.term.type_or_text(), field(&plan, index));
            let term = match *plan.schema().field(index).data_type() == pg_type.arrow() {
                true => Term::new(expr, pg_type),
                false => Term::new(cast(expr, pg_type.arrow()), pg_type),
            };
            Visible {
                table: Some(table.clone()),
                schema: None,
                name: column.name,
                term,
                merged: false,
            }
        });
    let columns = columns.collect();
    Ok(Source { plan, columns })
}

/// Gives the first columns the names that an alias lists. Returns the alias, or else `name`.
pub fn rename(
    columns: &mut [Output],
    name: &str,
    alias: Option<&ast::TableAlias>,
) -> Result<String> {
    let Some(alias) = alias else {
        return Ok(name.to_owned());
    };
    let typed = alias
        .columns
        .iter()
        .any(|column| column.data_type.is_some());
    refuse_clauses(&[
        (typed, "a column definition list"),
        (alias.at.is_some(), "AT in an alias"),
    ])?;
    if alias.columns.len() > columns.len() {
        return Err(SqlState::INVALID_COLUMN_REFERENCE.error(format!(
            "table \"{}\" has {} columns available but {} columns specified",
            identifier(&alias.name),
            columns.len(),
            alias.columns.len()
        )));
    }
    for (column, named) in columns.iter_mut().zip(&alias.columns) {
        column.name = identifier(&named.name);
    }
    Ok(identifier(&alias.name))
}
