//! The least and greatest value of a column in each row group, by which reads skip some.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use super::footer::Layout;
use super::{DataFile, cast_exactly};
use crate::catalog::Table;
use crate::types::Result;

/// What a file's footer says of one column, for each row group.
#[derive(Clone, Debug)]
pub struct ColumnBounds {
    /// NULL where unknown.
    pub least: ArrayRef,
    pub greatest: ArrayRef,
    pub nulls: Arc<[Option<u64>]>,
}

/// The bounds of a table's column in `file`, or none if the file tells nothing of it.
pub fn column_bounds(
    file: &DataFile,
    table: &Table,
    field: &Field,
) -> Result<Option<ColumnBounds>> {
    if file.remote_table().is_some() {
        return Ok(None);
    }
    let (stored, to) = (file.name_for(table, field)?, field.data_type());
    let mut known = file.footer()?.bounds.lock();
    if let Some((.., bounds)) = known
        .iter()
        .find(|(name, of, _)| name == stored && of == to)
    {
        return Ok(bounds.clone());
    }
    let bounds = file.bounds(stored, to)?;
    known.push((stored.to_owned(), to.clone(), bounds.clone()));
    Ok(bounds)
}

impl ColumnBounds {
    pub(super) fn of(
        metadata: &ArrowReaderMetadata,
        name: &str,
        to: &DataType,
    ) -> Result<Option<Self>> {
        if metadata.schema().column_with_name(name).is_none() {
            return Ok(None);
        }
        let converter =
            StatisticsConverter::try_new(name, metadata.schema(), metadata.parquet_schema())?
                .with_missing_null_counts_as_zero(false);
        let groups = metadata.metadata().row_groups();
        Ok(Some(Self {
            least: cast_exactly(&converter.row_group_mins(groups)?, to)?,
            greatest: cast_exactly(&converter.row_group_maxes(groups)?, to)?,
            nulls: converter.row_group_null_counts(groups)?.iter().collect(),
        }))
    }
}

impl DataFile {
    fn bounds(&self, stored: &str, to: &DataType) -> Result<Option<ColumnBounds>> {
        let footer = self.footer()?;
        if let Some(value) = self.constant(stored) {
            let values = cast_exactly(&value.to_array_of_size(footer.rows.len())?, to)?;
            let nulls = |&rows: &u64| Some(if value.is_null() { rows } else { 0 });
            return Ok(Some(ColumnBounds {
                least: values.clone(),
                greatest: values,
                nulls: footer.rows.iter().map(nulls).collect(),
            }));
        }
        let mut bounds = match &footer.layout {
            Layout::Parquet(metadata) => ColumnBounds::of(metadata, stored, to)?,
            Layout::Orc(orc) => orc.bounds(stored, to)?,
        };
        if let Some(bounds) = bounds.as_mut().filter(|_| !self.deleted.is_empty()) {
            let certain = bounds
                .nulls
                .iter()
                .map(|nulls| nulls.filter(|&nulls| nulls == 0));
            bounds.nulls = certain.collect();
        }
        Ok(bounds)
    }
}
