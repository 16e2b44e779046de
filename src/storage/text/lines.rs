//! Which lines of a load are rows, and whether each has the right fields.

use super::cells::{Cells, Fault, Form, Span};
use super::dialect::{Dialect, bad_format};
use super::records::Records;
use crate::types::{Error, Result};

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
