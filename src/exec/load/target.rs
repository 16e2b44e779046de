//! The table and columns that a statement fills.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::sql::sqlparser::ast;

use crate::catalog::{Column, Snapshot, Source, Table};
use crate::exec::context::undefined_relation;
use crate::exec::ddl::check_distinct;
use crate::sql::statement::relation_name;
use crate::storage::table_schema;
use crate::types::{ColumnParser, Error, Result, SqlState, Tz};

/// Some columns of a managed table, in the order that a statement gives their values.
pub struct Target {
    pub table: Arc<Table>,
    schema: SchemaRef,
    positions: Vec<usize>,
}

impl Target {
    pub fn whole(table: Arc<Table>) -> Self {
        Self {
            schema: table_schema(&table),
            positions: (0..table.columns.len()).collect(),
            table,
        }
    }

    /// The named columns of the named table. No columns means all.
    pub fn find(snapshot: &Snapshot, table: &ast::ObjectName, columns: &[String]) -> Result<Self> {
        let name = relation_name(table)?;
        let refuse = |kind| {
            SqlState::WRONG_OBJECT_TYPE.error(format!("cannot add rows to {kind} \"{name}\""))
        };
        let table = match snapshot.table(&name) {
            Some(table) if matches!(table.source, Source::Managed) => table,
            Some(_) => return Err(refuse("external table").hint("Add a file to its folder.")),
            None if snapshot.view(&name).is_some() => return Err(refuse("view")),
            None => return Err(undefined_relation(&name)),
        };
        check_distinct(columns.iter())?;
        let mut target = Self::whole(table.clone());
        if !columns.is_empty() {
            let positions = columns.iter().map(|column| target.place_of(column));
            target.positions = positions.collect::<Result<_>>()?;
        }
        Ok(target)
    }

    /// A column's place among the target's.
    pub fn place_of(&self, name: &str) -> Result<usize> {
        self.columns().position(|c| c.name == name).ok_or_else(|| {
            SqlState::UNDEFINED_COLUMN.error(format!(
                "column \"{name}\" of relation \"{}\" does not exist",
                self.table.name
            ))
        })
    }

    pub fn width(&self) -> usize {
        self.positions.len()
    }

    /// Keeps only the first `width` columns.
    pub fn truncate(&mut self, width: usize) {
        self.positions.truncate(width);
    }

    pub fn column(&self, place: usize) -> &Column {
        &self.table.columns[self.positions[place]]
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        (0..self.width()).map(|place| self.column(place))
    }

    /// An empty parser for each column.
    pub fn parsers(&self, zone: Tz) -> Vec<ColumnParser> {
        let parser = |column: &Column| ColumnParser::new(column.pg_type, zone);
        self.columns().map(parser).collect()
    }

    /// Whole rows of the table from the target's columns, with NULL in the others.
    pub fn complete(&self, given: &[ArrayRef]) -> Result<RecordBatch> {
        let rows = given.first().map_or(0, |array| array.len());
        let strict = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let mut arrays = Vec::with_capacity(self.table.columns.len());
        for (position, column) in self.table.columns.iter().enumerate() {
            let data_type = column.pg_type.arrow();
            let array = match self.positions.iter().position(|p| *p == position) {
                Some(place) => cast_with_options(&given[place], &data_type, &strict)?,
                None => new_null_array(&data_type, rows),
            };
            if column.not_null && array.null_count() > 0 {
                return Err(self.null_violation(column));
            }
            arrays.push(array);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), arrays)?)
    }

    pub fn null_violation(&self, column: &Column) -> Error {
        SqlState::NOT_NULL_VIOLATION.error(format!(
            "null value in column \"{}\" of relation \"{}\" violates not-null constraint",
            column.name, self.table.name
        ))
    }
}
