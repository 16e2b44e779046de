//! Holds the rows of `RETURNING` until their statement is over, on disk if they are many.

use std::io::{BufWriter, Seek};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use futures::{StreamExt, stream};
use tempfile::{SpooledTempFile, spooled_tempfile_in};
use tokio::task::block_in_place;

use crate::exec::database::SPILL_FOLDER;
use crate::exec::{Context, Outcome, Rows};
use crate::limits::RETURNED_MEMORY_BYTES;
use crate::types::{Result, ResultColumn};

/// What a statement that changes rows tells its client.
pub struct Returned {
    /// None without `RETURNING`.
    columns: Option<Arc<[ResultColumn]>>,
    rows: Option<StreamWriter<BufWriter<SpooledTempFile>>>,
    pub count: usize,
}

impl Returned {
    pub fn new(columns: Option<Arc<[ResultColumn]>>) -> Self {
        Self {
            columns,
            rows: None,
            count: 0,
        }
    }

    /// Adds rows, whose last columns are those that are returned.
    pub fn add(&mut self, context: &Context, batch: &RecordBatch) -> Result<()> {
        self.count += batch.num_rows();
        let Some(columns) = &self.columns else {
            return Ok(());
        };
        let arrays = &batch.columns()[batch.num_columns() - columns.len()..];
        let field = |array: &ArrayRef| Field::new("", array.data_type().clone(), true);
        let schema = Arc::new(Schema::new(arrays.iter().map(field).collect::<Vec<_>>()));
        let batch = RecordBatch::try_new(schema, arrays.iter().map(own_bytes).collect())?;
        let writer = match &mut self.rows {
            Some(writer) => writer,
            none => {
                let folder = context.database.config.data.join(SPILL_FOLDER);
                let file = spooled_tempfile_in(RETURNED_MEMORY_BYTES, folder);
                none.insert(StreamWriter::try_new_buffered(file, &batch.schema())?)
            }
        };
        Ok(block_in_place(|| writer.write(&batch))?)
    }

    /// The count of rows follows `tag`.
    pub fn finish(self, tag: &'static str) -> Result<Outcome> {
        let Some(columns) = self.columns else {
            return Ok(Outcome::Done(format!("{tag} {}", self.count)));
        };
        let reader = self.rows.map(|writer| {
            let mut file = writer
                .into_inner()?
                .into_inner()
                .map_err(std::io::Error::from)?;
            file.rewind()?;
            Result::<_>::Ok(StreamReader::try_new_buffered(file, None)?)
        });
        let batches = reader.transpose()?.into_iter().flatten();
        Ok(Outcome::Rows(Rows {
            columns,
            batches: stream::iter(batches.map(|batch| Ok(batch?))).boxed(),
            tag: Some(tag),
            provenance: None,
        }))
    }
}

/// A few rows of text share their buffers with many others, which would all be written.
fn own_bytes(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array.clone(),
    }
}
