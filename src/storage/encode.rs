//! Writes Parquet, with the columns of a large batch on several cores.

use std::io::Write;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowLeafColumn, ArrowRowGroupWriterFactory, compute_leaves,
};
use datafusion::parquet::basic::Compression;
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::errors::Result as ParquetResult;
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use datafusion::parquet::file::writer::SerializedFileWriter;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::footer::Layout;
use super::workers::WORKERS;
use super::{Coded, DataFile};
use crate::limits::{MIN_SHARED_VALUES, NUMBER_DICTIONARY_BYTES, TABLE_ROW_GROUP_ROWS};
use crate::types::Result;

/// How the files that tables are scanned from are written.
pub fn table_properties(schema: &Schema) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::LZ4_RAW)
        // No scan reads an index of pages, and a row group that is copied brings none.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(Some(TABLE_ROW_GROUP_ROWS));
    for field in schema
        .fields()
        .iter()
        .filter(|field| field.data_type().is_primitive())
    {
        let column = field.name().as_str().into();
        properties =
            properties.set_column_dictionary_page_size_limit(column, NUMBER_DICTIONARY_BYTES);
    }
    properties.build()
}

/// One column of a row group.
pub enum Chunk {
    Values(ArrayRef),
    Coded(Coded),
}

/// A Parquet file under way. Every method may block.
pub struct Encoder<W: Write + Send> {
    pub file: SerializedFileWriter<W>,
    schema: SchemaRef,
    factory: ArrowRowGroupWriterFactory,
    rows_per_group: usize,
    /// The row group under way, and its number of rows.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl<W: Write + Send> Encoder<W> {
    pub fn new(out: W, schema: SchemaRef, properties: WriterProperties) -> Result<Self> {
        let rows_per_group = properties.max_row_group_row_count().unwrap_or(usize::MAX);
        let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties))?;
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self {
            file,
            schema,
            factory,
            rows_per_group,
            columns: Vec::new(),
            rows: 0,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while done < batch.num_rows() {
            if self.rows == 0 {
                let group = self.file.flushed_row_groups().len();
                self.columns = self.factory.create_column_writers(group)?;
            }
            let rows = (batch.num_rows() - done).min(self.rows_per_group - self.rows);
            let part = batch.slice(done, rows);
            let arrays = self.schema.fields().iter().zip(part.columns());
            let leaves = arrays.map(|(field, array)| compute_leaves(field, array));
            let leaves: Vec<_> = leaves.flatten_ok().try_collect()?;
            let write =
                |(column, leaf): (&mut ArrowColumnWriter, ArrowLeafColumn)| column.write(&leaf);
            each(self.columns.iter_mut().zip(leaves).collect(), rows, write)?;
            (done, self.rows) = (done + rows, self.rows + rows);
            if self.rows == self.rows_per_group {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    /// Writes a whole row group, of columns that are not nested.
    pub fn write_group(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let columns = self.file.schema_descr().columns().to_vec();
        let writers = self
            .factory
            .create_column_writers(self.file.flushed_row_groups().len())?;
        let mut group = self.file.next_row_group()?;
        for (chunk, column, mut writer, field) in
            izip!(chunks, columns, writers, self.schema.fields())
        {
            crate::priority::give_way();
            let values = match chunk {
                Chunk::Values(values) => values,
                Chunk::Coded(coded) if let Some((bytes, close)) = coded.encode(&column)? => {
                    group.append_column(&bytes, close)?;
                    continue;
                }
                Chunk::Coded(Coded { values, codes }) => {
                    let known = codes
                        .into_iter()
                        .map(|code| (code < values.len() as u32).then_some(code));
                    take(&values, &known.collect::<UInt32Array>(), None)?
                }
            };
            compute_leaves(field, &values)?
                .iter()
                .try_for_each(|leaf| writer.write(leaf))?;
            writer.close()?.append_to_row_group(&mut group)?;
        }
        group.close()?;
        Ok(())
    }

    /// Appends a row group of `source` without decoding it, if its columns are exactly this file's.
    pub fn copy_group(&mut self, source: &DataFile, index: usize) -> Result<bool> {
        let footer = source.footer()?;
        let Layout::Parquet(stored) = &footer.layout else {
            return Ok(false);
        };
        let is_alike = stored.parquet_schema().columns() == self.file.schema_descr().columns();
        if !is_alike || footer.schema.fields() != self.schema.fields() {
            return Ok(false);
        }
        self.end_row_group()?;
        let (open, old) = (source.open()?, stored.metadata().row_group(index));
        let ranges = old.columns().iter().map(|chunk| chunk.byte_range());
        open.fetch_ahead(
            ranges
                .map(|(start, length)| start..start + length)
                .collect(),
        )?;
        let mut group = self.file.next_row_group()?;
        for chunk in old.columns() {
            let close = ColumnCloseResult {
                bytes_written: chunk.compressed_size() as u64,
                rows_written: old.num_rows() as u64,
                metadata: chunk.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group
                .append_column(&open, close)
                .map_err(|error| open.explain(error))?;
        }
        group.close()?;
        Ok(true)
    }

    pub fn end_row_group(&mut self) -> Result<()> {
        let (columns, rows) = (
            std::mem::take(&mut self.columns),
            std::mem::take(&mut self.rows),
        );
        if rows > 0 {
            let mut group = self.file.next_row_group()?;
            for chunk in each(columns, rows, ArrowColumnWriter::close)? {
                chunk.append_to_row_group(&mut group)?;
            }
            group.close()?;
        }
        Ok(())
    }

    /// Writes the footer, and returns the number of rows.
    pub fn finish(&mut self) -> Result<u64> {
        self.end_row_group()?;
        Ok(self.file.finish()?.file_metadata().num_rows() as u64)
    }
}

/// Does `work` for each column. A thread of a pool, such as a build's, keeps the work to itself.
fn each<C: Send, T: Send>(
    columns: Vec<C>,
    rows: usize,
    work: impl Fn(C) -> ParquetResult<T> + Send + Sync,
) -> ParquetResult<Vec<T>> {
    if rows * columns.len() < MIN_SHARED_VALUES || rayon::current_thread_index().is_some() {
        return columns.into_iter().map(work).collect();
    }
    WORKERS.install(|| columns.into_par_iter().with_max_len(1).map(work).collect())
}
