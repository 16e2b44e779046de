//! Streams a result, a message for each row, holding one batch at a time.

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::client::Client;
use super::socket::Step;
use crate::exec::Rows;
use crate::types::{ColumnPrinter, Formats, Result, ResultColumn, Tz};

/// Sends every row as a DataRow, and counts them.
pub async fn send_rows(
    client: &mut Client,
    rows: &mut Rows,
    formats: &Formats,
    zone: Tz,
) -> Step<u64> {
    send_each(client, rows, formats, zone, b'D', write_cells).await
}

/// Sends every row as a message with this `tag`, whose body `write` appends.
pub async fn send_each(
    client: &mut Client,
    rows: &mut Rows,
    formats: &Formats,
    zone: Tz,
    tag: u8,
    mut write: impl FnMut(&[ColumnPrinter], usize, &mut Vec<u8>),
) -> Step<u64> {
    let mut sent = 0;
    while let Some(batch) = client.watch(rows.batches.try_next()).await? {
        let printers = printers(&batch, &rows.columns, formats, zone)?;
        for row in 0..batch.num_rows() {
            client
                .socket
                .send_with(tag, |out| write(&printers, row, out))?;
            if client.socket.is_full() {
                client.socket.flush().await?;
                client.check_interrupts()?;
            }
        }
        sent += batch.num_rows() as u64;
    }
    Ok(sent)
}

fn printers(
    batch: &RecordBatch,
    columns: &[ResultColumn],
    formats: &Formats,
    zone: Tz,
) -> Result<Vec<ColumnPrinter>> {
    let mut printers = Vec::with_capacity(columns.len());
    for (index, (array, column)) in batch.columns().iter().zip(columns).enumerate() {
        printers.push(ColumnPrinter::of_type(
            array,
            column.pg_type,
            formats.get(index),
            zone,
        )?);
    }
    Ok(printers)
}

/// Appends the number of values, then each after its length.
#[inline]
pub fn write_cells(printers: &[ColumnPrinter], row: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(printers.len() as u16).to_be_bytes());
    for printer in printers {
        printer.write_sized(row, out);
    }
}
