//! The exchange of `COPY ... TO STDOUT`. Clients count on one message for each row.

use pgwire::messages::copy::{CopyDone, CopyOutResponse};

use super::client::Client;
use super::reply::check_width;
use super::rows::{send_each, write_cells};
use super::socket::Step;
use crate::exec::{BINARY_COPY_HEADER, CopyOut, Dialect, Rows};
use crate::types::{ColumnPrinter, Format, Formats, Tz};

const DATA: u8 = b'd';

/// Sends the rows, and returns the command tag.
pub async fn send(
    client: &mut Client,
    CopyOut { mut rows, dialect }: CopyOut,
    zone: Tz,
) -> Step<String> {
    check_width(&rows.columns)?;
    let (binary, width) = (dialect.is_none(), rows.columns.len());
    client.socket.send(CopyOutResponse::new(
        binary.into(),
        width as i16,
        vec![binary.into(); width],
    ));
    let count = match dialect {
        Some(dialect) => send_lines(client, &mut rows, Lines::new(dialect), zone).await?,
        None => send_binary(client, &mut rows, zone).await?,
    };
    client.socket.send(CopyDone::new());
    Ok(format!("COPY {count}"))
}

/// The header shares the first message, as it does in PostgreSQL.
async fn send_binary(client: &mut Client, rows: &mut Rows, zone: Tz) -> Step<u64> {
    let no_extension = 0_u32.to_be_bytes();
    let mut header = [BINARY_COPY_HEADER, &no_extension].concat();
    let write = |printers: &[ColumnPrinter], row, out: &mut Vec<u8>| {
        out.append(&mut header);
        write_cells(printers, row, out);
    };
    let count = send_each(
        client,
        rows,
        &Formats(vec![Format::Binary]),
        zone,
        DATA,
        write,
    )
    .await?;
    client.socket.send_with(DATA, |out| {
        out.extend(header.iter().chain(&(-1_i16).to_be_bytes()))
    })?;
    Ok(count)
}

async fn send_lines(client: &mut Client, rows: &mut Rows, mut lines: Lines, zone: Tz) -> Step<u64> {
    if lines.dialect.header {
        client.socket.send_with(DATA, |out| {
            lines.write(out, true, |column, out| {
                out.extend_from_slice(rows.columns[column].name.as_bytes());
                true
            });
        })?;
    }
    let write = |printers: &[ColumnPrinter], row, out: &mut Vec<u8>| {
        lines.write(out, false, |column, out| {
            let has_value = !printers[column].is_null(row);
            if has_value {
                printers[column].write(row, out);
            }
            has_value
        });
    };
    send_each(client, rows, &Formats::default(), zone, DATA, write).await
}

/// Writes lines of text or CSV. A value is written plainly, and again only if it needs escapes.
struct Lines {
    dialect: Dialect,
    /// The bytes that cannot stand plainly in a value.
    special: [bool; 256],
    plain: Vec<u8>,
}

impl Lines {
    fn new(dialect: Dialect) -> Self {
        let mut special = [false; 256];
        let others: &[u8] = match dialect.csv {
            true => &[dialect.quote, b'\n', b'\r'],
            false => b"\\\x08\t\n\x0b\x0c\r",
        };
        for &byte in others.iter().chain([&dialect.delimiter]) {
            special[usize::from(byte)] = true;
        }
        Self {
            dialect,
            special,
            plain: Vec::new(),
        }
    }

    /// `value` appends a column's text, or returns false for NULL.
    #[inline]
    fn write(
        &mut self,
        out: &mut Vec<u8>,
        is_header: bool,
        value: impl Fn(usize, &mut Vec<u8>) -> bool,
    ) {
        for column in 0..self.dialect.force_quote.len() {
            if column > 0 {
                out.push(self.dialect.delimiter);
            }
            let start = out.len();
            if !value(column, out) {
                out.extend_from_slice(self.dialect.null.as_bytes());
            } else if !self.is_plain(&out[start..])
                || (self.dialect.force_quote[column] && !is_header)
            {
                self.plain.clear();
                self.plain.extend(out.drain(start..));
                match self.dialect.csv {
                    true => self.quote(out),
                    false => self.escape(out),
                }
            }
        }
        out.push(b'\n');
    }

    /// In CSV, quotes also keep a value from reading as NULL or as the end of the data.
    #[inline]
    fn is_plain(&self, text: &[u8]) -> bool {
        let Dialect {
            csv,
            null,
            force_quote,
            ..
        } = &self.dialect;
        let is_marker =
            *csv && (text == null.as_bytes() || (force_quote.len() == 1 && text == b"\\."));
        !text.iter().fold(is_marker, |found, &byte| {
            found | self.special[usize::from(byte)]
        })
    }

    fn quote(&self, out: &mut Vec<u8>) {
        let Dialect { quote, escape, .. } = self.dialect;
        out.push(quote);
        for &byte in &self.plain {
            if byte == quote || byte == escape {
                out.push(escape);
            }
            out.push(byte);
        }
        out.push(quote);
    }

    fn escape(&self, out: &mut Vec<u8>) {
        for &byte in &self.plain {
            match byte {
                0x08..=0x0d => out.extend([b'\\', b"btnvfr"[usize::from(byte - 0x08)]]),
                _ if self.special[usize::from(byte)] => out.extend([b'\\', byte]),
                _ => out.push(byte),
            }
        }
    }
}
