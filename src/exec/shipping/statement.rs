//! What the two statements share: their location, their manifest's memory, and their result.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::execution::memory_pool::MemoryReservation;
use itertools::Itertools;

use super::export::export;
use super::import::import;
use crate::catalog::TimeRange;
use crate::cube::Model;
use crate::cube::ship::{Manifest, Moved};
use crate::exec::ddl::{Unread, reachable};
use crate::exec::outcome::result_columns;
use crate::exec::{Database, Outcome, Rows, Session};
use crate::limits::MAX_MANIFEST_BYTES;
use crate::sql::statement::{Direction, ShippingStatement};
use crate::storage::Bundle;
use crate::types::{PgType, Result, ResultColumn, SqlState};

/// A manifest is held as text, as values, and as the catalog's records.
const MANIFEST_COPIES: u64 = 6;

/// What a statement did.
pub(super) struct Report {
    pub model: Arc<Model>,
    pub segments: usize,
    pub missing: Vec<TimeRange>,
    pub moved: Moved,
}

pub fn columns() -> Arc<[ResultColumn]> {
    result_columns([
        ("cube_name", PgType::Text),
        ("segments", PgType::Int8),
        ("files", PgType::Int8),
        ("bytes", PgType::Int8),
        ("not_shipped", PgType::Text),
    ])
}

pub async fn run(session: &mut Session, statement: &ShippingStatement) -> Result<Outcome> {
    let (context, mut options) = (session.context(), Unread(statement.options.clone()));
    context.check_files(statement.direction != Direction::Import)?;
    let location = reachable(&context, &statement.location, &mut options)?;
    let (tag, report) = match &statement.direction {
        Direction::Export { cube, slice } => {
            options.finish("EXPORT CUBE")?;
            let report = export(session, cube, slice.as_deref(), location).await?;
            ("EXPORT CUBE", report)
        }
        Direction::Import => {
            let (name, schema) = (options.take("name"), options.take("schema"));
            options.finish("IMPORT CUBE")?;
            (
                "IMPORT CUBE",
                import(session, location, name, schema).await?,
            )
        }
    };
    let Report { model, moved, .. } = &report;
    let missing = report.missing.iter().map(|&range| model.range_text(range));
    let missing = missing.collect::<Result<Vec<_>>>()?.join(", ");
    let missing = Some(missing).filter(|missing| !missing.is_empty());
    if let Some(missing) = &missing {
        let message = format!(
            "some times are not shipped, so a query that reaches them will fail: {missing}"
        );
        (session.notifier()).warning(SqlState::NOT_IN_PREREQUISITE_STATE, message);
    }
    let text = |text: Option<&str>| Arc::new(StringViewArray::from(vec![text])) as ArrayRef;
    let number = |number: u64| Arc::new(Int64Array::from(vec![number as i64])) as ArrayRef;
    let cells = [
        text(Some(model.name())),
        number(report.segments as u64),
        number(moved.files as u64),
        number(moved.bytes),
        text(missing.as_deref()),
    ];
    let columns = columns();
    let names = columns.iter().map(|column| &column.name);
    let batch = RecordBatch::try_from_iter(names.zip_eq(cells))?;
    Ok(Outcome::Rows(Rows::of(Some(tag), columns, batch)))
}

pub(super) fn read_manifest(
    database: &Database,
    bundle: &Bundle,
) -> Result<(Manifest, MemoryReservation)> {
    let bytes = bundle
        .manifest_bytes()
        .filter(|&own| own <= MAX_MANIFEST_BYTES);
    let bytes = MANIFEST_COPIES * bytes.unwrap_or_default();
    let memory = database.reserve("a bundle's manifest", bytes as usize)?;
    Ok((Manifest::read(bundle)?, memory))
}
