//! Attaches files, local or on S3.

use super::columns::{self, in_no_file};
use super::options::{Unread, invalid};
use crate::backend::{Credentials, S3Location, Secret};
use crate::catalog::{Column, FileSource, Location, Refresh, Source, StoredAs, TextFormat};
use crate::exec::load::local_path;
use crate::exec::{Context, Notifier};
use crate::sql::statement::CreateExternalTable;
use crate::storage::FileFormat;
use crate::storage::text::find_name;
use crate::types::{Error, Result, SqlState, refuse_clauses, unsupported};

pub(super) fn attach(
    context: &Context,
    notifier: &Notifier,
    create: &CreateExternalTable,
    mut columns: Vec<Column>,
    mut partitions: Vec<Column>,
) -> Result<(Source, Vec<Column>)> {
    let (format, stored_as) = match create.format.as_str() {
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
    };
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
    let is_key = |column: &Column| {
        survey
            .keys
            .iter()
            .any(|(key, _)| key.eq_ignore_ascii_case(&column.name))
    };
    if let Some(absent) = partitions
        .iter()
        .find(|column| !list.files.is_empty() && !is_key(column))
    {
        return Err(SqlState::UNDEFINED_COLUMN
            .error(format!("no folder's name starts with \"{}=\"", absent.name))
            .hint("Correct the name in PARTITIONED BY, or leave it out."));
    }
    if is_inferred && partitions.is_empty() {
        let inferred = survey
            .keys
            .iter()
            .map(|(key, pg_type)| Column::new(0, key.to_lowercase(), *pg_type));
        partitions = inferred.collect();
    }
    // With no files yet, any column may turn out to be a key.
    let keyed = columns
        .iter()
        .filter(|column| is_key(column) || list.files.is_empty())
        .chain(&partitions);
    source.partitions = keyed
        .map(|column| (column.name.clone(), column.pg_type))
        .collect();

    let mut stored = columns
        .iter_mut()
        .filter(|column| !is_key(column))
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
            .filter(|column| !is_key(column))
            .cloned()
            .collect::<Vec<_>>();
        list.files
            .iter()
            .try_for_each(|file| file.check_columns(&stored))?;
    }
    columns.append(&mut partitions);
    Ok((Source::Files(Box::new(source)), columns))
}

fn located(written: &str, options: &mut Unread) -> Result<Location> {
    let Some((scheme, rest)) = written.split_once("://") else {
        return local_path(written).map(Location::Local);
    };
    if !["s3", "s3a"].contains(&scheme) {
        return Err(unsupported(format!("a location in {scheme}://"))
            .hint("Name a local file or folder, or one in s3://."));
    }
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name = |text: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    if !is_name(bucket) || key.starts_with('/') {
        return Err(SqlState::INVALID_PARAMETER_VALUE
            .error("the location is not a bucket and a key")
            .hint("Write 's3://bucket/folder/', and give the keys in WITH (...)."));
    }
    let (endpoint, region) = (options.take("endpoint"), options.take("region"));
    let is_address =
        |url: url::Url| ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@');
    if endpoint
        .as_ref()
        .is_some_and(|endpoint| !endpoint.parse().is_ok_and(is_address))
    {
        return Err(invalid("endpoint", "...").hint("Write 'https://host:port'."));
    }
    if let Some(region) = region.as_ref().filter(|region| !is_name(region)) {
        return Err(invalid("region", region));
    }
    Ok(Location::S3(S3Location {
        bucket: bucket.to_owned(),
        key: key.to_owned(),
        endpoint,
        region,
        credentials: Credentials::Anonymous,
    }))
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

/// A location that no table has, with the options that say how to reach it.
pub fn reachable(context: &Context, written: &str, options: &mut Unread) -> Result<Location> {
    let mut location = located(written, options)?;
    set_credentials(context, &mut location, options)?;
    Ok(location)
}

/// Says whether the options have any.
fn set_credentials(
    context: &Context,
    location: &mut Location,
    options: &mut Unread,
) -> Result<bool> {
    let Location::S3(at) = location else {
        return Ok(false);
    };
    let [id, secret, token] = ["access_key_id", "secret_access_key", "session_token"]
        .map(|name| options.take(name).map(Secret));
    at.credentials = match (options.take("credentials").as_deref(), id, secret, token) {
        (None, None, None, None) => return Ok(false),
        (None, Some(id), Some(secret), token) => Credentials::Keys { id, secret, token },
        (Some("server"), None, None, None) => {
            context.check_superuser("use the server's own credentials")?;
            Credentials::Server
        }
        _ => {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error("the credentials for S3 are incomplete, or of two kinds")
                .hint("Give access_key_id and secret_access_key, or credentials = 'server', or neither."));
        }
    };
    Ok(true)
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
    if survey
        .keys
        .iter()
        .any(|(key, _)| key.eq_ignore_ascii_case(&column.name))
    {
        source.partitions.retain(|(name, _)| *name != column.name);
        source.partitions.push(added);
        return Ok(());
    }
    match &mut source.format {
        StoredAs::Text(text) => {
            text.columns.retain(|(name, _)| *name != column.name);
            text.columns.push(added);
        }
        StoredAs::Delta => {
            let names = survey
                .logged
                .iter()
                .map(|(field, _)| field.name())
                .collect::<Vec<_>>();
            let at = find_name(&column.name, &names)?.ok_or_else(|| in_no_file(&column.name))?;
            column.stored.clone_from(&survey.logged[at].1);
        }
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
