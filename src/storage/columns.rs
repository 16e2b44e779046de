//! Whether an external file's columns can be read as its table's.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::parquet::arrow::parquet_to_arrow_schema;

use super::DataFile;
use crate::catalog::Column;
use crate::types::{PgType, Result, SqlState};

impl DataFile {
    /// The columns as the file has them.
    pub fn schema(&self) -> Result<Schema> {
        let footer = self.footer()?;
        let file = footer.file_metadata();
        let schema = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata());
        Ok(schema?)
    }

    /// Refuses a file whose values would change if they were read as the types of `columns`.
    pub fn check_columns(&self, columns: &[Column]) -> Result<()> {
        if self.commit.is_some() {
            return Ok(());
        }
        let schema = self.schema()?;
        for Column {
            stored: name,
            pg_type,
            ..
        } in columns
        {
            let field = schema.field_with_name(name).ok();
            let Some(field) = field.filter(|field| *field.data_type() != DataType::Null) else {
                continue;
            };
            let (found, as_pg) = (field.data_type(), PgType::of_field(field));
            let types = [as_pg, PgType::from_arrow(found)];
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
