//! Reads a table's files on the calling thread.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::Expr;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReaderBuilder,
};
use itertools::Itertools;

use super::footer::Layout;
use super::{DataFile, OpenFile, RemoteRequest};
use crate::catalog::Table;
use crate::types::Result;

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// `field`, decoded as `text` if it is text.
pub(super) fn with_text(field: &Field, text: &DataType) -> Field {
    match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            field.clone().with_data_type(text.clone())
        }
        _ => field.clone(),
    }
}

/// The columns with these `names` of one row group of a Parquet file.
pub(super) fn row_group(
    file: &OpenFile,
    metadata: &ArrowReaderMetadata,
    index: usize,
    names: &[&str],
    batch_rows: usize,
) -> Result<Batches> {
    let stored = metadata.schema().fields().iter();
    let columns = stored.positions(|field| names.contains(&field.name().as_str()));
    let mask = ProjectionMask::roots(metadata.parquet_schema(), columns);
    let chunks = metadata
        .metadata()
        .row_group(index)
        .columns()
        .iter()
        .enumerate();
    let ranges = chunks
        .filter(|(leaf, _)| mask.leaf_included(*leaf))
        .map(|(_, chunk)| {
            let (start, length) = chunk.byte_range();
            start..start + length
        });
    file.fetch_ahead(ranges.collect())?;
    let batches =
        ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
            .with_projection(mask)
            .with_row_groups(vec![index])
            .with_batch_size(batch_rows)
            .build()?;
    let file = file.clone();
    Ok(Box::new(batches.map(move |batch| {
        batch.map_err(|error| file.explain(error))
    })))
}

/// A cast that fails where a value does not fit.
pub fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(array, to, &options)?)
}

/// A batch of so many `rows`, which may have no column.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &options,
    )?)
}

/// Some row groups of a table's file, as batches of the wanted columns in the table's types.
/// A column that the file lacks is NULL. Whichever columns are read, the batches have the same rows.
pub struct TableReader(Batches);

impl TableReader {
    /// Opens the first row group at once.
    pub fn new(
        file: &Arc<DataFile>,
        table: &Table,
        schema: SchemaRef,
        row_groups: Option<Vec<usize>>,
        batch_rows: usize,
    ) -> Result<Self> {
        if file.remote_table().is_some() {
            return Self::filtered(file, table, schema, 0, &[], batch_rows);
        }
        let all = 0..file.groups()?.len();
        let mut groups = row_groups.unwrap_or_else(|| all.collect()).into_iter();
        let stored = schema
            .fields()
            .iter()
            .map(|field| file.name_for(table, field).map(str::to_owned));
        let wanted = Arc::new(Wanted {
            file: file.clone(),
            stored: stored.try_collect()?,
            schema,
            batch_rows,
        });
        let first = groups.next().map(|index| wanted.open(index)).transpose()?;
        let rest = groups.map(move |index| wanted.open(index)).flatten_ok();
        Ok(Self(Box::new(
            first.into_iter().flatten().chain(rest.map(Result::flatten)),
        )))
    }

    /// One row group. Another database is asked only for the rows that may pass `filters`.
    pub fn filtered(
        file: &Arc<DataFile>,
        table: &Table,
        schema: SchemaRef,
        row_group: usize,
        filters: &[Expr],
        batch_rows: usize,
    ) -> Result<Self> {
        let Some(remote) = file.remote_table() else {
            return Self::new(file, table, schema, Some(vec![row_group]), batch_rows);
        };
        let request = RemoteRequest::new(table, schema, filters, None);
        Ok(Self(Box::new(remote.read(request).blocking())))
    }
}

impl Iterator for TableReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

struct Wanted {
    file: Arc<DataFile>,
    schema: SchemaRef,
    /// What the file calls each column of `schema`.
    stored: Vec<String>,
    batch_rows: usize,
}

impl Wanted {
    fn open(self: &Arc<Self>, index: usize) -> Result<Batches> {
        let (footer, batch_rows) = (self.file.footer()?, self.batch_rows);
        let is_stored = |name: &&str| {
            self.file.constant(name).is_none() && footer.schema.fields().find(name).is_some()
        };
        let names = self
            .stored
            .iter()
            .map(String::as_str)
            .filter(is_stored)
            .collect_vec();
        let span = footer.spans[index].clone();
        let open = (!names.is_empty()).then(|| self.file.open()).transpose()?;
        let batches: Batches = match (&open, &footer.layout) {
            (Some(open), Layout::Parquet(metadata)) => {
                row_group(open, metadata, index, &names, batch_rows)?
            }
            (Some(open), Layout::Orc(orc)) => orc.stripe(open, index, &names, batch_rows)?,
            (None, _) => {
                let (none, end) = (Arc::new(Schema::empty()), span.end);
                let rows = move |start: u64| batch_rows.min((end - start) as usize);
                let starts = span.clone().step_by(batch_rows);
                Box::new(starts.map(move |start| batch_of(&none, Vec::new(), rows(start))))
            }
        };
        let (wanted, mut next) = (self.clone(), span.start);
        let batches = batches.map(move |batch| {
            open.iter()
                .try_for_each(|open| wanted.file.check_unchanged(open))?;
            let (batch, first) = (batch?, next);
            next += batch.num_rows() as u64;
            wanted.adapt(&wanted.undeleted(batch, first)?)
        });
        Ok(Box::new(batches.filter_ok(|batch| batch.num_rows() > 0)))
    }

    fn undeleted(&self, batch: RecordBatch, first: u64) -> Result<RecordBatch> {
        let (deleted, rows) = (&self.file.deleted, first..first + batch.num_rows() as u64);
        if deleted.range_cardinality(rows.clone()) == 0 {
            return Ok(batch);
        }
        let kept: BooleanArray = rows.map(|row| !deleted.contains(row)).collect();
        Ok(filter_record_batch(&batch, &kept)?)
    }

    fn adapt(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (rows, fields) = (batch.num_rows(), self.schema.fields().iter());
        let columns = fields.zip(&self.stored).map(|(field, stored)| {
            match (self.file.constant(stored), batch.column_by_name(stored)) {
                (Some(value), _) => cast_exactly(&value.to_array_of_size(rows)?, field.data_type()),
                (_, Some(column)) => cast_exactly(column, field.data_type()),
                _ => Ok(new_null_array(field.data_type(), rows)),
            }
        });
        batch_of(&self.schema, columns.try_collect()?, rows)
    }
}
