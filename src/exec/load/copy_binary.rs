//! Reads `COPY`'s binary format.

use std::ops::Range;

use bytes::Buf;

use super::copy::{Columns, bad_format};
use crate::types::Result;

/// The signature, then flags that are all clear.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0";

/// The field count that ends the data, and the length that means NULL.
const NONE: i32 = -1;

#[derive(Default)]
pub(super) struct BinaryReader {
    has_header: bool,
    has_trailer: bool,
    rows: u64,
    /// Where each value of the current row is.
    fields: Vec<Option<Range<usize>>>,
}

impl BinaryReader {
    /// Reads the whole rows at the start of `data`, and returns how many bytes they took.
    pub fn read(&mut self, data: &[u8], at_end: bool, columns: &mut Columns) -> Result<usize> {
        let mut used = 0;
        if !self.has_header {
            used = header_length(data)
                .ok_or_else(|| bad_format("COPY file signature not recognized"))?;
            self.has_header = true;
        }
        while used < data.len() {
            let row = &data[used..];
            let locate =
                |error, columns: &Columns, place| columns.locate(error, self.rows + 1, place);
            if self.has_trailer {
                return Err(bad_format("received copy data after EOF marker"));
            }
            let width = columns.target.width();
            let length = match split(row, width, &mut self.fields) {
                Ok(Some(length)) => length,
                Ok(None) if !at_end => break,
                Ok(None) => Err(locate(
                    bad_format("unexpected EOF in COPY data"),
                    columns,
                    None,
                ))?,
                Err(error) => Err(locate(error, columns, None))?,
            };
            for (place, field) in self.fields.iter().enumerate() {
                let pushed = match field {
                    Some(range) => columns.parsers[place].push_binary(&row[range.clone()]),
                    None => columns.push_null(place),
                };
                pushed.map_err(|error| locate(error, columns, Some(place)))?;
            }
            self.has_trailer = self.fields.is_empty();
            self.rows += 1;
            used += length;
        }
        Ok(used)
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
