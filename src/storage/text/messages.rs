//! Reads messages that are each one JSON object. A bad one does not stop the others.
//!
//! Values are read by PostgreSQL's rules alone, so what a message means never depends on the ones
//! that came with it.

use std::collections::BTreeMap;
use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder};
use datafusion::arrow::compute::concat;
use itertools::Itertools;
use rayon::prelude::*;

use super::cells::{Cells, Span, Syntax};
use super::dialect::bad_format;
use super::json::Objects;
use super::parse::{Fit, Parser, Request};
use crate::limits::MESSAGES_AT_ONCE;
use crate::storage::workers::WORKERS;
use crate::types::{ColumnParser, Error, Result, utf8};

/// The bytes of some messages, numbered from 0.
#[derive(Default)]
pub struct Messages {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// Why some messages give no row, by their numbers.
pub type Faults = BTreeMap<usize, Error>;

/// A value in each column for each message. Those of a message with a fault mean nothing.
pub struct MessageColumns {
    pub arrays: Vec<ArrayRef>,
    /// For each column, the messages that have no key for it.
    pub absent: Vec<BooleanArray>,
    pub faults: Faults,
}

impl Messages {
    pub fn push(&mut self, message: &[u8]) {
        self.bytes.extend_from_slice(message);
        self.ends.push(self.bytes.len());
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[number]]
    }

    /// Reads them on every core. There must be at least one. This blocks.
    pub fn read(&self, request: Request) -> Result<MessageColumns> {
        let (width, count) = (request.columns.len(), self.count());
        let parser = Parser {
            syntax: Syntax::Json(Objects::of(&request.columns)).into(),
            fields: (0..width).map(Some).collect(),
            conventions: None,
            fit: Fit::Round,
            request,
        };
        let starts = (0..count).into_par_iter().step_by(MESSAGES_AT_ONCE);
        let lots = starts.map(|start| start..count.min(start + MESSAGES_AT_ONCE));
        let lots = lots.map(|numbers| self.read_lot(&parser, numbers));
        let lots: Vec<Lot> = WORKERS.install(|| lots.collect());

        let array = |column: usize| {
            let pieces = lots.iter().map(|lot| &*lot.arrays[column] as &dyn Array);
            concat(&pieces.collect_vec())
        };
        let absent = |column: usize| {
            let mut all = BooleanBufferBuilder::new(count);
            for lot in &lots {
                all.append_buffer(&lot.absent[column].finish_cloned());
            }
            BooleanArray::from(all.finish())
        };
        Ok(MessageColumns {
            arrays: (0..width).map(array).try_collect()?,
            absent: (0..width).map(absent).collect(),
            faults: lots.into_iter().flat_map(|lot| lot.faults).collect(),
        })
    }

    fn read_lot(&self, parser: &Parser, numbers: Range<usize>) -> Lot {
        let Syntax::Json(objects) = &*parser.syntax else {
            unreachable!("messages are JSON");
        };
        let (mut text, mut places, mut faults) = (String::new(), Vec::new(), Faults::new());
        for number in numbers.clone() {
            let start = text.len();
            match utf8(self.get(number)) {
                Ok(message) => text.push_str(message),
                Err(error) => drop(faults.insert(number, error)),
            }
            places.push(start..text.len());
        }
        let mut builders = parser.request.parsers();
        let mut absent = (builders.iter())
            .map(|_| BooleanBufferBuilder::new(numbers.len()))
            .collect_vec();
        let mut cells = Cells::new(&text, builders.len());
        let mut reader = objects.reader("the message");
        for (number, place) in numbers.clone().zip(places) {
            let (first, start) = (cells.spans.len(), place.start);
            let read = reader.read(&mut cells, place).and_then(|()| {
                match cells.spans[first..].iter().all(Span::is_absent) {
                    true => Err(bad_format("the message has no key for any of the columns")),
                    false => Ok(()),
                }
            });
            if let Err(error) = read {
                cells.spans[first..].fill(Span::ABSENT);
                faults.entry(number).or_insert(error);
            }
            for (absent, span) in absent.iter_mut().zip(&cells.spans[first..]) {
                absent.append(span.is_absent());
            }
            cells.starts.push(start);
            if cells.is_full() || number + 1 == numbers.end {
                let first = number + 1 - cells.starts.len();
                parse_cells(parser, &cells, &mut builders, |row, error| {
                    faults.entry(first + row).or_insert(error);
                });
                cells.clear();
            }
        }
        Lot {
            arrays: builders.iter_mut().map(ColumnParser::finish).collect(),
            absent,
            faults,
        }
    }
}

/// One core's share of a [`MessageColumns`].
struct Lot {
    arrays: Vec<ArrayRef>,
    absent: Vec<BooleanBufferBuilder>,
    faults: Faults,
}

/// Adds a value for each cell, with NULL in place of one that is refused.
fn parse_cells(
    parser: &Parser,
    cells: &Cells,
    builders: &mut [ColumnParser],
    mut refuse: impl FnMut(usize, Error),
) {
    for (column, builder) in builders.iter_mut().enumerate() {
        let (mut rows, mut spellings) = (0..cells.starts.len(), Default::default());
        while let Err((row, mut error)) =
            parser.parse_column(column, cells, rows.clone(), builder, &mut spellings)
        {
            let name = &parser.request.columns[column].name;
            error.message = format!("column \"{name}\": {}", error.message);
            refuse(row, *error);
            builder.push_null();
            rows.start = row + 1;
        }
    }
}
