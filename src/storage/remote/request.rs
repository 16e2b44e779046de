//! What is wanted of another database's table, and the query that asks for it.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, ident};

use super::conditions::condition;
use super::connection::{RemoteColumn, relation};
use crate::catalog::{Column, DatabaseSource, Table};
use crate::storage::holds;
use crate::types::{PgType, Result, SqlState};

pub struct RemoteRequest {
    pub(super) schema: SchemaRef,
    pub(super) columns: Vec<Column>,
    /// On the stored names. Rows that fail them may come all the same.
    pub(super) filters: Vec<Expr>,
    pub(super) limit: Option<usize>,
}

impl RemoteRequest {
    /// For the columns in `schema`. With `filters`, a `limit` could leave too few rows, and is dropped.
    pub fn new(table: &Table, schema: SchemaRef, filters: &[Expr], limit: Option<usize>) -> Self {
        let stored = |expr: Expr| {
            Ok(
                match expr
                    .try_as_col()
                    .and_then(|column| table.column(&column.name))
                {
                    Some(column) => Transformed::yes(ident(&column.stored)),
                    None => Transformed::no(expr),
                },
            )
        };
        let renamed = filters
            .iter()
            .filter_map(|filter| filter.clone().transform(stored).ok());
        let columns = schema
            .fields()
            .iter()
            .filter_map(|field| table.column(field.name()));
        Self {
            columns: columns.cloned().collect(),
            filters: renamed.map(|filter| filter.data).collect(),
            limit: limit.filter(|_| filters.is_empty()),
            schema,
        }
    }
}

pub(super) fn matching<'a>(
    source: &DatabaseSource,
    found: &'a [RemoteColumn],
    column: &Column,
) -> Result<(&'a RemoteColumn, PgType)> {
    let remote = found.iter().find(|remote| remote.name == column.stored);
    let typed = remote.and_then(|remote| Some((remote, remote.pg_type?)));
    typed
        .filter(|(_, of)| holds(column.pg_type, *of))
        .ok_or_else(|| {
            SqlState::DATATYPE_MISMATCH
                .error(format!(
                    "{} of the other database has no column \"{}\" that {} can hold",
                    relation(source),
                    column.stored,
                    column.pg_type
                ))
                .hint("Drop the column, and add it again if the table has it with another type.")
        })
}

pub(super) fn query(
    source: &DatabaseSource,
    request: &RemoteRequest,
    found: &[RemoteColumn],
    list: &str,
) -> String {
    let mut sql = format!("SELECT {list} FROM {}", relation(source));
    let conditions = request
        .filters
        .iter()
        .filter_map(|filter| condition(filter, found, source.kind));
    for (at, condition) in conditions.enumerate() {
        sql += if at == 0 { " WHERE " } else { " AND " };
        sql += &condition;
    }
    match request.limit {
        Some(limit) => format!("{sql} LIMIT {limit}"),
        None => sql,
    }
}
