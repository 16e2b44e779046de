//! Chooses for each column of some text files the narrowest type that holds every value unchanged.

use std::sync::Arc;

use itertools::Itertools;

use super::cells::{Fault, Form, Syntax, not_utf8};
use super::conventions::{Evidence, has_semicolons, stated};
use super::dialect::bad_format;
use super::header::unnamed;
use super::input::Source;
use super::json::{self, Objects};
use super::kind::Kind;
use super::layout::Layout;
use super::names::column_name;
use super::options::Options;
use super::spelling::{Readings, Topic};
use crate::catalog::TextFormat;
use crate::limits::{MAX_COLUMNS, SAMPLE_ROWS};
use crate::storage::DataFile;
use crate::types::{Error, PgType, Result, SqlState};

/// What one file shows of a column.
#[derive(Clone)]
struct Profile {
    kinds: [Kind; 2],
    numbers: Evidence,
    /// How many of the values that were looked at are text, and how many are something else.
    texts: usize,
    others: usize,
    /// The first text, and its line.
    first_text: Option<(String, u64)>,
}

impl Profile {
    fn widen(&mut self, kinds: [Kind; 2]) {
        self.kinds = [0, 1].map(|reading| self.kinds[reading].or(kinds[reading]));
    }

    /// Takes in a cell. `spelled` is a buffer, and `line` tells where the cell is.
    fn add(
        &mut self,
        (text, form): (&str, Form),
        is_json: bool,
        spelled: &mut String,
        line: impl FnOnce() -> u64,
    ) {
        // Only JSON's arrays and objects can still change a column of text.
        if self.texts >= SAMPLE_ROWS && form != Form::Json {
            return;
        }
        let kinds = Kind::of(text.trim(), form, is_json, spelled);
        self.widen(kinds);
        self.numbers.add(text, form);
        if kinds == [Kind::Text; 2] {
            self.texts += 1;
            self.first_text
                .get_or_insert_with(|| (text.to_owned(), line()));
        } else {
            self.others += usize::from(kinds[0] != Kind::Null);
        }
    }

    /// Takes in what later rows show.
    fn merge(&mut self, later: Self) {
        self.widen(later.kinds);
        self.numbers.merge(later.numbers);
        self.texts += later.texts;
        self.others += later.others;
        self.first_text = self.first_text.take().or(later.first_text);
    }

    /// The value that keeps a column from having the type that most of its values have.
    fn stray(&self) -> Option<&(String, u64)> {
        self.first_text
            .as_ref()
            .filter(|_| self.texts < self.others.min(SAMPLE_ROWS))
    }

    fn is_number(&self) -> bool {
        self.kinds
            .iter()
            .any(|kind| matches!(kind, Kind::Number(_)))
    }
}

/// The columns that any of the files has, in the order that they first come in. This reads every row.
pub fn infer_columns(
    files: &[Arc<DataFile>],
    options: &Options,
    remarks: &mut Vec<String>,
) -> Result<Vec<(String, PgType)>> {
    let mut columns: Vec<(String, Kind)> = Vec::new();
    for file in files {
        for (name, kind) in file_columns(file, options, remarks)? {
            match columns.iter().position(|(known, _)| *known == name) {
                Some(at) => columns[at].1 = columns[at].1.or(kind),
                None if columns.len() == MAX_COLUMNS => return Err(too_many_columns()),
                None => columns.push((name, kind)),
            }
        }
    }
    Ok(columns
        .into_iter()
        .map(|(name, kind)| (name, kind.pg_type()))
        .collect())
}

fn file_columns(
    file: &Arc<DataFile>,
    options: &Options,
    remarks: &mut Vec<String>,
) -> Result<Vec<(String, Kind)>> {
    let mut source = Source::open(file, options)?;
    let is_json = options.format == TextFormat::Json;
    let (syntax, names) = if is_json {
        let names = json_names(Source::open(file, options)?)?;
        let members = names.iter().map(|name| (name.clone(), false));
        (Syntax::Json(Objects::new(members)), names)
    } else {
        csv_names(&mut source, options)?
    };
    let empty = Profile {
        kinds: [Kind::Null; 2],
        numbers: Evidence::none(Topic::Number),
        texts: 0,
        others: 0,
        first_text: None,
    };
    let (syntax, width) = (Arc::new(syntax), names.len());
    let has_semicolons = has_semicolons(&syntax);
    let empty = vec![empty; width];
    let all = empty.clone();
    let mut chunks = source.pass(syntax.clone(), move |chunk| {
        let (mut profiles, mut spelled) = (empty.clone(), String::new());
        syntax.read(chunk, |cells| {
            for (field, profile) in profiles.iter_mut().enumerate() {
                for (cell, start) in cells.column(field).zip(&cells.starts) {
                    profile.add(cell, is_json, &mut spelled, || chunk.line_at(*start));
                }
            }
            Ok(())
        })?;
        Ok(profiles)
    });
    let profiles = chunks.fold_ok(all, |mut all, more| {
        all.iter_mut()
            .zip(more)
            .for_each(|(all, more)| all.merge(more));
        all
    })?;
    for (name, profile) in names.iter().zip(&profiles) {
        if let (Kind::Text, Some((text, line))) = (profile.kinds[0], profile.stray()) {
            let path = &file.path;
            remarks.push(format!(
                "column \"{name}\" is text because of \"{text}\" on line {line} of {path:?}"
            ));
        }
    }
    let numbers = || {
        profiles
            .iter()
            .filter(|profile| profile.is_number())
            .map(|profile| profile.numbers)
    };
    let kind = |profile: &Profile| {
        let shown = || profile.numbers.settle(numbers(), has_semicolons, false);
        let readings: Readings = stated(options, Topic::Number).unwrap_or_else(shown);
        // If that leaves two, reading the file will say which value is ambiguous.
        readings
            .iter()
            .fold(Kind::Null, |kind, reading| kind.or(profile.kinds[reading]))
    };
    let mut columns = names
        .into_iter()
        .zip(profiles.iter().map(kind))
        .collect_vec();
    // Delimiters at the ends of the lines make columns that have neither a name nor a value.
    while let Some((name, Kind::Null)) = columns.last()
        && *name == unnamed(columns.len() - 1)
    {
        columns.pop();
    }
    Ok(columns)
}

fn csv_names(source: &mut Source, options: &Options) -> Result<(Syntax, Vec<String>)> {
    let mut with_header = options.clone();
    with_header.header.get_or_insert(true);
    let mut layout =
        Layout::of(&source.cutter.rest, &with_header, &[]).map_err(|fault| source.error(fault))?;
    let refuse = |error| Err(source.error(Fault::at(layout.header_start, error)));
    if options.header.is_none() && layout.header_is_like_data {
        return refuse(
            bad_format("the first row could be a header or data")
                .hint("Set the option header to true or false."),
        );
    }
    let header = layout
        .header
        .take()
        .unwrap_or_else(|| vec![String::new(); layout.lines.most_fields]);
    let name = |(field, name): (usize, &String)| {
        Some(column_name(name))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| unnamed(field))
    };
    let names = header.iter().enumerate().map(name).collect_vec();
    if let Some(name) = names.iter().duplicates().next() {
        return refuse(
            SqlState::DUPLICATE_COLUMN
                .error(format!("the header names column \"{name}\" more than once"))
                .hint("Declare the columns, and set the options header to false and skip to 1."),
        );
    }
    layout.lines.fields.clone_from(&names);
    source.cutter.rest.skip(layout.start);
    Ok((Syntax::Lines(layout.lines), names))
}

fn json_names(source: Source) -> Result<Vec<String>> {
    let chunks = source.pass(
        Arc::new(Syntax::Json(Objects::new([].into_iter()))),
        |chunk| {
            let invalid = |valid: usize| Fault::at(valid, not_utf8(chunk.bytes[valid]));
            json::keys(str::from_utf8(&chunk.bytes).map_err(|error| invalid(error.valid_up_to()))?)
        },
    );
    let names = chunks.flatten_ok().map_ok(|key| column_name(&key));
    let names: Vec<_> = names.process_results(|names| {
        names
            .filter(|name| !name.is_empty())
            .unique()
            .take(MAX_COLUMNS + 1)
            .collect()
    })?;
    match names.len() > MAX_COLUMNS {
        true => Err(too_many_columns()),
        false => Ok(names),
    }
}

fn too_many_columns() -> Error {
    SqlState::LIMIT_EXCEEDED
        .error(format!(
            "the files have more than {MAX_COLUMNS} different columns"
        ))
        .hint("Declare the columns to read.")
}
