//! Reads `COPY`'s binary format.

use std::ops::Range;

use bytes::Buf;
use datafusion::arrow::array::ArrayRef;

use crate::limits::{COPY_CHUNK_BYTES, MAX_COPY_ROW_BYTES};
use crate::storage::text::{Request, bad_format, located};
use crate::types::{ColumnParser, Result, SqlState};

/// The signature, then flags that are all clear.
pub(super) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0";

/// The field count that ends the data, and the length that means NULL.
const NONE: i32 = -1;

pub(super) struct BinaryReader {
    request: Request,
    /// Bytes that are not yet rows, and the length at which to read them again.
    pending: Vec<u8>,
    read_at: usize,
    has_header: bool,
    has_trailer: bool,
    rows: u64,
}

impl BinaryReader {
    pub fn new(request: Request) -> Self {
        Self {
            request,
            pending: Vec::new(),
            read_at: COPY_CHUNK_BYTES,
            has_header: false,
            has_trailer: false,
            rows: 0,
        }
    }

    /// Takes bytes from the front of `data`, and tells whether [`Self::read`] is due before any more.
    pub fn add(&mut self, data: &mut &[u8]) -> bool {
        let (taken, rest) = data.split_at(data.len().min(self.read_at - self.pending.len()));
        self.pending.extend_from_slice(taken);
        *data = rest;
        self.pending.len() == self.read_at
    }

    /// The columns of the whole rows so far.
    pub fn read(&mut self, at_end: bool) -> Result<Vec<ArrayRef>> {
        let (columns, subject) = (&self.request.columns, &self.request.subject);
        let mut parsers = self.request.parsers();
        let (mut used, mut fields) = (0, Vec::new());
        if !self.has_header {
            used = header_length(&self.pending)
                .ok_or_else(|| bad_format("COPY file signature not recognized"))?;
            self.has_header = true;
        }
        while used < self.pending.len() {
            let row = &self.pending[used..];
            let locate = |error, column| located(error, subject, self.rows + 1, column);
            if self.has_trailer {
                return Err(bad_format("received copy data after EOF marker"));
            }
            let length = match split(row, columns.len(), &mut fields) {
                Ok(Some(length)) => length,
                Ok(None) if !at_end => break,
                Ok(None) => Err(locate(bad_format("unexpected EOF in COPY data"), None))?,
                Err(error) => Err(locate(error, None))?,
            };
            for ((field, parser), column) in fields.iter().zip(&mut parsers).zip(columns) {
                let pushed = match field {
                    Some(range) => parser.push_binary(&row[range.clone()]),
                    None => {
                        parser.push_null();
                        column.on_null.clone().map_or(Ok(()), Err)
                    }
                };
                pushed.map_err(|error| locate(error, Some(&column.name)))?;
            }
            self.has_trailer = fields.is_empty();
            self.rows += 1;
            used += length;
        }
        self.pending.drain(..used);
        if self.pending.len() > MAX_COPY_ROW_BYTES {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!("a row is longer than {MAX_COPY_ROW_BYTES} bytes")));
        }
        self.read_at = COPY_CHUNK_BYTES.max(self.pending.len() * 2);
        Ok(parsers.iter_mut().map(ColumnParser::finish).collect())
    }
}

fn header_length(data: &[u8]) -> Option<usize> {
    let mut rest = data.strip_prefix(HEADER)?;
    let extension = rest.try_get_u32().ok()? as usize;
    Some(data.len() - rest.len().checked_sub(extension)?)
}

/// Finds the values of the first row, and returns its length if it is whole. The trailer has none.
fn split(
    data: &[u8],
    width: usize,
    fields: &mut Vec<Option<Range<usize>>>,
) -> Result<Option<usize>> {
    fields.clear();
    let mut rest = data;
    let count = match rest.try_get_i16().map(i32::from) {
        Err(_) => return Ok(None),
        Ok(NONE) => 0,
        Ok(count) if count as usize == width => width,
        Ok(count) => Err(bad_format(format!(
            "row field count is {count}, expected {width}"
        )))?,
    };
    for _ in 0..count {
        match rest.try_get_i32() {
            Ok(NONE) => fields.push(None),
            Ok(..NONE) => return Err(bad_format("invalid field size")),
            Ok(length) if length as usize <= rest.len() => {
                let start = data.len() - rest.len();
                fields.push(Some(start..start + length as usize));
                rest.advance(length as usize);
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(data.len() - rest.len()))
}
