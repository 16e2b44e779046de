//! Gathers the cells that another database sends into batches.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use itertools::Itertools;
use tokio::sync::mpsc;

use crate::limits::{COPY_CHUNK_BYTES, SCAN_BATCH_ROWS};
use crate::storage::{batch_of, cast_exactly};
use crate::types::{ColumnParser, Format, PgType, Result, Tz, utf8};

pub(super) struct Sink {
    schema: SchemaRef,
    columns: Vec<(PgType, ColumnParser)>,
    rows: usize,
    bytes: usize,
    sender: mpsc::Sender<RecordBatch>,
}

impl Sink {
    /// The cells have the types `sent`, and the batches those of `schema`.
    pub fn new(
        schema: SchemaRef,
        sent: impl Iterator<Item = PgType>,
        sender: mpsc::Sender<RecordBatch>,
    ) -> Self {
        Self {
            schema,
            columns: sent
                .map(|of| (of, ColumnParser::new(of, Tz::UTC)))
                .collect(),
            rows: 0,
            bytes: 0,
            sender,
        }
    }

    /// Bytes come as they are in either format.
    pub fn push(&mut self, column: usize, cell: Option<&[u8]>, format: Format) -> Result<()> {
        let (pg_type, parser) = &mut self.columns[column];
        let Some(cell) = cell else {
            parser.push_null();
            return Ok(());
        };
        self.bytes += cell.len();
        let pushed = match format == Format::Binary || *pg_type == PgType::Bytea {
            true => parser.push_binary(cell),
            false => utf8(cell).and_then(|text| parser.push_text(text)),
        };
        pushed.map_err(|error| {
            error.detail(format!(
                "The other database has it in column \"{}\".",
                self.schema.field(column).name()
            ))
        })
    }

    pub async fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.rows == SCAN_BATCH_ROWS || self.bytes > 4 * COPY_CHUNK_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        if self.rows > 0 {
            let columns = self.columns.iter_mut().zip(self.schema.fields());
            let columns = columns
                .map(|((_, parser), field)| cast_exactly(&parser.finish(), field.data_type()));
            let batch = batch_of(&self.schema, columns.try_collect()?, self.rows)?;
            (self.rows, self.bytes) = (0, 0);
            // The reader has gone if this fails, and the task is about to be stopped.
            let _ = self.sender.send(batch).await;
        }
        Ok(())
    }
}
