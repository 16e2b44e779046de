//! Finds the cells in lines of CSV, or of `COPY`'s text format.
//!
//! A CSV library cannot do this: PostgreSQL tells a quoted empty string from an unquoted one, which
//! is NULL, lets a quote open in the middle of a field, and takes an empty line as a row.

use super::cells::{Cells, Form, Span};
use super::chunk::line_break;
use super::dialect::{Dialect, bad_format};
use crate::types::{Result, utf8};

/// A cursor over the rows of a chunk.
pub(super) struct Records<'a> {
    dialect: &'a Dialect,
    data: &'a [u8],
    trims: bool,
    /// Where the next row starts.
    pub at: usize,
    /// A bit for each delimiter, line break, quote or backslash that is still to come among the
    /// 64 bytes at `block`.
    marks: u64,
    block: usize,
    unescaped: Vec<u8>,
}

impl<'a> Records<'a> {
    pub fn new(dialect: &'a Dialect, data: &'a [u8], trims: bool) -> Self {
        let mut records = Self {
            dialect,
            data,
            trims,
            at: 0,
            marks: 0,
            block: 0,
            unescaped: Vec::new(),
        };
        records.load(0);
        records
    }

    /// Adds the spans of the next row, and returns its line break.
    #[inline]
    pub fn next(&mut self, cells: &mut Cells) -> Result<&'static [u8]> {
        let (dialect, data) = (self.dialect, self.data);
        let (special, null) = (dialect.special(), dialect.null.as_bytes());
        let mut start = self.at;
        loop {
            let mut end = self.next_mark();
            let span = if data.get(end) == Some(&special) {
                let span;
                (span, end) = self.unusual(start, end, cells)?;
                self.skip_to(end + 1);
                span
            } else if self.trims || end - start == null.len() {
                self.plain(start, end)
            } else {
                Span::of(start..end, Form::Plain)
            };
            cells.spans.push(span);
            if data.get(end) != Some(&dialect.delimiter) {
                let line_break = line_break(&data[end..]);
                self.at = end + line_break.len();
                self.skip_to(self.at);
                return Ok(line_break);
            }
            start = end + 1;
        }
    }

    #[inline]
    fn plain(&self, mut start: usize, mut end: usize) -> Span {
        if self.trims {
            start = end - self.data[start..end].trim_ascii_start().len();
            end = start + self.data[start..end].trim_ascii_end().len();
        }
        let is_null = self.data[start..end]
            .iter()
            .eq(self.dialect.null.as_bytes());
        Span::of(start..end, if is_null { Form::Null } else { Form::Plain })
    }

    /// The value at `start`, which has a quote or a backslash at `mark`, and where it ends.
    fn unusual(&mut self, start: usize, mark: usize, cells: &mut Cells) -> Result<(Span, usize)> {
        let (dialect, data, kept) = (self.dialect, self.data, cells.rewritten.len());
        let until = |from: usize, stops: &dyn Fn(u8) -> bool| {
            from + data[from..]
                .iter()
                .take_while(|byte| !stops(**byte))
                .count()
        };
        if !dialect.csv {
            self.unescaped.clear();
            let end = start + dialect.unescape(&data[start..], &mut self.unescaped)?;
            if data[start..end] == *dialect.null.as_bytes() {
                return Ok((Span::ABSENT, end));
            }
            cells.rewritten.push_str(utf8(&self.unescaped)?);
            return Ok((cells.rewritten_since(kept, Form::Plain), end));
        }
        if !dialect.opens(&data[..mark]) {
            let end = until(mark, &|byte| dialect.ends_value(byte));
            return Ok((self.plain(start, end), end));
        }
        let is_end = |at: usize| data.get(at).is_none_or(|byte| dialect.ends_value(*byte));
        let unterminated = || bad_format("unterminated CSV quoted field");
        let (mut pieces, inside) = (0, mark + 1);
        let closed = inside
            + dialect
                .quoted(&data[inside..], |_| pieces += 1)
                .ok_or_else(unterminated)?;
        let end = match dialect.is_file {
            true => until(closed, &|byte| !dialect.is_padding(byte)),
            false => closed,
        };
        if dialect.is_file && !is_end(end) {
            return Err(bad_format("a quoted value goes on after its closing quote")
                .hint("Double each quote that is inside a quoted value, or set the option escape or quote."));
        }
        let mut at = if dialect.is_file { mark } else { start };
        if pieces == 1 && at == mark && is_end(end) {
            return Ok((Span::of(inside..closed - 1, Form::Quoted), end));
        }
        while !(is_end(at) || dialect.is_file && at == closed) {
            let rest = &cells.chunk[at..];
            if data[at] == dialect.quote {
                let keep = |piece| cells.rewritten.push_str(&rest[1..][piece]);
                at += 1 + dialect
                    .quoted(&data[at + 1..], keep)
                    .ok_or_else(unterminated)?;
            } else {
                let next = until(at, &|byte| {
                    byte == dialect.quote || dialect.ends_value(byte)
                });
                cells.rewritten.push_str(&rest[..next - at]);
                at = next;
            }
        }
        Ok((cells.rewritten_since(kept, Form::Quoted), at.max(end)))
    }

    /// Where the next mark is, or the end of the data.
    #[inline]
    fn next_mark(&mut self) -> usize {
        while self.marks == 0 {
            if self.block + 64 >= self.data.len() {
                return self.data.len();
            }
            self.load(self.block + 64);
        }
        let at = self.block + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        at
    }

    #[inline]
    fn skip_to(&mut self, at: usize) {
        match at.saturating_sub(self.block) {
            passed @ ..64 => self.marks &= u64::MAX << passed,
            _ => self.load(at),
        }
    }

    /// Written so that the compiler compares many bytes in one instruction.
    fn load(&mut self, block: usize) {
        let rest = self.data.get(block..).unwrap_or_default();
        let bytes = rest.first_chunk::<64>().copied().unwrap_or_else(|| {
            // Beyond the data, any byte will do that is not ASCII, as every mark is.
            let mut padded = [u8::MAX; 64];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let (delimiter, special) = (self.dialect.delimiter, self.dialect.special());
        let mut found = [0; 64];
        for (found, byte) in found.iter_mut().zip(bytes) {
            *found = u8::from(
                (byte == delimiter) | (byte == special) | (byte == b'\n') | (byte == b'\r'),
            );
        }
        // The product gathers the lowest bit of each of eight bytes in the highest byte.
        let bits =
            |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let eights = found.as_chunks::<8>().0.iter().rev();
        self.marks = eights.fold(0, |marks, eight| marks << 8 | bits(eight));
        self.block = block;
    }
}
