//! The table and columns that a statement fills.

use std::sync::Arc;

use crate::catalog::{Column, Relation, Source, Table};
use crate::exec::Context;
use crate::exec::ddl::{check_distinct, position_of};
use crate::exec::shipping::CHANGE_AT_ORIGIN;
use crate::ops::{Formula, Parameters};
use crate::sql::statement::RelationName;
use crate::storage::stored_schema;
use crate::types::{ColumnParser, Error, Privilege, Result, SqlState, Tz};
use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::SchemaRef;

/// Some columns of a managed table, in the order that a statement gives their values.
pub struct Target {
    pub table: Arc<Table>,
    schema: SchemaRef,
    positions: Vec<usize>,
    /// The defaults of the other columns, by position in the table.
    defaults: Vec<(usize, Formula)>,
    /// What `now()` and the like give in them.
    parameters: Arc<Parameters>,
}

impl Target {
    pub fn whole(table: Arc<Table>) -> Self {
        Self {
            schema: stored_schema(&table),
            positions: (0..table.columns.len()).collect(),
            defaults: Vec::new(),
            parameters: Arc::default(),
            table,
        }
    }

    /// The named columns of the named table. No columns means all.
    pub fn find(
        context: &Context,
        name: &RelationName,
        columns: &[String],
        command: Privilege,
    ) -> Result<Self> {
        let refuse = |kind| {
            SqlState::WRONG_OBJECT_TYPE
                .error(format!("cannot change the rows of {kind} \"{name}\""))
        };
        let table = match context.require(name, command)? {
            Relation::Table(table) if matches!(table.source, Source::Managed) => table,
            Relation::Table(table) if table.source == Source::Shipped => {
                return Err(refuse("imported table").hint(CHANGE_AT_ORIGIN));
            }
            Relation::Table(_) => {
                return Err(refuse("external table").hint("Change the files in its folder."));
            }
            Relation::View(_) => return Err(refuse("view")),
        };
        check_distinct(columns.iter())?;
        let mut target = Self::whole(table.clone());
        if !columns.is_empty() {
            let positions = columns.iter().map(|column| target.place_of(column));
            target.positions = positions.collect::<Result<_>>()?;
            target.compile_defaults(context)?;
        }
        Ok(target)
    }

    fn compile_defaults(&mut self, context: &Context) -> Result<()> {
        self.parameters = context.parameters(Vec::new());
        for (position, column) in self.table.columns.iter().enumerate() {
            if !self.positions.contains(&position)
                && let Some(default) = context.default_of(column)?
            {
                self.defaults.push((position, default));
            }
        }
        Ok(())
    }

    /// A column's place among the target's.
    pub fn place_of(&self, name: &str) -> Result<usize> {
        position_of(self.columns(), &self.table.name, name)
    }

    pub fn width(&self) -> usize {
        self.positions.len()
    }

    /// Keeps only the first `width` columns.
    pub fn truncate(&mut self, context: &Context, width: usize) -> Result<()> {
        self.positions.truncate(width);
        self.compile_defaults(context)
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

    /// Whole rows of the table from the target's columns, with defaults in the others.
    pub fn complete(&self, given: &[ArrayRef]) -> Result<RecordBatch> {
        // `DEFAULT VALUES` gives no column, and makes one row.
        let rows = given.first().map_or(1, |array| array.len());
        let strict = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let mut arrays = Vec::with_capacity(self.table.columns.len());
        for (position, column) in self.table.columns.iter().enumerate() {
            let data_type = column.pg_type.arrow();
            let array = match self.positions.iter().position(|p| *p == position) {
                Some(place) => cast_with_options(&given[place], &data_type, &strict)?,
                None => self.default(position, rows)?,
            };
            if column.not_null && array.null_count() > 0 {
                return Err(self.null_violation(column));
            }
            arrays.push(array);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), arrays)?)
    }

    /// The `given` values of one of the target's columns, with its default where they are `absent`.
    pub fn or_default(
        &self,
        context: &Context,
        place: usize,
        given: &ArrayRef,
        absent: &BooleanArray,
    ) -> Result<ArrayRef> {
        if absent.true_count() > 0
            && let Some(default) = context.default_of(self.column(place))?
        {
            let values =
                default.evaluate(given.len(), no_column, &context.parameters(Vec::new()))?;
            return Ok(zip(absent, &values, given)?);
        }
        Ok(given.clone())
    }

    fn default(&self, position: usize, rows: usize) -> Result<ArrayRef> {
        match self.defaults.iter().find(|(at, _)| *at == position) {
            Some((_, default)) => default.evaluate(rows, no_column, &self.parameters),
            None => Ok(new_null_array(
                self.schema.field(position).data_type(),
                rows,
            )),
        }
    }

    pub fn null_violation(&self, column: &Column) -> Error {
        SqlState::NOT_NULL_VIOLATION.error(format!(
            "null value in column \"{}\" of relation \"{}\" violates not-null constraint",
            column.name, self.table.name
        ))
    }
}

fn no_column(_: usize) -> Result<ArrayRef> {
    Err(SqlState::INTERNAL.error("a default reads a column"))
}
