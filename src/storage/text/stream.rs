//! Reads `COPY`'s text and CSV formats by PostgreSQL's rules, from bytes that arrive in pieces.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;

use super::cells::Syntax;
use super::chunk::{Chunk, Cutter, line_break};
use super::dialect::Dialect;
use super::lines::Lines;
use super::parse::{Fit, Parsed, Parser, Request};
use crate::storage::workers::InOrder;
use crate::types::{Result, SqlState};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const END_MARKER: &[u8] = b"\\.";

pub struct StreamReader {
    dialect: Dialect,
    cutter: Cutter,
    /// Becomes the parser once the first line has shown how lines end.
    request: Option<Request>,
    parser: Option<Arc<Parser>>,
    jobs: InOrder<Parsed>,
}

impl StreamReader {
    pub fn new(dialect: Dialect, request: Request) -> Self {
        Self {
            dialect,
            cutter: Cutter::new(),
            request: Some(request),
            parser: None,
            jobs: InOrder::new(),
        }
    }

    /// Takes bytes from the front of `data`, and tells whether [`Self::read`] is due before any more.
    pub fn add(&mut self, data: &mut &[u8]) -> bool {
        let (taken, rest) = data.split_at(data.len().min(self.cutter.room()));
        self.cutter.rest.bytes.extend_from_slice(taken);
        *data = rest;
        self.cutter.room() == 0
    }

    /// Starts on the rows so far, and returns the columns of the chunks that must now be waited
    /// for: at the end, all of them. This blocks.
    pub fn read(&mut self, at_end: bool) -> Result<Vec<Vec<ArrayRef>>> {
        self.cutter.rest.is_last = at_end;
        let mut chunk = self.cutter.cut(|data| self.dialect.last_break(data))?;
        if at_end {
            drop_end_marker(&mut chunk.bytes);
        }
        if !chunk.bytes.is_empty() {
            let parser = self.parser(&mut chunk)?;
            self.jobs.start(move || parser.parse(&chunk));
        }
        let mut done = Vec::new();
        while (at_end || self.jobs.is_full())
            && let Some(parsed) = self.jobs.finish_oldest()
        {
            done.push(parsed?.arrays);
        }
        Ok(done)
    }

    fn parser(&mut self, chunk: &mut Chunk) -> Result<Arc<Parser>> {
        if let Some(request) = self.request.take() {
            if chunk.bytes.starts_with(BYTE_ORDER_MARK) {
                chunk.skip(BYTE_ORDER_MARK.len());
            }
            let end = self.dialect.first_break(&chunk.bytes);
            let line_break = end.map(|end| line_break(&chunk.bytes[end..]));
            if self.dialect.header {
                let header = end.zip(line_break).map(|(end, ending)| end + ending.len());
                // A header whose quote is never closed stays, to be refused as a row would be.
                let whole = [&chunk.bytes[..], b"\n"];
                let is_whole = || self.dialect.first_break(&whole.concat()).is_some();
                chunk.skip(header.unwrap_or_else(|| if is_whole() { whole[0].len() } else { 0 }));
            }
            let lines = Lines {
                dialect: self.dialect.clone(),
                fields: request
                    .columns
                    .iter()
                    .map(|column| column.name.clone())
                    .collect(),
                most_fields: request.columns.len(),
                line_break,
                skips_blank_rows: false,
                trims: false,
                has_footer: Some(false),
            };
            self.parser = Some(Arc::new(Parser {
                fields: (0..request.columns.len()).map(Some).collect(),
                syntax: Arc::new(Syntax::Lines(lines)),
                conventions: None,
                fit: Fit::Round,
                request,
            }));
        }
        self.parser
            .clone()
            .ok_or_else(|| SqlState::INTERNAL.error("a load has no parser"))
    }
}

/// Clients send this marker after the rows of a script. It is data anywhere else in CSV.
fn drop_end_marker(bytes: &mut Vec<u8>) {
    let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if let Some(rows @ ([] | [.., b'\n' | b'\r'])) = line.strip_suffix(END_MARKER) {
        bytes.truncate(rows.len());
    }
}
