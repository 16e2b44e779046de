//! The exchange of `COPY ... TO STDOUT`. Clients count on one message for each row.

use pgwire::messages::copy::{CopyDone, CopyOutResponse};

use super::client::Client;
use super::reply::check_width;
use super::rows::send_each;
use super::socket::Step;
use crate::exec::CopyOut;
use crate::types::{ColumnPrinter, Tz};

const DATA: u8 = b'd';

/// Sends the rows, and returns the command tag.
pub async fn send(
    client: &mut Client,
    CopyOut {
        mut rows,
        mut writer,
    }: CopyOut,
    zone: Tz,
) -> Step<String> {
    check_width(&rows.columns)?;
    let (binary, width) = (writer.is_binary(), rows.columns.len());
    client.socket.send(CopyOutResponse::new(
        binary.into(),
        width as i16,
        vec![binary.into(); width],
    ));
    let (mut header, formats) = (writer.header(), writer.formats());
    // A binary header shares the first message, as it does in PostgreSQL.
    if !binary && !header.is_empty() {
        client
            .socket
            .send_with(DATA, |out| out.append(&mut header))?;
    }
    let write = |printers: &[ColumnPrinter], row, out: &mut Vec<u8>| {
        out.append(&mut header);
        writer.write(printers, row, out);
    };
    let count = send_each(client, &mut rows, &formats, zone, DATA, write).await?;
    if binary {
        client.socket.send_with(DATA, |out| {
            out.extend(header.iter().chain(writer.trailer()))
        })?;
    }
    client.socket.send(CopyDone::new());
    Ok(format!("COPY {count}"))
}
