//! `INSERT`.

use std::ops::ControlFlow;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, SetExpr};
use tokio::task::block_in_place;

use super::plain_values::{PlainValues, is_default};
use super::writer::write_batch;
use super::{Target, write_rows};
use crate::exec::outcome::{not_supported, refuse_clauses};
use crate::exec::{Context, Outcome, Session, query};
use crate::sql::Planned;
use crate::sql::statement::identifier;
use crate::types::{PgType, Result, SqlState};

/// The types of an `INSERT`'s parameters.
pub fn insert_parameters(
    context: &Context,
    insert: &ast::Insert,
    declared: &[Option<PgType>],
) -> Result<Vec<PgType>> {
    let (target, source) = resolve(context, insert, declared)?;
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
    session.check_writable("INSERT")?;
    let (target, source) = resolve(&session.context(), insert, declared)?;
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

/// The columns that get values, and the query that gives them.
fn resolve<'a>(
    context: &Context,
    insert: &'a ast::Insert,
    declared: &[Option<PgType>],
) -> Result<(Target, &'a ast::Query)> {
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
    let (ast::TableObject::TableName(table), Some(source)) = (&insert.table, &insert.source) else {
        return Err(not_supported("INSERT without VALUES or a query"));
    };
    let name = |column: &ast::ObjectName| match column.0.as_slice() {
        [ast::ObjectNamePart::Identifier(name)] => identifier(name),
        _ => column.to_string(),
    };
    let columns: Vec<_> = insert.columns.iter().map(name).collect();
    let mut target = Target::find(&context.snapshot, table, &columns)?;
    if columns.is_empty()
        && let Some(width) = width(context, source, declared)
    {
        target.truncate(width);
    }
    if target.width() == 0 {
        return Err(SqlState::SYNTAX_ERROR.error("INSERT has no values"));
    }
    Ok((target, source))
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
        let cells = values.rows.iter_mut().flat_map(|row| &mut row.content);
        for cell in cells.filter(|cell| is_default(cell)) {
            *cell = ast::Expr::value(ast::Value::Null);
        }
    }
    let types: Vec<_> = target.columns().map(|column| column.pg_type).collect();
    context.planner().insert_query(source, declared, &types)
}
