//! `INSERT`.

use std::borrow::Cow;
use std::ops::ControlFlow;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, SetExpr, Visit};
use futures::TryStreamExt;
use tokio::task::coop::consume_budget;
use tokio::task::{block_in_place, yield_now};

use super::Target;
use super::plain_values::PlainValues;
use crate::catalog::Table;
use crate::exec::dispatch::Description;
use crate::exec::expression::{default_tree, is_default};
use crate::exec::modify::Inserter;
use crate::exec::{Context, Outcome, Session, query};
use crate::sql::Planned;
use crate::sql::statement::{RelationName, column_of, parse_query};
use crate::types::{PgType, Privilege, Result, SqlState, refuse_clauses, unsupported};

pub fn describe_insert(
    context: &Context,
    with: Option<&ast::With>,
    insert: &ast::Insert,
    declared: &[Option<PgType>],
) -> Result<Description> {
    let source = source(with, insert);
    let target = resolve(context, insert, source.as_deref(), declared)?;
    let types = match &source {
        None => declared
            .iter()
            .map(|known| known.unwrap_or(PgType::Text))
            .collect(),
        Some(source) => block_in_place(|| match PlainValues::of(source, &target, declared) {
            Some(values) => Ok(values.parameters),
            None => plan(context, source, &target, declared).map(|planned| planned.parameters),
        })?,
    };
    // The source calls `text` whatever it does not use.
    let known = types.iter().enumerate().map(|(at, &found)| {
        let declared = declared.get(at).copied().flatten();
        declared.or(Some(found).filter(|found| *found != PgType::Text))
    });
    let inserter = Inserter::plan(
        context,
        &target.table,
        with,
        insert,
        &known.collect::<Vec<_>>(),
    )?;
    Ok(inserter.describe(types))
}

/// `lots` are the further rows of a long one, as `VALUES` queries.
pub async fn insert(
    session: &mut Session,
    with: Option<&ast::With>,
    (insert, lots): (&ast::Insert, &[String]),
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    let name = table_name(insert)?;
    session
        .lock_table(&name, "INSERT", Table::has_enforced_key)
        .await?;
    let context = session.context();
    let has_policies = context
        .named(&name)
        .is_some_and(|table| context.snapshot.restricts(&context.actor, table.oid()));
    if with.is_some()
        || !lots.is_empty()
        || has_policies
        || reads(&insert.source)
        || reads(&insert.on)
        || reads(&insert.returning)
    {
        session.close_writer()?;
    }
    let (context, source) = (session.context(), source(with, insert));
    let target = resolve(&context, insert, source.as_deref(), declared)?;
    session.check_can_change(&target.table, "INSERT")?;
    let mut inserter = Inserter::plan(&context, &target.table, with, insert, declared)?;
    let later = lots
        .iter()
        .map(|lot| block_in_place(|| parse_query(lot)).map(|rows| Some(Cow::Owned(rows))));
    for source in std::iter::once(Ok(source)).chain(later) {
        let Some(source) = source? else {
            inserter
                .add(session, target.complete(&[])?, parameters)
                .await?;
            continue;
        };
        let plain = block_in_place(|| {
            PlainValues::of(&source, &target, declared)
                .map(|values| values.rows(&target, parameters, context.zone))
        });
        if let Some(batch) = plain {
            inserter.add(session, batch?, parameters).await?;
            consume_budget().await;
            continue;
        }
        let planned = block_in_place(|| plan(&context, &source, &target, declared))?;
        let mut rows = query::run(&context, planned, parameters)?;
        while let Some(batch) = rows.batches.try_next().await? {
            inserter
                .add(session, target.complete(batch.columns())?, parameters)
                .await?;
            // Batches that are always ready would otherwise leave no chance to cancel.
            yield_now().await;
        }
    }
    inserter.finish(session, parameters).await
}

/// Whether a clause names any table.
fn reads(clause: &impl Visit) -> bool {
    ast::visit_relations(clause, |_| ControlFlow::Break(())).is_break()
}

/// The query for the rows, under the `WITH` that came before `INSERT`.
fn source<'a>(with: Option<&ast::With>, insert: &'a ast::Insert) -> Option<Cow<'a, ast::Query>> {
    let mut source = Cow::Borrowed(insert.source.as_deref()?);
    if let Some(with) = with {
        let query = source.to_mut();
        if query.with.is_some() {
            *query.body = SetExpr::Query(Box::new(query.clone()));
            (query.order_by, query.limit_clause, query.fetch) = (None, None, None);
        }
        query.with = Some(with.clone());
    }
    Some(source)
}

fn table_name(insert: &ast::Insert) -> Result<RelationName> {
    match &insert.table {
        ast::TableObject::TableName(table) => RelationName::of(table),
        _ => Err(unsupported("INSERT into a function")),
    }
}

/// The columns that get values.
fn resolve(
    context: &Context,
    insert: &ast::Insert,
    source: Option<&ast::Query>,
    declared: &[Option<PgType>],
) -> Result<Target> {
    let is_foreign = insert.or.is_some()
        || insert.ignore
        || insert.overwrite
        || insert.replace_into
        || insert.partitioned.is_some()
        || insert.output.is_some()
        || !insert.after_columns.is_empty();
    refuse_clauses(&[(is_foreign, "this form of INSERT")])?;
    let columns: Vec<_> = insert.columns.iter().map(column_of).collect();
    let mut target = Target::find(context, &table_name(insert)?, &columns, Privilege::Insert)?;
    let Some(source) = source else {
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
