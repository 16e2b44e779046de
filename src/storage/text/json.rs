//! Finds the cells in JSON Lines: an object to a line, and a cell for each of its members.
//!
//! `serde_json` checks each key and value. The object is taken apart here, so that a number keeps
//! every digit as it was written.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use memchr::memchr2;
use serde::de::IgnoredAny;

use super::cells::{Cells, Fault, Form, Span};
use super::dialect::bad_format;
use super::names::find_name;
use super::parse::Wanted;
use crate::types::{Error, PgType, Result};

/// What errors call the text of one object in JSON Lines.
const LINE: &str = "a line";

/// The members to take from each object.
pub(super) struct Objects {
    names: Vec<String>,
    /// Whether a member is wanted as JSON, so that a string keeps its quotes.
    as_json: Vec<bool>,
    /// Whether any object has had the member.
    pub seen: Vec<AtomicBool>,
}

/// Takes objects apart, one after another, and remembers what their keys stand for.
pub(super) struct ObjectReader<'a> {
    objects: &'a Objects,
    /// What errors call the text of one object.
    unit: &'static str,
    places: HashMap<&'a str, Option<usize>>,
    /// The start of the object that last gave each member.
    given: Vec<usize>,
}

impl<'a> ObjectReader<'a> {
    /// Adds a row of spans for the object at this place in the chunk, also if it is refused.
    pub fn read(&mut self, cells: &mut Cells<'a>, object: Range<usize>) -> Result<()> {
        let (objects, chunk, start) = (self.objects, cells.chunk, object.start);
        let first = cells.spans.len();
        cells.spans.resize(first + cells.width, Span::ABSENT);
        let take = |key, value: Range<usize>| {
            let place = match self.places.get(key) {
                Some(place) => *place,
                None => *self
                    .places
                    .entry(key)
                    .or_insert(objects.place_of(&string(key)?)?),
            };
            let Some(place) = place else { return Ok(()) };
            if std::mem::replace(&mut self.given[place], start) == start {
                let name = &objects.names[place];
                return Err(bad_format(format!("an object has two keys for column \"{name}\""))
                    .hint("If they differ in case, declare a column for each, with its name in double quotes."));
            }
            cells.spans[first + place] =
                objects.span(place, start + value.start..start + value.end, cells)?;
            Ok(())
        };
        members(&chunk[object], self.unit, take)
    }
}

impl Objects {
    pub fn of(columns: &[Wanted]) -> Self {
        let member = |column: &Wanted| (column.name.clone(), column.pg_type == PgType::Json);
        Self::new(columns.iter().map(member))
    }

    pub fn reader(&self, unit: &'static str) -> ObjectReader<'_> {
        ObjectReader {
            objects: self,
            unit,
            places: HashMap::default(),
            given: vec![usize::MAX; self.names.len()],
        }
    }

    pub fn new(members: impl Iterator<Item = (String, bool)>) -> Self {
        let (names, as_json): (Vec<_>, _) = members.unzip();
        Self {
            seen: names.iter().map(|_| AtomicBool::new(false)).collect(),
            names,
            as_json,
        }
    }

    pub fn read<'a>(
        &'a self,
        cells: &mut Cells<'a>,
        mut hand_over: impl FnMut(&mut Cells) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut reader = self.reader(LINE);
        cells.width = self.names.len();
        for (start, line) in lines(cells.chunk) {
            let read = reader.read(cells, start..start + line.len());
            read.map_err(|error| Fault::at(start, error))?;
            cells.starts.push(start);
            if cells.is_full() {
                hand_over(cells)?;
            }
        }
        Ok(())
    }

    fn place_of(&self, key: &str) -> Result<Option<usize>> {
        let place = find_name(key, &self.names)?;
        Ok(place.inspect(|place| self.seen[*place].store(true, Ordering::Relaxed)))
    }

    fn span(&self, place: usize, value: Range<usize>, cells: &mut Cells) -> Result<Span> {
        let written = &cells.chunk[value.clone()];
        if written == "null" {
            return Ok(Span::of(value.end..value.end, Form::Null));
        }
        if self.as_json[place] || !written.starts_with('"') {
            return Ok(Span::of(value, Form::Json));
        }
        Ok(match string(written)? {
            Cow::Borrowed(_) => Span::of(value.start + 1..value.end - 1, Form::Quoted),
            Cow::Owned(text) => {
                let kept = cells.rewritten.len();
                cells.rewritten.push_str(&text);
                cells.rewritten_since(kept, Form::Quoted)
            }
        })
    }
}

/// The keys of a chunk's objects, each once, in the order that they first come in.
pub(super) fn keys(chunk: &str) -> Result<Vec<String>, Fault> {
    let (mut seen, mut keys) = (foldhash::HashSet::default(), Vec::new());
    for (start, line) in lines(chunk) {
        let take = |key, _| {
            if seen.insert(key) {
                keys.push(string(key)?.into_owned());
            }
            Ok(())
        };
        members(line, LINE, take).map_err(|error| Fault::at(start, error))?;
    }
    Ok(keys)
}

/// The lines that are not blank, and where each starts.
fn lines(chunk: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    let all = std::iter::from_fn(move || {
        let (start, rest) = (next, chunk.get(next..)?);
        let length = memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        next += length + 1;
        Some((start, &rest[..length]))
    });
    all.filter(|(_, line)| !line.trim_ascii_start().is_empty())
}

/// Passes on each key as it is written, and where its value is in the line.
fn members<'a>(
    line: &'a str,
    unit: &str,
    mut take: impl FnMut(&'a str, Range<usize>) -> Result<()>,
) -> Result<()> {
    let invalid = || not_an_object(line, unit);
    let after = |rest: &'a str, mark: char| rest.trim_ascii_start().strip_prefix(mark);
    let value = |rest: &'a str| {
        let rest = rest.trim_ascii_start();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        Some(rest.split_at(values.byte_offset()))
    };
    let mut rest = after(line, '{').ok_or_else(invalid)?;
    if after(rest, '}').is_none() {
        loop {
            let (key, more) = value(rest)
                .filter(|(key, _)| key.starts_with('"'))
                .ok_or_else(invalid)?;
            let (written, more) = after(more, ':').and_then(value).ok_or_else(invalid)?;
            let end = line.len() - more.len();
            take(key, end - written.len()..end)?;
            rest = more;
            match after(rest, ',') {
                Some(more) => rest = more,
                None => break,
            }
        }
    }
    match after(rest, '}').map(str::trim_ascii) {
        Some("") => Ok(()),
        _ => Err(invalid()),
    }
}

/// The text of a JSON string.
fn string(written: &str) -> Result<Cow<'_, str>> {
    match written.contains('\\') {
        true => serde_json::from_str::<String>(written)
            .map(Cow::Owned)
            .map_err(|_| {
                bad_format(format!(
                    "the string {written} has an escape that is not a character"
                ))
            }),
        false => Ok(written[1..written.len() - 1].into()),
    }
}

fn not_an_object(line: &str, unit: &str) -> Error {
    let cause = match serde_json::from_str::<IgnoredAny>(line) {
        _ if line.trim_ascii_start().starts_with('[') => "It starts an array.".to_owned(),
        Ok(_) => "It is another kind of value.".to_owned(),
        Err(error) => format!(
            "The parser says: {}.",
            error.to_string().replace("line 1 column", "byte")
        ),
    };
    bad_format(format!("{unit} is not one JSON object"))
        .detail(cause)
        .hint("Write JSON Lines: one whole object on each line, with no brackets, commas or comments around them.")
}
