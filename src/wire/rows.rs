//! Streams a result as DataRow messages, holding one batch at a time.

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::client::Client;
use super::request::Formats;
use super::socket::Step;
use crate::exec::Rows;
use crate::types::{ColumnPrinter, Format, PgType, Result, SqlState, Tz};

/// A result, and how far it has been sent.
pub struct Cursor {
    rows: Rows,
    zone: Tz,
    printers: Vec<ColumnPrinter>,
    /// The rows of the current batch that are still to be sent.
    unsent: std::ops::Range<usize>,
    ended: bool,
}

impl Cursor {
    pub fn new(rows: Rows, zone: Tz) -> Self {
        Self {
            rows,
            zone,
            printers: Vec::new(),
            unsent: 0..0,
            ended: false,
        }
    }

    /// Sends up to `limit` rows. Returns the command tag if the result ended before the limit.
    pub async fn send(
        &mut self,
        client: &mut Client,
        formats: &Formats,
        limit: u64,
    ) -> Step<Option<String>> {
        let mut sent = 0;
        while sent < limit {
            if let Some(row) = self.unsent.next() {
                client
                    .socket
                    .send_with(|out| write_row(&self.printers, row, out))?;
                sent += 1;
                if client.socket.is_full() {
                    client.socket.flush().await?;
                    client.check_interrupts()?;
                }
            } else if self.ended {
                let counted = || ["SELECT ", itoa::Buffer::new().format(sent)].concat();
                return Ok(Some(self.rows.tag.map_or_else(counted, str::to_owned)));
            } else {
                self.printers.clear();
                match client.watch(self.rows.batches.try_next()).await? {
                    Some(batch) => self.start_batch(&batch, formats)?,
                    None => self.ended = true,
                }
            }
        }
        Ok(None)
    }

    fn start_batch(&mut self, batch: &RecordBatch, formats: &Formats) -> Result<()> {
        for (index, (array, column)) in batch
            .columns()
            .iter()
            .zip(self.rows.columns.iter())
            .enumerate()
        {
            let format = formats.get(index);
            if format == Format::Binary
                && !same_binary_form(PgType::from_arrow(array.data_type()), column.pg_type)
            {
                return Err(SqlState::INTERNAL.error(format!(
                    "column \"{}\" was described as {} but holds {}",
                    column.name,
                    column.pg_type,
                    array.data_type()
                )));
            }
            self.printers
                .push(ColumnPrinter::new(array, format, self.zone)?);
        }
        self.unsent = 0..batch.num_rows();
        Ok(())
    }
}

/// A client would read the bytes of one type as another's without noticing.
fn same_binary_form(held: Option<PgType>, described: PgType) -> bool {
    match (held, described) {
        (Some(PgType::Text), PgType::Varchar(_)) => true,
        _ => held.map(PgType::oid) == Some(described.oid()),
    }
}

#[inline]
fn write_row(printers: &[ColumnPrinter], row: usize, out: &mut Vec<u8>) -> Step {
    let start = out.len() + 1;
    let [high, low] = (printers.len() as u16).to_be_bytes();
    out.extend_from_slice(&[b'D', 0, 0, 0, 0, high, low]);
    for printer in printers {
        let cell = out.len();
        out.extend_from_slice(&(-1_i32).to_be_bytes());
        if !printer.is_null(row) {
            printer.write(row, out);
            let length = (out.len() - cell - 4) as u32;
            out[cell..cell + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
    let length = i32::try_from(out.len() - start)
        .map_err(|_| SqlState::LIMIT_EXCEEDED.error("a row of over 2 GiB cannot be sent"))?;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
