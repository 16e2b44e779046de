//! An external table's columns, from what its files have.

use datafusion::arrow::datatypes::{DataType, Field};
use itertools::Itertools;

use crate::catalog::{Column, TextFormat, TextSource};
use crate::exec::Notifier;
use crate::storage::text::{FileReader, Options, find_name, infer_columns};
use crate::storage::{FileList, holds};
use crate::types::{Error, PgType, Result, SqlState, Tz};

fn in_no_file(name: &str) -> Error {
    SqlState::UNDEFINED_COLUMN
        .error(format!("none of the files has a column \"{name}\""))
        .hint("Correct its name, or leave it out.")
}

/// How to read text files, with the `declared` columns or else those that the files have.
pub(super) fn text_source(
    list: &FileList,
    format: TextFormat,
    options: Vec<(String, String)>,
    declared: &[&mut Column],
    notifier: &Notifier,
) -> Result<TextSource> {
    let parsed = Options::parse(format, &options, Tz::UTC)?;
    let mut remarks = Vec::new();
    let columns = match declared {
        [] => infer_columns(&list.files, &parsed, &mut remarks)?,
        _ => declared
            .iter()
            .map(|column| (column.name.clone(), column.pg_type))
            .collect(),
    };
    if columns.is_empty() {
        return Err(SqlState::INVALID_TABLE_DEFINITION
            .error("the files are empty, so they show no columns")
            .hint("Declare the columns."));
    }
    let source = TextSource {
        format,
        options,
        columns,
        is_inferred: declared.is_empty(),
    };
    if format == TextFormat::Csv && !list.files.is_empty() {
        let mut missing = (0..source.columns.len()).collect_vec();
        for file in &list.files {
            let reader = FileReader::for_table(file, &source)?;
            missing.retain(|column| !reader.has_column(*column));
            remarks.extend(reader.remarks());
        }
        if let Some(column) = missing.first() {
            return Err(in_no_file(&source.columns[*column].0));
        }
    }
    remarks
        .into_iter()
        .unique()
        .for_each(|remark| notifier.notice(remark));
    Ok(source)
}

pub(super) fn names(list: &FileList) -> Result<Vec<&String>> {
    let schemas: Vec<_> = list.files.iter().map(|file| file.schema()).try_collect()?;
    let fields = schemas.into_iter().flat_map(|schema| schema.fields());
    Ok(fields.map(|field| field.name()).unique().collect())
}

/// Notes what the files, if there are any, call each declared column.
pub(super) fn find_stored_names(list: &FileList, columns: &mut [&mut Column]) -> Result<()> {
    let names = names(list)?;
    // Old versions of Hive kept the names to themselves.
    let is_numbered = |(at, name): (usize, &&String)| **name == format!("_col{at}");
    let by_place = names.iter().enumerate().all(is_numbered);
    for (at, column) in columns.iter_mut().enumerate().filter(|_| !names.is_empty()) {
        let place =
            find_name(&column.name, &names)?.or((by_place && at < names.len()).then_some(at));
        column
            .stored
            .clone_from(names[place.ok_or_else(|| in_no_file(&column.name))?]);
    }
    Ok(())
}

/// Notes what the files of a Delta table call a declared column.
pub(super) fn find_logged(all: &[(Field, String)], column: &mut Column) -> Result<()> {
    let names = all.iter().map(|(field, _)| field.name()).collect_vec();
    let at = find_name(&column.name, &names)?.ok_or_else(|| in_no_file(&column.name))?;
    column.stored.clone_from(&all[at].1);
    Ok(())
}

/// The `declared` columns of a Delta table, or else all that it has.
pub(super) fn logged(
    all: &[(Field, String)],
    mut declared: Vec<Column>,
    notifier: &Notifier,
) -> Result<Vec<Column>> {
    for column in &mut declared {
        find_logged(all, column)?;
    }
    if declared.is_empty() {
        for (field, stored) in all {
            match type_of(field) {
                Some(pg_type) => declared.push(Column {
                    stored: stored.clone(),
                    ..Column::new(0, field.name().clone(), pg_type)
                }),
                None => warn_left_out(
                    notifier,
                    field.name(),
                    &format!("type {}", field.data_type()),
                ),
            }
        }
    }
    Ok(declared)
}

/// Every column that any of the files has, with the widest of its types.
pub(super) fn of_files(list: &FileList, notifier: &Notifier) -> Result<Vec<Column>> {
    let mut found: Vec<(String, Option<PgType>)> = Vec::new();
    let mut left_out = Vec::new();
    for file in &list.files {
        let fields = file.schema()?.fields();
        for field in fields {
            let (name, data_type) = (field.name(), field.data_type());
            let pg_type = match type_of(field) {
                _ if *data_type == DataType::Null => None,
                None => {
                    if !left_out.contains(name) {
                        warn_left_out(notifier, name, &format!("type {data_type}"));
                        left_out.push(name.clone());
                    }
                    continue;
                }
                pg_type => pg_type,
            };
            let is_same = |known: &str| {
                known == name || (known.eq_ignore_ascii_case(name) && fields.find(known).is_none())
            };
            match found.iter_mut().find(|(known, _)| is_same(known)) {
                Some((_, known)) => *known = wider(*known, pg_type),
                None => found.push((name.clone(), pg_type)),
            }
        }
    }
    let column =
        |(name, pg_type): (_, Option<_>)| Column::new(0, name, pg_type.unwrap_or(PgType::Text));
    Ok(found.into_iter().map(column).collect())
}

fn type_of(field: &Field) -> Option<PgType> {
    PgType::from_arrow(field.data_type()).filter(|found| *found != PgType::Interval)
}

pub(super) fn warn_left_out(notifier: &Notifier, column: &str, of: &str) {
    let message = format!("column \"{column}\" of {of} is left out");
    notifier.warning(SqlState::FEATURE_NOT_SUPPORTED, message);
}

/// `None` is the type of a column that has only NULLs.
fn wider(known: Option<PgType>, new: Option<PgType>) -> Option<PgType> {
    match (known, new) {
        (Some(known), Some(new)) if holds(new, known) => Some(new),
        _ => known.or(new),
    }
}
