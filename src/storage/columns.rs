//! A table's columns in Arrow, and whether an external file's can be read as those.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::DataFile;
use super::footer::MAYBE_INSTANT;
use crate::catalog::{Column, Table};
use crate::types::{PgType, Result, SqlState};

/// The Arrow schema of a table's rows.
pub fn table_schema(table: &Table) -> SchemaRef {
    schema_with(table, |column| &column.name)
}

/// As [`table_schema`], with the names that the table's files use.
pub fn stored_schema(table: &Table) -> SchemaRef {
    schema_with(table, |column| &column.stored)
}

fn schema_with(table: &Table, name: impl Fn(&Column) -> &String) -> SchemaRef {
    let columns = table.columns.iter();
    let fields = columns.map(|column| column.pg_type.field(name(column), !column.not_null));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl DataFile {
    /// The columns as the file has them.
    pub fn schema(&self) -> Result<&SchemaRef> {
        Ok(&self.footer()?.schema)
    }

    /// What the file calls a column, or would if it had it.
    pub(super) fn name_for<'a>(&'a self, table: &'a Table, field: &'a Field) -> Result<&'a str> {
        let stored = table
            .column(field.name())
            .map_or(field.name(), |column| &column.stored);
        Ok(self
            .field_for(stored, &table.columns)?
            .map_or(stored, |field| field.name()))
    }

    /// Hive writes names in lower case and Spark does not, so one that no other column has will do.
    fn field_for(&self, stored: &str, all: &[Column]) -> Result<Option<&Field>> {
        let mut fields = self.schema()?.fields().iter().map(Arc::as_ref);
        let is_variant = |field: &&Field| {
            self.commit.is_none()
                && field.name().eq_ignore_ascii_case(stored)
                && all.iter().all(|column| column.stored != *field.name())
        };
        let exact = fields.clone().find(|field| field.name() == stored);
        Ok(exact
            .or_else(|| fields.find(is_variant))
            .filter(|_| self.constant(stored).is_none()))
    }

    /// Refuses a file whose values would change if they were read as the types of `columns`.
    pub fn check_columns(&self, columns: &[Column]) -> Result<()> {
        if self.commit.is_some() || self.remote_table().is_some() {
            return Ok(());
        }
        let is_numbered = self.schema()?.fields().find("_col0").is_some();
        let mut has_any = false;
        for Column {
            stored: name,
            pg_type,
            ..
        } in columns
        {
            let field = self.field_for(name, columns)?;
            has_any |= field.is_some();
            let Some(field) = field.filter(|field| *field.data_type() != DataType::Null) else {
                continue;
            };
            let (found, as_pg) = (field.data_type(), PgType::of_field(field));
            let instant = field
                .metadata()
                .get(MAYBE_INSTANT)
                .map(|_| PgType::Timestamptz);
            let types = [as_pg, PgType::from_arrow(found), instant];
            if !types
                .into_iter()
                .flatten()
                .any(|found| holds(*pg_type, found))
            {
                let found = as_pg.map_or_else(|| found.to_string(), |found| found.to_string());
                let path = &self.path;
                return Err(SqlState::DATATYPE_MISMATCH
                    .error(format!(
                        "column \"{name}\" of file {path:?} has type {found}"
                    ))
                    .detail(format!("The table has it as {pg_type}."))
                    .hint("Write the file with that type, or create the table again."));
            }
        }
        if !has_any && (is_numbered || columns.iter().any(|column| column.stored == "_col0")) {
            return Err(SqlState::UNDEFINED_COLUMN
                .error(format!("file {:?} has none of the table's columns", self.path))
                .detail("Files whose columns are named _col0, _col1 and so on cannot be mixed with others.")
                .hint("Attach each kind as a table of its own, once it has files."));
        }
        Ok(())
    }
}

/// Whether the type `wide` holds every value of `narrow`.
pub fn holds(wide: PgType, narrow: PgType) -> bool {
    use PgType::{
        AnyNumeric, Bpchar, Float4, Float8, Int2, Int4, Int8, Json, Numeric, Text, Varchar,
    };
    match (wide, narrow) {
        (Text | Varchar(None), Text | Varchar(_) | Bpchar(_) | Json)
        | (AnyNumeric, Int2 | Int4 | Int8 | Numeric(_, 0..)) => true,
        (Numeric(..), Int2) => holds(wide, Numeric(5, 0)),
        (Numeric(..), Int4) => holds(wide, Numeric(10, 0)),
        (Numeric(..), Int8) => holds(wide, Numeric(19, 0)),
        (Int4, Int2) | (Int8, Int2 | Int4) | (Float8, Int2 | Int4 | Float4) => true,
        (Numeric(precision, scale), Numeric(narrow_precision, narrow_scale)) => {
            let whole_digits = |precision, scale| i16::from(precision) - i16::from(scale);
            scale >= narrow_scale
                && whole_digits(precision, scale) >= whole_digits(narrow_precision, narrow_scale)
        }
        _ => wide == narrow,
    }
}
