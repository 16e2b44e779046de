//! Reads a file that Orthant wrote, one column of one row group at a time.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, new_empty_array};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};

use super::checksum::Checksums;
use super::damage::Label;
use super::read::{row_group, with_text};
use super::{Cached, ColumnBounds, Held, OpenFile};
use crate::types::Result;

/// A file's footer. It holds no descriptor, so any number can be kept.
pub struct Blocks {
    label: Label,
    checksums: Option<Arc<Checksums>>,
    metadata: ArrowReaderMetadata,
    /// A small file on S3, which would otherwise take a request for each column.
    whole: Option<Bytes>,
}

impl Cached for Blocks {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        let checksums = self.checksums.as_ref().map_or(0, |sums| sums.tail.len());
        self.metadata.metadata().memory_size()
            + checksums
            + self.whole.as_ref().map_or(0, Bytes::len)
    }
}

impl Blocks {
    pub(super) fn open(label: Label) -> Result<Self> {
        let file = OpenFile::open(label.clone(), None)?;
        let metadata =
            ArrowReaderMetadata::try_new(Arc::new(file.footer()?), ArrowReaderOptions::new())?;
        let text = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        let fields = metadata.schema().fields().iter();
        let schema = Schema::new(
            fields
                .map(|field| with_text(field, &text))
                .collect::<Vec<_>>(),
        );
        let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
        Ok(Self {
            label,
            checksums: file.checksums().cloned(),
            whole: file.fetched_whole(),
            metadata: ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?,
        })
    }

    /// The same file, whose failures to read are not taken for damage.
    pub fn unwatched(&self) -> Self {
        Self {
            label: Label {
                own: None,
                ..self.label.clone()
            },
            checksums: self.checksums.clone(),
            metadata: self.metadata.clone(),
            whole: self.whole.clone(),
        }
    }

    /// About the most that this many columns take once they are decoded.
    pub fn decoded_bytes(&self, columns: usize) -> u64 {
        let groups = self.metadata.metadata().row_groups().iter();
        groups
            .map(|group| (group.total_byte_size() + 4 * columns as i64 * group.num_rows()) as u64)
            .sum()
    }

    pub fn count(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    pub fn rows(&self, block: usize) -> usize {
        self.metadata.metadata().row_group(block).num_rows() as usize
    }

    pub fn has(&self, name: &str) -> bool {
        self.metadata.schema().column_with_name(name).is_some()
    }

    /// None if there is no such column. Text comes as the file's own dictionary.
    pub fn column(&self, name: &str, block: usize) -> Result<Option<ArrayRef>> {
        let Some((_, field)) = self.metadata.schema().column_with_name(name) else {
            return Ok(None);
        };
        let file = OpenFile::open(self.label.clone(), self.checksums.clone())?
            .with_whole(self.whole.clone());
        let batch = row_group(&file, &self.metadata, block, &[name], self.rows(block))?.next();
        Ok(Some(match batch.transpose()? {
            Some(batch) => batch.column(0).clone(),
            None => new_empty_array(field.data_type()),
        }))
    }

    pub fn bounds(&self, name: &str, to: &DataType) -> Result<Option<ColumnBounds>> {
        ColumnBounds::of(&self.metadata, name, to)
    }
}
