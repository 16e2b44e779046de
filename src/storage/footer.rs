//! What a file says of itself: its columns and its row groups.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::basic::Type;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::parquet::file::statistics::Statistics;
use itertools::Itertools;
use parking_lot::Mutex;

use super::orc::OrcFooter;
use super::read::with_text;
use super::workers::each_at_once;
use super::{ColumnBounds, DataFile};
use crate::types::Result;

/// The metadata of a timestamp whose file does not say whether it is an instant.
pub(super) const MAYBE_INSTANT: &str = "orthant.int96";

/// What a value of text is taken to need where nothing tells.
const GUESSED_TEXT_BYTES: u64 = 32;

#[derive(Debug)]
pub(super) struct Footer {
    pub schema: SchemaRef,
    /// The places of each row group's rows, deleted ones included.
    pub spans: Vec<Range<u64>>,
    /// The rows that count in each.
    pub rows: Vec<u64>,
    pub layout: Layout,
    /// Those that have been asked for, by the stored name and the wanted type.
    pub bounds: Mutex<Vec<(String, DataType, Option<ColumnBounds>)>>,
}

#[derive(Debug)]
pub(super) enum Layout {
    Parquet(ArrowReaderMetadata),
    Orc(Box<OrcFooter>),
}

impl DataFile {
    /// It is read once and kept.
    pub(super) fn footer(&self) -> Result<&Footer> {
        if let Some(footer) = self.footer.get() {
            return Ok(footer);
        }
        let open = self.open()?;
        open.fetch_tail()?;
        let (schema, rows, layout) = if self.is_orc {
            let orc = OrcFooter::read(&open)?;
            (orc.schema(), orc.rows(), Layout::Orc(Box::new(orc)))
        } else {
            let metadata = for_reading(open.footer()?)?;
            let groups = metadata.metadata().row_groups().iter();
            let rows = groups.map(|group| group.num_rows() as u64).collect_vec();
            (metadata.schema().clone(), rows, Layout::Parquet(metadata))
        };
        self.check_unchanged(&open)?;
        let mut end = 0;
        let spans = rows.iter().map(|rows| {
            end += rows;
            end - rows..end
        });
        let spans = spans.collect_vec();
        let left = |span: &Range<u64>| {
            span.end - span.start - self.deleted.range_cardinality(span.clone())
        };
        Ok(self.footer.get_or_init(|| Footer {
            schema,
            rows: spans.iter().map(left).collect(),
            spans,
            layout,
            bounds: Mutex::default(),
        }))
    }

    /// The rows in each row group. Another database's table is one group, and its count is nominal.
    pub fn groups(&self) -> Result<&[u64]> {
        match self.remote_table() {
            Some(_) => Ok(&[1]),
            None => Ok(&self.footer()?.rows),
        }
    }

    pub fn rows(&self) -> Result<u64> {
        match self.remote_table() {
            Some(table) => table.count(Vec::new()),
            None => Ok(self.groups()?.iter().sum()),
        }
    }

    /// About what the values of a column of text take.
    pub fn text_bytes(&self, stored: &str) -> Result<u64> {
        if self.remote_table().is_none()
            && let Layout::Parquet(metadata) = &self.footer()?.layout
        {
            let groups = metadata.metadata().row_groups().iter();
            let chunks = groups.flat_map(|group| group.columns());
            let chunks = chunks.filter(|chunk| chunk.column_descr().name() == stored);
            let bytes = chunks.map(|chunk| {
                (chunk.unencoded_byte_array_data_bytes()).unwrap_or(chunk.uncompressed_size())
            });
            return Ok(bytes.sum::<i64>() as u64);
        }
        Ok(self.rows()? * GUESSED_TEXT_BYTES)
    }
}

/// Reads the footers that objects lack, many at a time.
pub fn load_footers<'a>(files: impl IntoIterator<Item = &'a Arc<DataFile>>) -> Result<()> {
    let is_lacking = |file: &&Arc<DataFile>| file.is_object() && file.footer.get().is_none();
    let lacking = files.into_iter().filter(is_lacking).collect_vec();
    each_at_once(&lacking, |file| file.footer().map(drop))
}

/// Has text decoded as views, and Hive's timestamps in a unit that holds every year.
fn for_reading(footer: ParquetMetaData) -> Result<ArrowReaderMetadata> {
    let footer = Arc::new(without_false_bounds(footer)?);
    let plain = ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new())?;
    let types = plain.parquet_schema().root_schema().get_fields();
    let fields = plain
        .schema()
        .fields()
        .iter()
        .zip(types)
        .map(|(field, stored)| {
            let field = with_text(field, &DataType::Utf8View);
            match field.data_type().clone() {
                DataType::Timestamp(_, zone)
                    if stored.is_primitive() && stored.get_physical_type() == Type::INT96 =>
                {
                    let mut metadata = field.metadata().clone();
                    metadata.insert(MAYBE_INSTANT.into(), String::new());
                    field
                        .with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone))
                        .with_metadata(metadata)
                }
                _ => field,
            }
        });
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect_vec())));
    Ok(ArrowReaderMetadata::try_new(footer, options)?)
}

/// Parquet's bounds leave out NaN, which is PostgreSQL's greatest float, so pruning would lose it.
/// Those of Hive's timestamps follow no order, and old writers compared everything as signed.
fn without_false_bounds(footer: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let mut footer = footer.into_builder();
    let mut row_groups = footer.take_row_groups();
    for chunk in row_groups.iter_mut().flat_map(|group| group.columns_mut()) {
        let is_old = chunk
            .statistics()
            .is_some_and(Statistics::is_min_max_deprecated);
        let is_false = match chunk.column_type() {
            Type::FLOAT | Type::DOUBLE | Type::INT96 => true,
            Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => is_old,
            _ => is_old && !chunk.column_descr().sort_order().is_signed(),
        };
        if is_false {
            *chunk = chunk.clone().into_builder().clear_statistics().build()?;
        }
    }
    Ok(footer.set_row_groups(row_groups).build())
}
