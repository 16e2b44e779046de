//! Which times of a table and of its cubes have expired.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::logical_expr::Expr;

use crate::catalog::{Column, Expiry, Source, Table, TimeRange};
use crate::cube::Model;
use crate::cube::algebra::{column_of, without_lossless_casts};
use crate::cube::ship::not_shipped;
use crate::cube::time::{time_text, times};
use crate::cube::truncation::Truncation;
use crate::types::{Error, Result, SqlState, Tz};

/// The column that a cube is segmented by, and how its values are cut down to periods, if they are.
pub(super) fn time_column(model: &Model) -> Option<(&Column, Option<Truncation>)> {
    let time = without_lossless_casts(model.segment_by.as_ref()?, &model.schema);
    let (truncation, time) = match Truncation::of(time, &model.schema) {
        Some((truncation, input)) => (Some(truncation), input),
        None => (None, time),
    };
    Some((
        model.tables[0].column(&time.try_as_col()?.name)?,
        truncation,
    ))
}

/// The `SEGMENT BY` times of the rows that are before `before`. A period that has any counts whole.
pub fn times_before(model: &Model, before: i64) -> TimeRange {
    let cut = time_column(model).and_then(|(_, truncation)| truncation);
    TimeRange::before(cut.map_or(before, |cut| {
        cut.image(TimeRange {
            start: before,
            end: before,
        })
        .end
    }))
}

/// The `SEGMENT BY` times whose rows have expired. A cube that cannot tell them is refused.
pub fn expired_times(model: &Model) -> Result<Option<TimeRange>> {
    if model.record.shipment.is_some() {
        return Ok(Some(TimeRange::ALL));
    }
    let is_shipped = |table: &&Arc<Table>| table.source == Source::Shipped;
    if let Some(table) = model.tables.iter().find(is_shipped) {
        return Err(not_shipped(table).hint("Define the cube on the server that has them."));
    }
    let zone = model.options.time_zone;
    if let Some(lookup) = model.tables[1..]
        .iter()
        .find(|lookup| lookup.expiry.is_some())
    {
        return Err(expired(lookup, zone)?.hint("It cannot be a cube's lookup."));
    }
    let Some(expiry) = model.tables[0].expiry else {
        return Ok(None);
    };
    match time_column(model) {
        Some((column, _)) if column.number == expiry.column => {
            Ok(Some(times_before(model, expiry.before)))
        }
        _ => {
            Err(expired(&model.tables[0], zone)?
                .hint("A cube on it must be segmented by that column."))
        }
    }
}

/// The values of `time` in the expired rows, if it is the column that they expired by.
pub fn expired_values(model: &Model, time: &Expr) -> Option<TimeRange> {
    let (column, before) = expiry_of(&model.tables[0])?;
    (time.try_as_col() == Some(&column_of(0, &column.name))).then(|| TimeRange::before(before))
}

/// For each of `columns`' rows, which are a table's, whether it has expired.
pub fn expired_rows(table: &Table, expiry: Expiry, columns: &[ArrayRef]) -> BooleanArray {
    let place = table
        .columns
        .iter()
        .position(|column| column.number == expiry.column);
    let times = place
        .map(|place| times(&columns[place]))
        .unwrap_or_default();
    times
        .into_iter()
        .map(|time| TimeRange::before(expiry.before).contains(time))
        .collect()
}

/// The error for a statement that needs a table's expired rows.
pub fn expired(table: &Table, zone: Tz) -> Result<Error> {
    let which = match expiry_of(table) {
        Some((column, before)) => {
            format!(
                "with {} before {}",
                column.name,
                time_text(before, &column.pg_type.arrow(), zone)?
            )
        }
        None => "of some times".into(),
    };
    Ok(SqlState::SNAPSHOT_TOO_OLD.error(format!(
        "the rows of table \"{}\" {which} have expired",
        table.name
    )))
}

pub(super) fn expiry_of(table: &Table) -> Option<(&Column, i64)> {
    let expiry = table.expiry?;
    let column = table.numbered(expiry.column)?;
    Some((column, expiry.before))
}
