//! `CREATE EXTERNAL TABLE`.

use std::path::Path;

use datafusion::arrow::datatypes::DataType;
use tokio::task::block_in_place;

use super::table::{new_table, skips_existing};
use crate::catalog::{Change, Column, Source};
use crate::exec::{Notifier, Outcome, Session};
use crate::sql::statement::CreateExternalTable;
use crate::storage::{FileList, holds};
use crate::types::{PgType, Result, SqlState, unsupported};

pub fn create_external_table(
    session: &mut Session,
    create: &CreateExternalTable,
) -> Result<Outcome> {
    session.check_writable("CREATE EXTERNAL TABLE")?;
    if create.format != "parquet" {
        return Err(unsupported(format!("STORED AS {}", create.format))
            .hint("External tables read Parquet. Load CSV into a table with COPY."));
    }
    if let Some((option, _)) = create.options.first() {
        return Err(unsupported(format!("the table option \"{option}\"")));
    }
    if create.location.contains("://") {
        return Err(unsupported("a URL as a location").hint("Name a local file or folder."));
    }
    let schema = session.schema_for(&create.name, false)?;
    if !skips_existing(session, schema, &create.name.name, create.if_not_exists) {
        let location = std::path::absolute(&create.location)?;
        let columns = block_in_place(|| {
            let files = session.database.store.list_location(&location)?;
            infer_columns(&location, &files, &session.notifier())
        })?;
        let mut table = new_table(&session.context(), schema, &create.name.name, columns)?;
        table.source = Source::Parquet { location };
        session.add_change(Change::CreateTable(table), None)?;
    }
    Ok(Outcome::done("CREATE TABLE"))
}

/// Every column that any of the files has, with the widest of its types.
fn infer_columns(location: &Path, list: &FileList, notifier: &Notifier) -> Result<Vec<Column>> {
    if list.files.is_empty() {
        return Err(SqlState::UNDEFINED_FILE
            .error(format!("folder {location:?} holds no Parquet files"))
            .hint("The columns are read from files whose names end in .parquet, .parq or .pq."));
    }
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
    let columns: Vec<_> = (1..=i16::MAX).zip(found).map(column).collect();
    for file in &list.files {
        file.check_columns(&columns)?;
    }
    Ok(columns)
}

/// `None` is the type of a column that has only NULLs.
fn wider(known: Option<PgType>, new: Option<PgType>) -> Option<PgType> {
    match (known, new) {
        (Some(known), Some(new)) if holds(new, known) => Some(new),
        _ => known.or(new),
    }
}
