//! Settles how one file writes numbers and dates, from the values that can be read in only one way.
//!
//! `01/02/2024` is the first of February if its column also has `25/02/2024`. The first chunk
//! nearly always shows this. If a value is still in doubt the whole file is surveyed, and after that
//! the other columns are asked. A value that none of them settles is an error.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use super::cells::{Cells, Fault, Form, Syntax};
use super::chunk::Chunk;
use super::options::Options;
use super::spelling::{Readings, Topic};
use crate::types::{Error, Result, SqlState};

/// What the values of one column show.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub topic: Topic,
    /// The readings that every value allows.
    pub readings: Readings,
    has_comma: bool,
}

impl Evidence {
    pub fn none(topic: Topic) -> Self {
        Self {
            topic,
            readings: topic.all_readings(),
            has_comma: false,
        }
    }

    pub fn add(&mut self, text: &str, form: Form) {
        // Integers and ISO dates, which most values are, say nothing.
        let is_silent = match self.topic {
            Topic::Number => !text.bytes().any(|byte| byte == b'.' || byte == b','),
            Topic::Date => {
                matches!(text.as_bytes(), [_, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] if !text.starts_with(' '))
            }
        };
        if form == Form::Null || is_silent {
            return;
        }
        let readings = readings(self.topic, text.trim(), form);
        if readings != Readings::NONE {
            self.readings = self.readings.and(readings);
            self.has_comma |= text.contains(',');
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.readings = self.readings.and(other.readings);
        self.has_comma |= other.has_comma;
    }

    /// The readings to allow, given the evidence of all the columns of the whole file.
    pub fn settle(
        self,
        all: impl Iterator<Item = Self>,
        has_semicolons: bool,
        is_integer: bool,
    ) -> Readings {
        let open = self.topic.all_readings();
        let alike = all.filter(|other| other.topic == self.topic);
        let shared = alike.fold(open, |shared, other| shared.and(other.readings));
        match (self.topic, shared) {
            _ if self.readings == Readings::NONE => open,
            (_, Readings::NONE) => self.readings,
            (Topic::Date, _) | (_, Readings::POINT) => shared,
            // Only where semicolons leave the comma free is one column's proof enough for another.
            (_, Readings::COMMA) if has_semicolons => shared,
            // With no sign of anything else, `1.234` is what it is to every program.
            _ if shared == open && !(self.has_comma || has_semicolons || is_integer) => {
                Readings::POINT
            }
            _ => self.readings,
        }
    }
}

/// A number of JSON's own always has a decimal point.
fn readings(topic: Topic, text: &str, form: Form) -> Readings {
    match (topic, form) {
        (Topic::Number, Form::Json) => topic.readings(text).and(Readings::POINT),
        _ => topic.readings(text),
    }
}

/// A column of numbers or dates.
#[derive(Clone, Copy)]
pub(super) struct Spelled {
    pub field: usize,
    pub topic: Topic,
    pub is_integer: bool,
}

pub(super) struct Conventions {
    /// For each column that is being read.
    columns: Vec<Option<Spelled>>,
    has_semicolons: bool,
    /// What the options or the first chunk allow.
    at_first: Vec<Readings>,
    /// What the whole file allows.
    surveyed: OnceLock<Vec<Readings>>,
    /// Whether a value has been in doubt.
    pub wants_survey: AtomicBool,
}

impl Conventions {
    pub fn new(
        columns: Vec<Option<Spelled>>,
        options: &Options,
        syntax: &Syntax,
        first: &Chunk,
    ) -> Self {
        let mut conventions = Self {
            columns,
            has_semicolons: has_semicolons(syntax),
            at_first: Vec::new(),
            surveyed: OnceLock::new(),
            wants_survey: AtomicBool::new(false),
        };
        let allowed = |evidence: Option<Evidence>| match evidence {
            None => Readings::NONE,
            Some(Evidence {
                topic, readings, ..
            }) => {
                let shown = if readings == Readings::NONE {
                    topic.all_readings()
                } else {
                    readings
                };
                stated(options, topic).unwrap_or(shown)
            }
        };
        // A fault ends the evidence here, and is reported in its turn when the chunk is parsed.
        let (evidence, _) = conventions.gather(syntax, first);
        conventions.at_first = evidence.into_iter().map(allowed).collect();
        conventions
    }

    /// What a chunk shows of each column, up to its first fault.
    pub fn gather(&self, syntax: &Syntax, chunk: &Chunk) -> (Vec<Option<Evidence>>, Option<Fault>) {
        let none = |column: &Option<Spelled>| column.map(|column| Evidence::none(column.topic));
        let mut found = self.columns.iter().map(none).collect_vec();
        let read = syntax.read(chunk, |cells: &Cells| {
            for (evidence, column) in found
                .iter_mut()
                .flatten()
                .zip(self.columns.iter().flatten())
            {
                cells
                    .column(column.field)
                    .for_each(|(text, form)| evidence.add(text, form));
            }
            Ok(())
        });
        (found, read.err())
    }

    pub fn is_surveyed(&self) -> bool {
        self.surveyed.get().is_some()
    }

    /// Takes what the whole file shows. What was settled at first stays so.
    pub fn finish_survey(&self, all: &[Option<Evidence>]) {
        let settle =
            |((evidence, column), at_first): ((&Option<Evidence>, &Option<Spelled>), &Readings)| {
                match evidence.zip(*column) {
                    Some((evidence, column)) if at_first.iter().count() > 1 => evidence.settle(
                        all.iter().flatten().copied(),
                        self.has_semicolons,
                        column.is_integer,
                    ),
                    _ => *at_first,
                }
            };
        let columns = all.iter().zip(&self.columns).zip(&self.at_first);
        self.surveyed.get_or_init(|| columns.map(settle).collect());
    }

    pub fn allowed(&self, column: usize) -> Readings {
        self.surveyed.get().unwrap_or(&self.at_first)[column]
    }

    /// PostgreSQL's spelling of a value of `column`. It is the text itself if this knows no other.
    pub fn respell<'a>(
        &self,
        column: usize,
        (text, form): (&'a str, Form),
        [spelled, other]: &'a mut [String; 2],
    ) -> Result<&'a str> {
        let Some(Spelled { topic, .. }) = self.columns[column] else {
            return Ok(text);
        };
        let possible = readings(topic, text, form);
        if possible == Readings::NONE {
            return Ok(text);
        }
        let allowed = if form == Form::Json {
            possible
        } else {
            possible.and(self.allowed(column))
        };
        let mut readings = allowed.iter();
        let first = readings.next().ok_or_else(|| out_of_line(topic, text))?;
        topic.respell(text, first, spelled);
        for reading in readings {
            topic.respell(text, reading, other);
            if other != spelled {
                self.wants_survey.store(true, Ordering::Relaxed);
                return Err(ambiguous(topic, text, [(first, spelled), (reading, other)]));
            }
        }
        Ok(spelled)
    }
}

pub(super) fn has_semicolons(syntax: &Syntax) -> bool {
    matches!(syntax, Syntax::Lines(lines) if lines.dialect.delimiter == b';')
}

pub(super) fn stated(options: &Options, topic: Topic) -> Option<Readings> {
    match topic {
        Topic::Number => options.decimal,
        Topic::Date => options.date_order,
    }
}

/// The SQLSTATE of a topic's errors, its option, and that option's value for each reading.
fn terms(topic: Topic) -> (SqlState, &'static str, &'static [&'static str]) {
    match topic {
        Topic::Number => (SqlState::INVALID_TEXT, "decimal", &[".", ","]),
        Topic::Date => (
            SqlState::INVALID_DATETIME_FORMAT,
            "date_order",
            &["mdy", "dmy", "ymd"],
        ),
    }
}

fn ambiguous(
    topic: Topic,
    text: &str,
    [(first, one), (second, other)]: [(usize, &String); 2],
) -> Error {
    let (state, option, values) = terms(topic);
    let (first, second) = (values[first], values[second]);
    state
        .error(format!(
            "\"{text}\" is ambiguous: it could be {one} or {other}"
        ))
        .detail("The other values in the file do not settle which.")
        .hint(format!(
            "Set the option {option} to '{first}' for {one}, or to '{second}' for {other}."
        ))
}

fn out_of_line(topic: Topic, text: &str) -> Error {
    let (state, option, _) = terms(topic);
    let what = match topic {
        Topic::Number => "decimal mark",
        Topic::Date => "order of day and month",
    };
    state
        .error(format!("\"{text}\" does not have the {what} of its column"))
        .detail(format!(
            "That comes from the option {option}, or else from the file's other values."
        ))
        .hint(format!(
            "Write the whole column in one way, or correct the option {option}."
        ))
}
