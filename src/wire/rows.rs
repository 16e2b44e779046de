//! Streams a result, a message for each row, holding one batch at a time.

use futures::TryStreamExt;

use super::client::Client;
use super::socket::Step;
use crate::exec::Rows;
use crate::types::{ColumnPrinter, Formats, Tz, write_cells};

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
        let printers = ColumnPrinter::of_batch(&batch, &rows.columns, formats, zone)?;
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
