//! The cells of some rows, before they have types, and the syntaxes that they are found by.

use std::ops::Range;

use memchr::memrchr2;

use super::chunk::Chunk;
use super::json::Objects;
use super::lines::Lines;
use crate::limits::CELLS_AT_ONCE;
use crate::types::{Error, SqlState, utf8};

/// How a cell was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    Quoted,
    /// As the null string, as JSON's `null`, or not at all.
    Null,
    /// As any other JSON but a string.
    Json,
}

/// Where a cell's text is.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: u32,
    end: u32,
    pub form: Form,
    is_rewritten: bool,
}

impl Span {
    pub const ABSENT: Self = Self::of(0..0, Form::Null);

    /// Whether a JSON object has no such member, not even a `null`.
    pub fn is_absent(&self) -> bool {
        self.end == 0 && self.form == Form::Null
    }

    /// A stretch of the chunk.
    #[inline]
    pub const fn of(range: Range<usize>, form: Form) -> Self {
        Self {
            start: range.start as u32,
            end: range.end as u32,
            form,
            is_rewritten: false,
        }
    }
}

/// Few enough rows to stay in the processor's cache while each column is read.
pub(super) struct Cells<'a> {
    pub chunk: &'a str,
    /// The text of the cells that had escapes to remove.
    pub rewritten: String,
    /// `width` for each row.
    pub spans: Vec<Span>,
    pub width: usize,
    /// Where each row starts in the chunk.
    pub starts: Vec<usize>,
    /// How many blank rows were skipped that could have been rows of NULLs.
    pub blank_rows: u64,
}

impl<'a> Cells<'a> {
    pub fn new(chunk: &'a str, width: usize) -> Self {
        Self {
            chunk,
            rewritten: String::new(),
            spans: Vec::new(),
            width,
            starts: Vec::new(),
            blank_rows: 0,
        }
    }

    #[inline]
    pub fn text(&self, span: Span) -> &str {
        let text = if span.is_rewritten {
            &self.rewritten
        } else {
            self.chunk
        };
        &text[span.start as usize..span.end as usize]
    }

    /// The span of what has been rewritten since `start`.
    pub fn rewritten_since(&self, start: usize, form: Form) -> Span {
        Span {
            is_rewritten: true,
            ..Span::of(start..self.rewritten.len(), form)
        }
    }

    pub fn column(&self, field: usize) -> impl ExactSizeIterator<Item = (&str, Form)> + Clone {
        self.column_in(field, 0..self.starts.len())
    }

    pub fn column_in(
        &self,
        field: usize,
        rows: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (&str, Form)> + Clone {
        rows.map(move |row| self.cell(row, field))
    }

    #[inline]
    pub fn cell(&self, row: usize, field: usize) -> (&str, Form) {
        let span = self.spans[row * self.width + field];
        (self.text(span), span.form)
    }

    /// Forgets the rows.
    pub fn clear(&mut self) {
        self.starts.clear();
        self.spans.clear();
        self.rewritten.clear();
    }

    pub fn is_full(&self) -> bool {
        self.spans.len() >= CELLS_AT_ONCE
    }
}

/// An error, and where in its chunk it is.
pub(super) struct Fault {
    pub error: Box<Error>,
    pub offset: usize,
    pub column: Option<usize>,
}

impl Fault {
    pub fn at(offset: usize, error: Error) -> Self {
        Self {
            error: Box::new(error),
            offset,
            column: None,
        }
    }
}

pub(super) enum Syntax {
    Lines(Lines),
    Json(Objects),
}

impl Syntax {
    /// Where the last byte that ends a row is.
    pub fn last_break(&self, data: &[u8]) -> Option<usize> {
        match self {
            Self::Lines(lines) => lines.dialect.last_break(data),
            Self::Json(_) => memrchr2(b'\n', b'\r', data),
        }
    }

    /// Passes on a chunk's cells, some rows at a time, up to the first fault. Counts the blank rows.
    pub fn read(
        &self,
        chunk: &Chunk,
        mut take: impl FnMut(&Cells) -> Result<(), Fault>,
    ) -> Result<u64, Fault> {
        let (text, invalid) = match str::from_utf8(&chunk.bytes) {
            Ok(text) => (text, None),
            Err(error) => {
                let valid = &chunk.bytes[..error.valid_up_to()];
                let rows = &valid[..self.last_break(valid).map_or(0, |at| at + 1)];
                (utf8(rows).unwrap_or_default(), Some(valid.len()))
            }
        };
        let mut cells = Cells::new(text, 0);
        let mut hand_over = |cells: &mut Cells| {
            let taken = take(cells);
            cells.clear();
            taken
        };
        let read = match self {
            Self::Lines(lines) => lines.read(
                &mut cells,
                chunk.is_last && invalid.is_none(),
                &mut hand_over,
            ),
            Self::Json(objects) => objects.read(&mut cells, &mut hand_over),
        };
        hand_over(&mut cells).and(read)?;
        match invalid {
            Some(offset) => Err(Fault::at(offset, not_utf8(chunk.bytes[offset]))),
            None => Ok(cells.blank_rows),
        }
    }
}

pub(super) fn not_utf8(byte: u8) -> Error {
    SqlState::INVALID_ENCODING
        .error(format!("invalid byte sequence for encoding \"UTF8\": {byte:#04x}"))
        .hint("For a file on the server, set the option encoding, such as to 'windows-1252'. Otherwise convert the data to UTF-8.")
}
