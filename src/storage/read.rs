//! Reads a table's Parquet files on the calling thread.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use itertools::Itertools;

use super::{DataFile, OpenFile};
use crate::catalog::Table;
use crate::types::Result;

/// `metadata`, with text decoded as `text`.
pub(super) fn with_text(
    metadata: &ArrowReaderMetadata,
    text: &DataType,
) -> Result<ArrowReaderMetadata> {
    let stored = metadata.schema().fields();
    let fields = stored.iter().map(|field| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            field.as_ref().clone().with_data_type(text.clone())
        }
        _ => field.as_ref().clone(),
    });
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect_vec())));
    Ok(ArrowReaderMetadata::try_new(
        metadata.metadata().clone(),
        options,
    )?)
}

/// Opens some columns of `file`.
pub(super) fn open(
    file: OpenFile,
    metadata: ArrowReaderMetadata,
    wanted: impl Fn(&str) -> bool,
) -> ParquetRecordBatchReaderBuilder<OpenFile> {
    let stored = metadata.schema().fields();
    let columns = stored.iter().positions(|field| wanted(field.name()));
    let mask = ProjectionMask::roots(metadata.parquet_schema(), columns);
    ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata).with_projection(mask)
}

fn stored_name<'a>(table: &'a Table, field: &'a Field) -> &'a str {
    table
        .column(field.name())
        .map_or(field.name(), |column| &column.stored)
}

/// A cast that fails where a value does not fit.
pub fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(
        array,
        to,
        &CastOptions {
            safe: false,
            ..CastOptions::default()
        },
    )?)
}

/// Some row groups of a table's file, as batches of the wanted columns in the table's types.
/// A column that the file lacks is NULL.
pub struct TableReader {
    file: OpenFile,
    batches: ParquetRecordBatchReader,
    schema: SchemaRef,
    /// What the file calls each column of `schema`.
    stored: Vec<String>,
}

impl TableReader {
    pub fn new(
        file: &DataFile,
        table: &Table,
        schema: SchemaRef,
        row_groups: Option<Vec<usize>>,
        batch_rows: usize,
    ) -> Result<Self> {
        let metadata = ArrowReaderMetadata::try_new(file.footer()?, ArrowReaderOptions::new())?;
        let stored = schema
            .fields()
            .iter()
            .map(|field| stored_name(table, field).to_owned())
            .collect_vec();
        let wanted = |name: &str| stored.iter().any(|stored| stored == name);
        let file = file.open()?;
        let mut builder = open(
            file.clone(),
            with_text(&metadata, &DataType::Utf8View)?,
            wanted,
        );
        if let Some(row_groups) = row_groups {
            builder = builder.with_row_groups(row_groups);
        }
        Ok(Self {
            file,
            batches: builder.with_batch_size(batch_rows).build()?,
            schema,
            stored,
        })
    }

    fn adapt(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self
            .schema
            .fields()
            .iter()
            .zip(&self.stored)
            .map(|(field, stored)| match batch.column_by_name(stored) {
                Some(column) => cast_exactly(column, field.data_type()),
                None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.try_collect()?,
            &options,
        )?)
    }
}

impl Iterator for TableReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self
            .batches
            .next()?
            .map_err(|error| self.file.explain(error));
        Some(batch.and_then(|batch| self.adapt(&batch)))
    }
}

/// What a file's footer says of one column, for each row group.
pub struct ColumnBounds {
    /// NULL where unknown.
    pub least: ArrayRef,
    pub greatest: ArrayRef,
    pub nulls: Vec<Option<u64>>,
}

/// The bounds of a table's column in `file`, or none if the file lacks it.
pub fn column_bounds(
    file: &DataFile,
    table: &Table,
    field: &Field,
) -> Result<Option<ColumnBounds>> {
    let metadata = ArrowReaderMetadata::try_new(file.footer()?, ArrowReaderOptions::new())?;
    ColumnBounds::of(&metadata, stored_name(table, field), field.data_type())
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
