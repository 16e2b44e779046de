//! `ANALYZE`: counts each column's NULLs and distinct values, for `pg_stats`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Field, Schema};
use datasketches::hll::{HllSketch, HllType};
use itertools::Itertools;
use rayon::prelude::*;

use super::ddl::position_of;
use super::{Context, Session};
use crate::catalog::{Change, Column, Relation, Source, Statistics, Table};
use crate::cube::{Progress, aside};
use crate::limits::REWRITE_BATCH_ROWS;
use crate::ops::fingerprints;
use crate::sql::statement::Analysis;
use crate::storage::{FileList, TableReader};
use crate::types::{Privilege, Result, SqlState};

/// With 2^14 registers, an estimate is off by under 1%.
const LOG_REGISTERS: u8 = 14;

pub(super) async fn analyze(session: &mut Session, analysis: &Analysis) -> Result<()> {
    session.check_writable("ANALYZE")?;
    let context = session.context();
    for (table, columns) in chosen(session, &context, analysis)? {
        let is_revealed = context.reveals(table.oid);
        let (context, counted) = (context.clone(), table.clone());
        let found = aside(move |progress| {
            let files = context.files_of(&counted)?;
            let each = columns
                .par_iter()
                .map(|column| Ok((column.number, count(&counted, column, &files, progress)?)));
            each.collect::<Result<Vec<_>>>()
        });
        let (found, mut table) = (
            found.await?,
            Table::clone(session.context().table(table.oid)?),
        );
        if let Some((_, first)) = found.first().filter(|_| analysis.verbose && is_revealed) {
            session
                .notifier()
                .notice(format!("analyzed \"{}\": {} rows", table.name, first.rows));
        }
        table.statistics.extend(found);
        session.add_change(Change::CreateTable(table))?;
    }
    Ok(())
}

fn chosen(
    session: &Session,
    context: &Context,
    analysis: &Analysis,
) -> Result<Vec<(Arc<Table>, Vec<Column>)>> {
    if analysis.tables.is_empty() {
        let seen = context.schemas().map(|schema| schema.oid).collect_vec();
        let tables = context.snapshot.tables().filter(|table| {
            table.source != Source::Shipped
                && seen.contains(&table.schema)
                && context.allows(Privilege::Maintain, table.oid)
        });
        return Ok(tables
            .map(|table| (table.clone(), table.columns.clone()))
            .collect());
    }
    let mut chosen = Vec::new();
    for (name, names) in &analysis.tables {
        let Relation::Table(table) = context.require(name, Privilege::Maintain)? else {
            let message = format!("skipping \"{name}\", which is not a table");
            session
                .notifier()
                .warning(SqlState::WRONG_OBJECT_TYPE, message);
            continue;
        };
        if table.source == Source::Shipped {
            let message = format!("skipping \"{name}\", which is imported");
            (session.notifier()).warning(SqlState::WRONG_OBJECT_TYPE, message);
            continue;
        }
        let find = |column: &String| {
            let at = position_of(&table.columns, &table.name, column);
            at.map(|at| table.columns[at].clone())
        };
        chosen.push(match names.is_empty() {
            true => (table.clone(), table.columns.clone()),
            false => (table.clone(), names.iter().map(find).try_collect()?),
        });
    }
    Ok(chosen)
}

fn count(
    table: &Table,
    column: &Column,
    files: &FileList,
    progress: &dyn Progress,
) -> Result<Statistics> {
    let schema = Arc::new(Schema::new(vec![Field::new(
        &column.name,
        column.pg_type.arrow(),
        true,
    )]));
    let mut sketch = HllSketch::new(LOG_REGISTERS, HllType::Hll8).map_err(std::io::Error::other)?;
    let (mut rows, mut nulls, mut bytes) = (0, 0, 0);
    for file in &files.files {
        file.check_columns(&table.columns)?;
        for batch in TableReader::new(file, table, schema.clone(), None, REWRITE_BATCH_ROWS)? {
            progress.check()?;
            let values = batch?.column(0).clone();
            let prints = fingerprints(std::slice::from_ref(&values))?
                .into_iter()
                .enumerate();
            let known = prints.filter_map(|(row, print)| values.is_valid(row).then_some(print));
            known.dedup().for_each(|print| sketch.update(print));
            rows += values.len() as u64;
            nulls += values.null_count() as u64;
            bytes += size(&values)? as u64;
        }
    }
    Ok(Statistics {
        rows,
        nulls,
        distinct: (sketch.estimate().round() as u64).min(rows - nulls),
        bytes,
    })
}

/// The bytes of the values that are not NULL. As in PostgreSQL, text has one more for its length.
fn size(values: &ArrayRef) -> Result<usize> {
    Ok(
        match (
            values.as_string_view_opt(),
            values.data_type().primitive_width(),
        ) {
            (Some(text), _) => text.iter().flatten().map(|text| text.len() + 1).sum(),
            (_, Some(width)) => width * (values.len() - values.null_count()),
            _ => values
                .to_data()
                .get_slice_memory_size()?
                .max(values.len() - values.null_count()),
        },
    )
}
