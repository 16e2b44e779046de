//! `INSERT`.

use std::ops::ControlFlow;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, SetExpr};
use tokio::task::block_in_place;

use super::plain_values::PlainValues;
use super::writer::write_batch;
use super::{Target, write_rows};
use crate::exec::expression::{default_tree, is_default};
use crate::exec::{Context, Outcome, Session, query};
use crate::sql::Planned;
use crate::sql::statement::{RelationName, identifier};
use crate::types::{PgType, Result, SqlState, refuse_clauses, unsupported};

/// The types of an `INSERT`'s parameters.
pub fn insert_parameters(
    context: &Context,
    insert: &ast::Insert,
    declared: &[Option<PgType>],
) -> Result<Vec<PgType>> {
    let target = resolve(context, insert, declared)?;
    let Some(source) = &insert.source else {
        return Ok(Vec::new());
    };
    block_in_place(|| match PlainValues::of(source, &target, declared) {
        Some(values) => Ok(values.parameters),
        None => Ok(plan(context, source, &target, declared)?.parameters),
    })
}

pub async fn insert(
    session: &mut Session,
    insert: &ast::Insert,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    let target = resolve(&session.context(), insert, declared)?;
    session.check_can_change(&target.table, "INSERT")?;
    let Some(source) = insert.source.as_deref() else {
        write_batch(session, &target.table, &target.complete(&[])?)?;
        return Ok(Outcome::done("INSERT 0 1"));
    };
    let plain = block_in_place(|| {
        let values = PlainValues::of(source, &target, declared);
        values.map(|values| values.rows(&target, parameters, session.zone()))
    });
    let count = if let Some(batch) = plain.transpose()? {
        write_batch(session, &target.table, &batch)?;
        batch.num_rows()
    } else {
        if ast::visit_relations(source, |_| ControlFlow::Break(())).is_break() {
            session.close_writer()?;
        }
        let context = session.context();
        let planned = block_in_place(|| plan(&context, source, &target, declared))?;
        let rows = query::run(&context, planned, parameters)?;
        write_rows(session, &target, rows).await?
    };
    Ok(Outcome::Done(format!("INSERT 0 {count}")))
}

/// The columns that get values.
fn resolve(context: &Context, insert: &ast::Insert, declared: &[Option<PgType>]) -> Result<Target> {
    let is_foreign = insert.or.is_some()
        || insert.ignore
        || insert.overwrite
        || insert.replace_into
        || insert.partitioned.is_some()
        || insert.output.is_some()
        || !insert.after_columns.is_empty();
    refuse_clauses(&[
        (insert.on.is_some(), "ON CONFLICT"),
        (insert.returning.is_some(), "RETURNING"),
        (is_foreign, "this form of INSERT"),
    ])?;
    let ast::TableObject::TableName(table) = &insert.table else {
        return Err(unsupported("INSERT into a function"));
    };
    let name = |column: &ast::ObjectName| match column.0.as_slice() {
        [ast::ObjectNamePart::Identifier(name)] => identifier(name),
        _ => column.to_string(),
    };
    let columns: Vec<_> = insert.columns.iter().map(name).collect();
    let mut target = Target::find(context, &RelationName::of(table)?, &columns)?;
    let Some(source) = &insert.source else {
        return target.truncate(context, 0).map(|()| target);
    };
    if columns.is_empty()
        && let Some(width) = width(context, source, declared)
    {
        target.truncate(context, width)?;
    }
    if target.width() == 0 {
        return Err(SqlState::SYNTAX_ERROR.error("INSERT has no values"));
    }
    Ok(target)
}

/// How many columns the source has. If it does not plan alone, planning it for the table says why.
fn width(context: &Context, source: &ast::Query, declared: &[Option<PgType>]) -> Option<usize> {
    match &*source.body {
        SetExpr::Values(values) => Some(values.rows.first()?.content.len()),
        _ => Some(
            query::plan(context, source.clone(), declared)
                .ok()?
                .columns
                .len(),
        ),
    }
}

fn plan(
    context: &Context,
    source: &ast::Query,
    target: &Target,
    declared: &[Option<PgType>],
) -> Result<Planned> {
    let mut source = source.clone();
    if let SetExpr::Values(values) = &mut *source.body {
        let cells = values
            .rows
            .iter_mut()
            .flat_map(|row| row.content.iter_mut().zip(target.columns()));
        for (cell, column) in cells.filter(|(cell, _)| is_default(cell)) {
            *cell = default_tree(column)?;
        }
    }
    let types: Vec<_> = target.columns().map(|column| column.pg_type).collect();
    context.planner().insert_query(source, declared, &types)
}
