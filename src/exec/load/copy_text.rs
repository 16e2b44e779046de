//! Reads `COPY`'s text and CSV formats.
//!
//! A CSV library cannot do this: PostgreSQL tells a quoted empty string from an unquoted one, which
//! is NULL, lets a quote open in the middle of a field, and takes an empty line as a row.

use memchr::{memchr2, memchr3};

use super::copy::{Columns, bad_format};
use super::copy_options::Dialect;
use crate::types::{Result, utf8};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const END_MARKER: &[u8] = b"\\.";

pub(super) struct TextReader {
    dialect: Dialect,
    /// The number of the line that the next row starts on.
    line: u64,
    /// How the first row ended, which is how all must.
    line_break: Option<&'static [u8]>,
    /// The current value, if it had quotes or escapes to remove.
    unescaped: Vec<u8>,
}

/// The extent of one row.
struct Row {
    length: usize,
    /// Empty after a last row that has none.
    line_break: &'static [u8],
    /// Whether it has quotes or backslashes to interpret.
    has_escapes: bool,
}

impl TextReader {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            line: 1,
            line_break: None,
            unescaped: Vec::new(),
        }
    }

    /// Reads the whole rows at the start of `data`, and returns how many bytes they took.
    pub fn read(&mut self, data: &[u8], at_end: bool, columns: &mut Columns) -> Result<usize> {
        let mut rest = data;
        if self.line == 1 {
            rest = rest.strip_prefix(BYTE_ORDER_MARK).unwrap_or(rest);
        }
        while !rest.is_empty() {
            let line = self.line;
            let locate = |error| columns.locate(error, line, None);
            let Some(row) = self.first_row(rest, at_end).map_err(locate)? else {
                break;
            };
            let (bytes, after) = (
                &rest[..row.length],
                &rest[row.length + row.line_break.len()..],
            );
            // Clients send this marker after the rows of a script. It is data anywhere else in CSV.
            if bytes == END_MARKER && after.is_empty() {
                rest = if at_end { after } else { rest };
                break;
            }
            self.check_line_break(row.line_break).map_err(locate)?;
            let text = utf8(bytes).map_err(locate)?;
            if !(self.dialect.header && line == 1) {
                self.read_row(text, row.has_escapes, columns)?;
            }
            self.line += 1;
            if row.has_escapes {
                self.line += memchr::memchr_iter(b'\n', bytes).count() as u64;
            }
            rest = after;
        }
        Ok(data.len() - rest.len())
    }

    /// Finds where the first row ends, unless that takes more data.
    fn first_row(&self, data: &[u8], at_end: bool) -> Result<Option<Row>> {
        let Dialect { csv, quote, .. } = self.dialect;
        let special = if csv { quote } else { b'\\' };
        let mut at = 0;
        let (length, line_break): (_, &[u8]) = loop {
            let rest = data.get(at..).unwrap_or_default();
            let found = memchr3(b'\n', b'\r', special, rest).map(|found| at + found);
            match found.map(|found| (found, &data[found..])) {
                None | Some((_, b"\r")) if !at_end => return Ok(None),
                None => break (data.len(), b""),
                Some((end, [b'\n', ..])) => break (end, b"\n"),
                Some((end, [b'\r', b'\n', ..])) => break (end, b"\r\n"),
                Some((end, [b'\r', ..])) => break (end, b"\r"),
                Some((backslash, _)) if !csv => at = backslash + 2,
                Some((open, _)) => match quoted(&self.dialect, &data[open + 1..], |_| {}) {
                    Some(length) => at = open + 1 + length,
                    None if at_end => return Err(bad_format("unterminated CSV quoted field")),
                    None => return Ok(None),
                },
            }
        };
        Ok(Some(Row {
            length,
            line_break,
            has_escapes: at > 0,
        }))
    }

    fn check_line_break(&mut self, found: &'static [u8]) -> Result<()> {
        if found.is_empty() || *self.line_break.get_or_insert(found) == found {
            return Ok(());
        }
        Err(
            bad_format("a line does not end the way the first line does").hint(
                "Use one kind of line ending. Inside a value, quote a line break in CSV, \
             and write it as \\n or \\r in text.",
            ),
        )
    }

    fn read_row(&mut self, row: &str, has_escapes: bool, columns: &mut Columns) -> Result<()> {
        let mut rest = Some(row);
        for place in 0..columns.target.width() {
            let Some(text) = rest else {
                let name = &columns.target.column(place).name;
                let error = bad_format(format!("missing data for column \"{name}\""));
                return Err(columns.locate(error, self.line, None));
            };
            let length = self.read_value(text, has_escapes, place, columns);
            let length = length.map_err(|error| columns.locate(error, self.line, Some(place)))?;
            rest = text.get(length + 1..);
        }
        if rest.is_some() {
            let error = bad_format("extra data after last expected column");
            return Err(columns.locate(error, self.line, None));
        }
        Ok(())
    }

    /// Reads the first value of `text`, and returns its length as written.
    #[inline]
    fn read_value(
        &mut self,
        text: &str,
        has_escapes: bool,
        place: usize,
        columns: &mut Columns,
    ) -> Result<usize> {
        let (dialect, bytes) = (&self.dialect, text.as_bytes());
        let length = if !has_escapes {
            let delimiter = bytes.iter().position(|byte| *byte == dialect.delimiter);
            delimiter.unwrap_or(bytes.len())
        } else if dialect.csv {
            unquote(dialect, bytes, &mut self.unescaped)
        } else {
            unescape(dialect.delimiter, bytes, &mut self.unescaped)?
        };
        let written = &text[..length];
        if written == dialect.null && !dialect.force_not_null[place] {
            columns.push_null(place)?;
        } else if !has_escapes || self.unescaped.len() == length {
            columns.parsers[place].push_text(written)?;
        } else if dialect.force_null[place] && self.unescaped == dialect.null.as_bytes() {
            columns.push_null(place)?;
        } else {
            columns.parsers[place].push_text(utf8(&self.unescaped)?)?;
        }
        Ok(length)
    }
}

/// Passes on what follows an opening quote, and returns its length with the closing quote.
fn quoted(dialect: &Dialect, data: &[u8], mut take: impl FnMut(&[u8])) -> Option<usize> {
    let Dialect { quote, escape, .. } = *dialect;
    let mut at = 0;
    loop {
        let mark = at + memchr2(quote, escape, &data[at..])?;
        take(&data[at..mark]);
        match data[mark..] {
            [first, next, ..] if first == escape && (next == quote || next == escape) => {
                take(&[next]);
                at = mark + 2;
            }
            [first, ..] if first == quote => return Some(mark + 1),
            _ => {
                take(&[escape]);
                at = mark + 1;
            }
        }
    }
}

/// Puts the first CSV value of a whole row in `value`, and returns its length as written.
fn unquote(dialect: &Dialect, row: &[u8], value: &mut Vec<u8>) -> usize {
    value.clear();
    let mut at = 0;
    while let Some(&byte) = row.get(at).filter(|byte| **byte != dialect.delimiter) {
        at += 1;
        if byte == dialect.quote {
            let length = quoted(dialect, &row[at..], |part| value.extend_from_slice(part));
            at = length.map_or(row.len(), |length| at + length);
        } else {
            value.push(byte);
        }
    }
    at
}

/// Puts the first value of a row of text in `value`, and returns its length as written.
fn unescape(delimiter: u8, row: &[u8], value: &mut Vec<u8>) -> Result<usize> {
    value.clear();
    let mut at = 0;
    while let Some(&byte) = row.get(at).filter(|byte| **byte != delimiter) {
        let (byte, length) = match row[at..] {
            [b'\\'] => return Err(bad_format("the data ends with a backslash")),
            [b'\\', b'.', ..] => return Err(bad_format("end-of-copy marker is not the last line")),
            [b'\\', b'0'..=b'7', ..] => code(&row[at..], 1, 8),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => code(&row[at..], 2, 16),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', b'f', ..] => (12, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'v', ..] => (11, 2),
            [b'\\', other, ..] => (other, 2),
            _ => (byte, 1),
        };
        value.push(byte);
        at += length;
    }
    Ok(at)
}

/// The byte and length of an escape like `\101` or `\x41`, whose digits follow `prefix` bytes.
fn code(escape: &[u8], prefix: usize, radix: u32) -> (u8, usize) {
    let digits = escape.iter().take(4).skip(prefix);
    let digits = digits.map_while(|digit| char::from(*digit).to_digit(radix));
    let (code, length) = digits.fold((0, prefix), |(code, length), digit| {
        (code * radix + digit, length + 1)
    });
    (code as u8, length)
}
