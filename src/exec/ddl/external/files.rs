//! Attaches files, local or on S3.

use super::columns;
use super::location::{located, set_credentials};
use super::options::Unread;
use crate::catalog::{Column, FileSource, Location, Refresh, Source, StoredAs, TextFormat};
use crate::exec::{Context, Notifier};
use crate::sql::statement::CreateExternalTable;
use crate::storage::text::find_name;
use crate::storage::{FileFormat, Survey};
use crate::types::{Error, Result, SqlState, refuse_clauses, unsupported};

pub(super) fn attach(
    context: &Context,
    notifier: &Notifier,
    create: &CreateExternalTable,
    mut columns: Vec<Column>,
    partitions: Vec<Column>,
) -> Result<(Source, Vec<Column>)> {
    let (format, stored_as) = format_of(&create.format)?;
    let (mut options, is_delta) = (Unread(create.options.clone()), stored_as == StoredAs::Delta);
    refuse_clauses(&[(
        is_delta && !partitions.is_empty(),
        "PARTITIONED BY for a Delta table",
    )])?;
    let mut source = FileSource {
        location: located(&create.location, &mut options)?,
        format: stored_as,
        refresh: Refresh::Always,
        partitions: Vec::new(),
        waits_for_success: false,
    };
    set_options(context, &mut source, &mut options)?;
    let mut text_options = Vec::new();
    match format {
        FileFormat::Text(_) => text_options = options.0,
        _ => options.finish(&create.format.to_uppercase())?,
    }
    let survey = context.database.store.survey(&mut source, format)?;
    if is_delta {
        return Ok((
            Source::Files(Box::new(source)),
            columns::logged(&survey.logged, columns, notifier)?,
        ));
    }
    let (list, is_inferred) = (&survey.files, columns.is_empty());
    if list.files.is_empty() && is_inferred {
        return Err(no_files(&source.location, format));
    }
    let mut partitions = settle_partitions(&mut source, &survey, &columns, partitions)?;
    let mut stored = columns
        .iter_mut()
        .filter(|column| !is_key(&survey, column))
        .collect::<Vec<_>>();
    let found = match format {
        FileFormat::Text(format) => {
            if !text_options.iter().any(|(name, _)| name == "time_zone") {
                text_options.push(("time_zone".to_owned(), context.zone.name().to_owned()));
            }
            let text = columns::text_source(list, format, text_options, &stored, notifier)?;
            let found = text
                .columns
                .iter()
                .map(|(name, pg_type)| Column::new(0, name.clone(), *pg_type));
            let found = found.collect();
            source.format = StoredAs::Text(text);
            found
        }
        _ if is_inferred => columns::of_files(list, notifier)?,
        _ => {
            columns::find_stored_names(list, &mut stored)?;
            Vec::new()
        }
    };
    if is_inferred {
        let is_partition = |column: &Column| {
            partitions
                .iter()
                .any(|key| key.name.eq_ignore_ascii_case(&column.name))
        };
        columns = found
            .into_iter()
            .filter(|column| !is_partition(column))
            .collect();
    }
    if !matches!(format, FileFormat::Text(_)) {
        let stored = columns
            .iter()
            .filter(|column| !is_key(&survey, column))
            .cloned()
            .collect::<Vec<_>>();
        list.files
            .iter()
            .try_for_each(|file| file.check_columns(&stored))?;
    }
    columns.append(&mut partitions);
    Ok((Source::Files(Box::new(source)), columns))
}

fn format_of(name: &str) -> Result<(FileFormat, StoredAs)> {
    Ok(match name {
        "parquet" => (FileFormat::Parquet, StoredAs::Parquet),
        "delta" => (FileFormat::Parquet, StoredAs::Delta),
        "orc" => (FileFormat::Orc, StoredAs::Orc),
        // How to read text is known only once the files have been seen.
        "csv" => (FileFormat::Text(TextFormat::Csv), StoredAs::Parquet),
        "json" => (FileFormat::Text(TextFormat::Json), StoredAs::Parquet),
        other => {
            return Err(unsupported(format!("STORED AS {other}"))
                .hint("Use PARQUET, ORC, CSV, JSON, DELTA, POSTGRES or MYSQL."));
        }
    })
}

/// Whether the names of folders hold the column's values.
fn is_key(survey: &Survey, column: &Column) -> bool {
    let mut keys = survey.keys.iter();
    keys.any(|(key, _)| key.eq_ignore_ascii_case(&column.name))
}

/// Notes the folders' keys in `source`, and returns those that follow the declared `columns`.
fn settle_partitions(
    source: &mut FileSource,
    survey: &Survey,
    columns: &[Column],
    mut partitions: Vec<Column>,
) -> Result<Vec<Column>> {
    let has_no_files = survey.files.files.is_empty();
    if let Some(absent) = partitions
        .iter()
        .find(|column| !has_no_files && !is_key(survey, column))
    {
        return Err(SqlState::UNDEFINED_COLUMN
            .error(format!("no folder's name starts with \"{}=\"", absent.name))
            .hint("Correct the name in PARTITIONED BY, or leave it out."));
    }
    if columns.is_empty() && partitions.is_empty() {
        let inferred = survey
            .keys
            .iter()
            .map(|(key, pg_type)| Column::new(0, key.to_lowercase(), *pg_type));
        partitions = inferred.collect();
    }
    // With no files yet, any column may turn out to be a key.
    let keyed = columns
        .iter()
        .filter(|column| is_key(survey, column) || has_no_files)
        .chain(&partitions);
    source.partitions = keyed
        .map(|column| (column.name.clone(), column.pg_type))
        .collect();

    Ok(partitions)
}

/// The options that can be changed later.
pub(super) fn set_options(
    context: &Context,
    source: &mut FileSource,
    options: &mut Unread,
) -> Result<()> {
    source.refresh = options.refresh()?.unwrap_or(source.refresh);
    if source.format != StoredAs::Delta {
        source.waits_for_success = options
            .flag("wait_for_success")?
            .unwrap_or(source.waits_for_success);
    }
    match set_credentials(context, &mut source.location, options)? {
        true => context.check_files(false),
        false => Ok(()),
    }
}

/// Notes where the files have a column that is being added.
pub(super) fn find_column(
    context: &Context,
    source: &mut FileSource,
    others: &[Column],
    column: &mut Column,
) -> Result<()> {
    let format = FileFormat::of(&source.format);
    let survey = context.database.store.survey(source, format)?;
    let added = (column.name.clone(), column.pg_type);
    if is_key(&survey, column) {
        source.partitions.retain(|(name, _)| *name != column.name);
        source.partitions.push(added);
        return Ok(());
    }
    match &mut source.format {
        StoredAs::Text(text) => {
            text.columns.retain(|(name, _)| *name != column.name);
            text.columns.push(added);
        }
        StoredAs::Delta => columns::find_logged(&survey.logged, column)?,
        // The files that have it may be yet to come.
        StoredAs::Parquet | StoredAs::Orc => {
            let names = columns::names(&survey.files)?;
            if let Some(at) = find_name(&column.name, &names)? {
                column.stored.clone_from(names[at]);
            }
            let all = [others, std::slice::from_ref(column)].concat();
            let is_stored = |column: &Column| {
                source
                    .partitions
                    .iter()
                    .all(|(key, _)| *key != column.stored)
            };
            let all = all.into_iter().filter(is_stored).collect::<Vec<_>>();
            survey
                .files
                .files
                .iter()
                .try_for_each(|file| file.check_columns(&all))?;
        }
    }
    Ok(())
}

fn no_files(location: &Location, format: FileFormat) -> Error {
    let extensions = format.extensions().join(", .");
    SqlState::UNDEFINED_FILE
        .error(format!(
            "folder \"{location}\" holds no files to read the columns from"
        ))
        .hint(format!(
            "Add a file whose name ends in one of .{extensions}, or declare the columns."
        ))
}
