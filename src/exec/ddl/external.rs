//! `CREATE EXTERNAL TABLE` and `REFRESH TABLE`.

use std::path::Path;
use std::time::Duration;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use itertools::Itertools;
use tokio::task::block_in_place;

use super::table::{check_distinct, column, new_table, skips_existing};
use crate::catalog::{Change, Column, Refresh, Relation, Source, TextFormat, TextSource};
use crate::exec::access::Need;
use crate::exec::load::local_path;
use crate::exec::{Context, Notifier, Outcome, Session};
use crate::sql::interval_length;
use crate::sql::statement::{CreateExternalTable, RelationName};
use crate::storage::text::{FileReader, Options, find_name, infer_columns};
use crate::storage::{FileFormat, FileList, holds};
use crate::types::{
    Error, Format, PgType, Result, SqlState, Tz, parse_value, refuse_clauses, unsupported,
};

pub fn create_external_table(
    session: &mut Session,
    create: &CreateExternalTable,
) -> Result<Outcome> {
    session.check_writable("CREATE EXTERNAL TABLE")?;
    session.context().check_files(false)?;
    let format = match create.format.as_str() {
        "parquet" => FileFormat::Parquet,
        "csv" => FileFormat::Text(TextFormat::Csv),
        "json" => FileFormat::Text(TextFormat::Json),
        other => {
            return Err(unsupported(format!("STORED AS {other}")).hint("Use PARQUET, CSV or JSON."));
        }
    };
    let (refresh, mut options): (Vec<_>, Vec<_>) = create
        .options
        .iter()
        .cloned()
        .partition(|(name, _)| name == "refresh");
    let refresh = refresh
        .first()
        .map_or(Ok(Refresh::Always), |(_, value)| parse_refresh(value))?;
    if let (FileFormat::Parquet, Some((option, _))) = (format, options.first()) {
        return Err(unsupported(format!("the option \"{option}\" for Parquet")));
    }
    let location = local_path(&create.location)?;
    let schema = session.schema_for(&create.name, false)?;
    if skips_existing(session, schema, &create.name.name, create.if_not_exists) {
        return Ok(Outcome::done("CREATE TABLE"));
    }
    let (context, notifier) = (session.context(), session.notifier());
    let (store, mut columns) = (&context.database.store, declared_columns(&context, create)?);
    let source = block_in_place(|| -> Result<_> {
        let list = store.list_location(&location, format)?;
        if list.files.is_empty() && columns.is_empty() {
            return Err(no_files(&location, format));
        }
        let FileFormat::Text(format) = format else {
            match columns.is_empty() {
                true => columns = parquet_columns(&list, &notifier)?,
                false => find_stored_names(&list, &mut columns)?,
            }
            list.files
                .iter()
                .try_for_each(|file| file.check_columns(&columns))?;
            return Ok(Source::Parquet { location, refresh });
        };
        if !options.iter().any(|(name, _)| name == "time_zone") {
            options.push(("time_zone".to_owned(), context.zone.name().to_owned()));
        }
        let text = text_source(&list, format, options, &columns, &notifier)?;
        let column = |(number, (name, pg_type))| Column::new(number, name, pg_type);
        columns = (1..=i16::MAX)
            .zip(text.columns.clone())
            .map(column)
            .collect();
        Ok(Source::Text {
            location,
            refresh,
            text,
        })
    })?;
    let mut table = new_table(&context, schema, &create.name.name, columns)?;
    table.source = source;
    session.add_change(Change::CreateTable(table.clone()), None)?;
    // This reads every text file, so that a bad one fails the statement.
    store.list(&session.context().snapshot, &table)?;
    Ok(Outcome::done("CREATE TABLE"))
}

pub fn refresh_table(session: &mut Session, name: &RelationName) -> Result<Outcome> {
    let context = session.context();
    match context.require(name, Need::Ownership)? {
        Relation::Table(table) if !matches!(table.source, Source::Managed) => {
            context.database.store.refresh(&context.snapshot, table)?;
            Ok(Outcome::done("REFRESH TABLE"))
        }
        _ => Err(SqlState::WRONG_OBJECT_TYPE.error(format!("\"{name}\" is not an external table"))),
    }
}

fn parse_refresh(value: &str) -> Result<Refresh> {
    let time = match parse_value(value.as_bytes(), Format::Text, PgType::Interval, Tz::UTC) {
        _ if value.eq_ignore_ascii_case("manual") => return Ok(Refresh::Manual),
        Ok(ScalarValue::IntervalMonthDayNano(Some(span))) => {
            u64::try_from(interval_length(span)).ok()
        }
        _ => None,
    };
    time.map(|time| Refresh::After(Duration::from_micros(time)))
        .ok_or_else(|| {
            SqlState::INVALID_PARAMETER_VALUE
                .error(format!("invalid value for option \"refresh\": \"{value}\""))
                .hint("Use a time such as '30s', or 'manual'.")
        })
}

fn declared_columns(context: &Context, create: &CreateExternalTable) -> Result<Vec<Column>> {
    let numbered = (1..=i16::MAX).zip(&create.columns);
    let columns = numbered.map(|(number, declared)| {
        refuse_clauses(&[
            (declared.not_null, "NOT NULL in an external table"),
            (declared.default.is_some(), "DEFAULT in an external table"),
            (
                !declared.keys.is_empty(),
                "a constraint in CREATE EXTERNAL TABLE",
            ),
        ])?;
        column(context, number, declared)
    });
    columns.collect()
}

fn no_files(location: &Path, format: FileFormat) -> Error {
    let extensions = format.extensions().join(", .");
    SqlState::UNDEFINED_FILE
        .error(format!(
            "folder {location:?} holds no files to read the columns from"
        ))
        .hint(format!(
            "Add a file whose name ends in one of .{extensions}, or declare the columns."
        ))
}

fn in_no_file(name: &str) -> Error {
    SqlState::UNDEFINED_COLUMN
        .error(format!("none of the files has a column \"{name}\""))
        .hint("Correct its name, or leave it out.")
}

/// How to read text files, with the `declared` columns or else those that the files have.
fn text_source(
    list: &FileList,
    format: TextFormat,
    options: Vec<(String, String)>,
    declared: &[Column],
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

/// Notes what the Parquet files, if there are any, call each declared column.
fn find_stored_names(list: &FileList, columns: &mut [Column]) -> Result<()> {
    let schemas: Vec<_> = list.files.iter().map(|file| file.schema()).try_collect()?;
    let fields = schemas.iter().flat_map(|schema| schema.fields());
    let names = fields.map(|field| field.name()).unique().collect_vec();
    for column in columns.iter_mut().filter(|_| !names.is_empty()) {
        let place = find_name(&column.name, &names)?.ok_or_else(|| in_no_file(&column.name))?;
        column.stored.clone_from(names[place]);
    }
    check_distinct(columns.iter().map(|column| &column.stored))
}

/// Every column that any of the files has, with the widest of its types.
fn parquet_columns(list: &FileList, notifier: &Notifier) -> Result<Vec<Column>> {
    let mut found: Vec<(String, Option<PgType>)> = Vec::new();
    let mut left_out = Vec::new();
    for file in &list.files {
        for field in file.schema()?.fields() {
            let (name, data_type) = (field.name(), field.data_type());
            let pg_type = match (data_type, PgType::from_arrow(data_type)) {
                (DataType::Null, _) => None,
                (_, None | Some(PgType::Interval)) => {
                    if !left_out.contains(name) {
                        let message = format!("column \"{name}\" of type {data_type} is left out");
                        notifier.warning(SqlState::FEATURE_NOT_SUPPORTED, message);
                        left_out.push(name.clone());
                    }
                    continue;
                }
                (_, pg_type) => pg_type,
            };
            match found.iter_mut().find(|(known, _)| known == name) {
                Some((_, known)) => *known = wider(*known, pg_type),
                None => found.push((name.clone(), pg_type)),
            }
        }
    }
    let column = |(number, (name, pg_type)): (_, (_, Option<_>))| {
        Column::new(number, name, pg_type.unwrap_or(PgType::Text))
    };
    Ok((1..=i16::MAX).zip(found).map(column).collect())
}

/// `None` is the type of a column that has only NULLs.
fn wider(known: Option<PgType>, new: Option<PgType>) -> Option<PgType> {
    match (known, new) {
        (Some(known), Some(new)) if holds(new, known) => Some(new),
        _ => known.or(new),
    }
}
