//! Finds the cells in lines of CSV, or of `COPY`'s text format.
//!
//! A CSV library cannot do this: PostgreSQL tells a quoted empty string from an unquoted one, which
//! is NULL, lets a quote open in the middle of a field, and takes an empty line as a row.

use super::cells::{Cells, Fault, Form, Span};
use super::chunk::line_break;
use super::dialect::{Dialect, bad_format};
use crate::types::{Error, Result, utf8};

/// What a spreadsheet's last row starts with when it sums the others.
const TOTALS: [&str; 5] = ["total", "totals", "grand total", "sum", "subtotal"];

/// What the lines of one load must be like.
pub(super) struct Lines {
    pub dialect: Dialect,
    /// What errors call the fields that each row must have.
    pub fields: Vec<String>,
    /// How many fields a row may have. Those after `fields` must be blank.
    pub most_fields: usize,
    /// How every line must end, if that matters.
    pub line_break: Option<&'static [u8]>,
    pub skips_blank_rows: bool,
    /// Whether spaces around unquoted values are dropped.
    pub trims: bool,
    /// Whether the last row is left out. If no one has said, it must not look like totals.
    pub has_footer: Option<bool>,
}

impl Lines {
    pub fn read(
        &self,
        cells: &mut Cells,
        is_last: bool,
        mut hand_over: impl FnMut(&mut Cells) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Dialect {
            delimiter, quote, ..
        } = self.dialect;
        let data = cells.chunk.as_bytes();
        let is_filled =
            |byte: &u8| !byte.is_ascii_whitespace() && ![delimiter, quote].contains(byte);
        let last_filled = data.iter().rposition(is_filled).filter(|_| is_last);
        let mut records = Records::new(&self.dialect, data, self.trims);
        cells.width = self.fields.len();
        while records.at < data.len() {
            let (start, first) = (records.at, cells.spans.len());
            let fault = |error| Fault::at(start, error);
            let line_break = records.next(cells).map_err(fault)?;
            if self
                .line_break
                .is_some_and(|kind| kind != line_break && !line_break.is_empty())
            {
                return Err(fault(mixed_line_breaks()));
            }
            let row = &cells.spans[first..];
            let is_kept = if self.skips_blank_rows && are_blank(cells, row) {
                cells.blank_rows += u64::from(row.len() == cells.width);
                false
            } else if last_filled.is_some_and(|last| (start..records.at).contains(&last)) {
                !self.is_footer(cells, row).map_err(fault)?
            } else {
                true
            };
            if !is_kept {
                cells.spans.truncate(first);
                continue;
            }
            if cells.spans.len() - first != cells.width {
                self.check_width(cells, &cells.spans[first..])
                    .map_err(fault)?;
                cells.spans.truncate(first + cells.width);
            }
            cells.starts.push(start);
            if cells.is_full() {
                hand_over(cells)?;
            }
        }
        Ok(())
    }

    fn check_width(&self, cells: &Cells, row: &[Span]) -> Result<()> {
        let error = match self.fields.get(row.len()) {
            Some(name) => bad_format(format!("missing data for column \"{name}\"")),
            None if row.len() <= self.most_fields && are_blank(cells, &row[cells.width..]) => {
                return Ok(());
            }
            None => bad_format("extra data after last expected column"),
        };
        if !self.dialect.is_file {
            return Err(error);
        }
        let delimiter = char::from(self.dialect.delimiter);
        Err(error
            .detail(format!("With the delimiter {delimiter:?}, its number of fields is {}, not {}.", row.len(), cells.width))
            .hint("Quote the values that hold the delimiter. The options delimiter, skip and footer set another delimiter, and leave out lines above and below the table."))
    }

    fn is_footer(&self, cells: &Cells, row: &[Span]) -> Result<bool> {
        if let Some(has_footer) = self.has_footer {
            return Ok(has_footer);
        }
        let mut texts = row.iter().map(|span| cells.text(*span).trim());
        let label = texts.find(|text| !text.is_empty()).unwrap_or_default();
        let is_total = |word: &&str| word.eq_ignore_ascii_case(label.trim_end_matches(':'));
        if TOTALS.iter().any(is_total)
            && texts.any(|text| text.contains(|c: char| c.is_ascii_digit()))
        {
            return Err(bad_format(format!(
                "the last row starts with \"{label}\", and may be a sum of the others"
            ))
            .hint("Set the option footer to true to leave it out, or to false to load it."));
        }
        Ok(false)
    }
}

#[inline]
fn are_blank(cells: &Cells, spans: &[Span]) -> bool {
    spans
        .iter()
        .all(|span| span.form != Form::Quoted && cells.text(*span).trim_start().is_empty())
}

fn mixed_line_breaks() -> Error {
    bad_format("a line does not end the way the first line does").hint(
        "Use one kind of line ending. Inside a value, quote a line break in CSV, \
         and write it as \\n or \\r in text.",
    )
}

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
