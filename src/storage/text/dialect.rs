//! How values are set apart, quoted and escaped in a line.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr2};

use crate::types::{Error, Result, SqlState};

/// How lines of text or CSV are written.
#[derive(Clone)]
pub struct Dialect {
    pub csv: bool,
    pub header: bool,
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: String,
    /// Whether quotes mean what they do to a spreadsheet: one inside a value, as in `5" nail`, is
    /// part of it. To PostgreSQL it opens a quoted stretch.
    pub is_file: bool,
}

impl Dialect {
    /// PostgreSQL's defaults.
    pub fn new(csv: bool) -> Self {
        Self {
            csv,
            header: false,
            delimiter: if csv { b',' } else { b'\t' },
            quote: b'"',
            escape: b'"',
            null: if csv { "" } else { "\\N" }.to_owned(),
            is_file: false,
        }
    }

    /// Refuses marks that could be taken for one another.
    pub fn check(&self) -> Result<()> {
        let Self {
            csv,
            delimiter,
            quote,
            ..
        } = *self;
        let in_null = |byte| self.null.as_bytes().contains(&byte);
        let problem = if csv && delimiter == quote {
            "the delimiter and the quote must be different"
        } else if !csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
            "the delimiter cannot be a character that has a meaning after a backslash"
        } else if in_null(delimiter) || in_null(b'\n') || in_null(b'\r') || (csv && in_null(quote))
        {
            "the null string cannot hold the delimiter, the quote or a line break"
        } else {
            return Ok(());
        };
        Err(SqlState::INVALID_PARAMETER_VALUE.error(problem))
    }

    /// The byte after which delimiters and line breaks may be data.
    pub(super) fn special(&self) -> u8 {
        if self.csv { self.quote } else { b'\\' }
    }

    /// Where the first row's line break starts.
    pub(super) fn first_break(&self, data: &[u8]) -> Option<usize> {
        let first = |run: Range<usize>| Some(run.start + memchr2(b'\n', b'\r', &data[run])?);
        self.plain_runs(data).find_map(first)
    }

    /// Where the last byte that ends a row is.
    pub(super) fn last_break(&self, data: &[u8]) -> Option<usize> {
        let last = |run: Range<usize>| Some(run.start + memrchr2(b'\n', b'\r', &data[run])?);
        let runs: Vec<_> = self.plain_runs(data).collect();
        runs.into_iter().rev().find_map(last)
    }

    /// The stretches outside quotes and escapes, in data that starts with a row.
    fn plain_runs(&self, data: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = next.take().filter(|start| *start < data.len())?;
            let Some(mark) = memchr(self.special(), &data[start..]).map(|found| start + found)
            else {
                return Some(start..data.len());
            };
            next = if !self.csv {
                Some(mark + 2)
            } else if self.opens(&data[..mark]) {
                self.quoted(&data[mark + 1..], |_| {})
                    .map(|length| mark + 1 + length)
            } else {
                Some(mark + 1)
            };
            Some(start..mark)
        })
    }

    /// Whether a quote that follows `before` opens a quoted stretch.
    #[inline]
    pub(super) fn opens(&self, before: &[u8]) -> bool {
        let last = || before.iter().rfind(|byte| !self.is_padding(**byte));
        !self.is_file || last().is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte))
    }

    /// Whether a file may have this byte between a delimiter and a quote.
    #[inline]
    pub(super) fn is_padding(&self, byte: u8) -> bool {
        byte == b' ' && byte != self.delimiter
    }

    /// Passes on where the pieces of what follows an opening quote are, and returns its length
    /// with the closing quote.
    #[inline]
    pub(super) fn quoted(&self, data: &[u8], mut take: impl FnMut(Range<usize>)) -> Option<usize> {
        let Self { quote, escape, .. } = *self;
        let (mut start, mut at) = (0, 0);
        loop {
            let mark = at + memchr2(quote, escape, &data[at..])?;
            match data[mark..] {
                [first, next, ..] if first == escape && (next == quote || next == escape) => {
                    take(start..mark);
                    (start, at) = (mark + 1, mark + 2);
                }
                [first, ..] if first == quote => {
                    take(start..mark);
                    return Some(mark + 1);
                }
                _ => at = mark + 1,
            }
        }
    }

    /// Whether this byte ends a value, outside quotes.
    #[inline]
    pub(super) fn ends_value(&self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// Appends the first value of `COPY`'s text format, and returns its length as written.
    pub(super) fn unescape(&self, row: &[u8], value: &mut Vec<u8>) -> Result<usize> {
        let mut at = 0;
        while let Some(&byte) = row.get(at).filter(|byte| !self.ends_value(**byte)) {
            let (byte, length) = match row[at..] {
                [b'\\'] => return Err(bad_format("the data ends with a backslash")),
                [b'\\', b'.', ..] => {
                    return Err(bad_format("end-of-copy marker is not the last line"));
                }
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

/// The value of an option that names a delimiter, a quote or an escape.
pub fn mark(text: &str) -> Result<u8> {
    match *text.as_bytes() {
        [b'\r' | b'\n'] => Err(SqlState::INVALID_PARAMETER_VALUE
            .error("a delimiter, quote or escape cannot be a line break")),
        [byte] => Ok(byte),
        _ => Err(SqlState::FEATURE_NOT_SUPPORTED
            .error("a delimiter, quote or escape must be one ASCII character")
            .hint("Write a tab as E'\\t'.")),
    }
}

/// The error for data that is not in the format that the statement named.
pub fn bad_format(message: impl Into<String>) -> Error {
    SqlState::BAD_COPY_FORMAT.error(message)
}
