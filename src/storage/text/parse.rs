//! Turns a chunk's cells into typed columns.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::common::ScalarValue;

use super::cells::{Cells, Fault, Form, Syntax};
use super::chunk::Chunk;
use super::conventions::Conventions;
use super::kind::has_zone;
use super::spelling::{Number, Readings};
use crate::types::calendar::DAY;
use crate::types::{ColumnParser, Error, Format, PgType, Result, SqlState, Tz, parse_value};

/// A column to fill.
pub struct Wanted {
    pub name: String,
    pub pg_type: PgType,
    /// The error for a NULL, if the column takes none.
    pub on_null: Option<Error>,
    /// PostgreSQL's options for CSV.
    pub force_null: bool,
    pub force_not_null: bool,
}

impl Wanted {
    /// One that takes NULL, with no options.
    pub fn plain(name: &str, pg_type: PgType) -> Self {
        Self {
            name: name.to_owned(),
            pg_type,
            on_null: None,
            force_null: false,
            force_not_null: false,
        }
    }
}

/// What a reader is to make.
pub struct Request {
    pub columns: Vec<Wanted>,
    /// What errors say is being read.
    pub subject: String,
    /// For times that name none.
    pub zone: Tz,
}

impl Request {
    /// An empty one for each column.
    pub fn parsers(&self) -> Vec<ColumnParser> {
        let parser = |column: &Wanted| ColumnParser::new(column.pg_type, self.zone);
        self.columns.iter().map(parser).collect()
    }
}

/// What is done with a value that its column's type cannot hold as it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// It is rounded, as in an assignment.
    Round,
    Refuse,
    /// It is refused, and so is a number with a zero in front, which would have been inferred as text.
    RefuseAsInferred,
}

pub(super) struct Parser {
    pub request: Request,
    pub syntax: Arc<Syntax>,
    /// Each column's place in a row. One that has none is NULL.
    pub fields: Vec<Option<usize>>,
    /// None for PostgreSQL's own rules.
    pub conventions: Option<Conventions>,
    pub fit: Fit,
}

/// The columns of one chunk.
pub(super) struct Parsed {
    pub arrays: Vec<ArrayRef>,
    pub blank_rows: u64,
}

impl Parser {
    /// The error is that of the first bad row, and in it of the first bad column.
    pub fn parse(&self, chunk: &Chunk) -> Result<Parsed> {
        let (columns, subject) = (&self.request.columns, &self.request.subject);
        let (mut parsers, mut rows) = (self.request.parsers(), 0);
        let mut spellings = Default::default();
        let read = self.syntax.read(chunk, |cells| {
            let (mut good_rows, mut fault) = (cells.starts.len(), None);
            for (column, parser) in parsers.iter_mut().enumerate() {
                if let Err((row, error)) =
                    self.parse_column(column, cells, 0..good_rows, parser, &mut spellings)
                {
                    good_rows = row;
                    fault = Some(Fault {
                        error,
                        offset: cells.starts[row],
                        column: Some(column),
                    });
                }
            }
            rows += good_rows;
            fault.map_or(Ok(()), Err)
        });
        let blank_rows = read.map_err(
            |Fault {
                 error,
                 offset,
                 column,
             }| {
                let column = column.map(|column| columns[column].name.as_str());
                located(*error, subject, chunk.line_at(offset), column)
            },
        )?;
        let array = |column: usize| match self.fields[column] {
            Some(_) => parsers[column].finish(),
            None => new_null_array(&columns[column].pg_type.arrow(), rows),
        };
        Ok(Parsed {
            arrays: (0..columns.len()).map(array).collect(),
            blank_rows,
        })
    }

    /// Adds a column's values in these rows, up to the first that is refused.
    pub fn parse_column(
        &self,
        column: usize,
        cells: &Cells,
        rows: Range<usize>,
        parser: &mut ColumnParser,
        spellings: &mut [String; 2],
    ) -> Result<(), (usize, Box<Error>)> {
        let (wanted, Some(field)) = (&self.request.columns[column], self.fields[column]) else {
            return Ok(());
        };
        let null = match &*self.syntax {
            Syntax::Lines(lines) if wanted.force_null => Some(lines.dialect.null.as_str()),
            _ => None,
        };
        let values = cells
            .column_in(field, rows.clone())
            .map(|(text, form)| match form {
                Form::Null if !wanted.force_not_null => None,
                Form::Quoted if null == Some(text) => None,
                _ => Some(text),
            });
        let first_null = wanted.on_null.as_ref().and_then(|error| {
            let before = values.clone().position(|value| value.is_none())?;
            Some((rows.start + before, error))
        });
        let end = first_null.map_or(rows.end, |(row, _)| row);
        let mut values = values.take(end - rows.start);
        let has_points = self
            .conventions
            .as_ref()
            .is_none_or(|file| file.allowed(column) == Readings::POINT);
        while let Some(text) = parser.push_plain(&mut values, has_points) {
            let row = end - values.len() - 1;
            let pushed = match &self.conventions {
                Some(file) if !is_text(wanted.pg_type) => {
                    self.push_spelled(file, column, cells.cell(row, field), parser, spellings)
                }
                _ => parser.push_text(text),
            };
            pushed.map_err(|error| (row, Box::new(error)))?;
        }
        first_null.map_or(Ok(()), |(row, error)| Err((row, Box::new(error.clone()))))
    }

    fn push_spelled(
        &self,
        conventions: &Conventions,
        column: usize,
        (text, form): (&str, Form),
        parser: &mut ColumnParser,
        spellings: &mut [String; 2],
    ) -> Result<()> {
        let (wanted, text) = (&self.request.columns[column], text.trim());
        if text.is_empty() {
            parser.push_null();
            return wanted.on_null.clone().map_or(Ok(()), Err);
        }
        let spelled = conventions.respell(column, (text, form), spellings)?;
        parser
            .push_text(spelled)
            .map_err(|error| self.explain(error, text, spelled, wanted.pg_type))?;
        if self.fit != Fit::Round && self.is_changed(spelled, wanted.pg_type) {
            return Err(SqlState::DATATYPE_MISMATCH
                .error(format!(
                    "type {} cannot hold \"{text}\" unchanged",
                    wanted.pg_type
                ))
                .hint("Create the table again, and declare a type for this column that can."));
        }
        Ok(())
    }

    /// Whether a type that accepts this value drops some of it.
    fn is_changed(&self, spelled: &str, pg_type: PgType) -> bool {
        let is_midnight = || {
            matches!(parse_value(spelled.as_bytes(), Format::Text, PgType::Timestamp, Tz::UTC),
                Ok(ScalarValue::TimestampMicrosecond(Some(micros), _)) if micros % DAY == 0)
        };
        match (pg_type, Number::read(spelled, 0)) {
            (PgType::Date, _) => spelled.contains(':') && (!is_midnight() || has_zone(spelled)),
            (PgType::Timestamp, _) => has_zone(spelled),
            (_, Some(number)) if self.fit == Fit::RefuseAsInferred && number.has_leading_zero() => {
                true
            }
            (PgType::Numeric(_, scale), Some(number)) => number.scale() > scale.into(),
            _ => false,
        }
    }

    /// Restates the error of a value in the words of the file, with a way out.
    fn explain(&self, mut error: Error, text: &str, spelled: &str, pg_type: PgType) -> Error {
        error.message = error
            .message
            .replace(&format!("\"{spelled}\""), &format!("\"{text}\""));
        let is_serial = matches!(
            pg_type,
            PgType::Date | PgType::Timestamp | PgType::Timestamptz
        ) && Number::read(text, 0).is_some_and(|number| number.whole.len() == 5);
        let hint = if is_serial {
            "This looks like a spreadsheet's count of days. Format its column as dates, and save the file again."
        } else if self.fit == Fit::RefuseAsInferred {
            "The column's type comes from the files that were there when the table was created. Correct the value, or create the table again."
        } else if matches!(*self.syntax, Syntax::Lines(_))
            && !text.contains(|c: char| c.is_ascii_digit())
        {
            "If this stands for a missing value, give it as the option null. If the line is a header, set the option header or skip."
        } else {
            "Correct the value, or read the column as text."
        };
        error.hint.get_or_insert_with(|| hint.to_owned());
        error
    }
}

/// Whether spaces and empty strings are values of this type.
fn is_text(pg_type: PgType) -> bool {
    use PgType::{Bpchar, Bytea, Char, Name, Text, Varchar};
    matches!(pg_type, Text | Varchar(_) | Bpchar(_) | Char | Name | Bytea)
}

/// Adds to an error the line that it is about, and the column if there is one.
pub fn located(mut error: Error, subject: &str, line: u64, column: Option<&str>) -> Error {
    let column = column.map(|name| format!(", column {name}"));
    let location = format!("{subject}, line {line}{}.", column.unwrap_or_default());
    match error.detail.take() {
        Some(detail) => error.detail(format!("{location} {detail}")),
        None => error.detail(location),
    }
}
