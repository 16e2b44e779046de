//! The column by which a table's rows can expire, and the times at which they can.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;

use super::times::time_column;
use crate::catalog::{Column, Expiry, Source, StoredAs, Table};
use crate::cube::Model;
use crate::cube::schedule::Age;
use crate::cube::time::{Calendar, is_instant, parse_time, reading, time_text};
use crate::types::{Result, SqlState, Tz};

/// The column by which the rows of a table can expire, given its cubes.
pub struct ExpiryColumn<'a> {
    column: &'a Column,
    models: &'a [Arc<Model>],
}

impl<'a> ExpiryColumn<'a> {
    /// `models` are those of every cube that reads the table.
    pub fn of(table: &Table, models: &'a [Arc<Model>]) -> Result<Self> {
        let refuse = |why: String, hint: &str| {
            SqlState::NOT_IN_PREREQUISITE_STATE
                .error(format!("rows of table \"{}\" cannot expire", table.name))
                .detail(why)
                .hint(hint)
        };
        let is_delta =
            matches!(&table.source, Source::Files(files) if files.format == StoredAs::Delta);
        if is_delta || table.source.is_live() {
            return Err(refuse(
                "Rows that have expired could not be told from those that come late.".into(),
                "Copy the rows into a managed table, and let them expire there.",
            ));
        }
        let mut found = None;
        for model in models {
            let name = model.name();
            if model.tables[1..]
                .iter()
                .any(|lookup| lookup.oid == table.oid)
            {
                let why = format!("It is a lookup of cube \"{name}\".");
                return Err(refuse(why, "Only the rows of a fact table expire."));
            }
            let column = time_column(model).map(|(column, _)| column);
            if column.is_none() || found.is_some_and(|first| Some(first) != column) {
                return Err(refuse(
                    format!("Cube \"{name}\" could not tell the expired rows from the others."),
                    "Every cube on the table must be segmented by the same column, or by its periods.",
                ));
            }
            found = column;
        }
        let column = found.ok_or_else(|| {
            refuse(
                "It has no cube, so nothing would count them.".into(),
                "Create a cube with SEGMENT BY first, or remove the rows with DELETE.",
            )
        })?;
        Ok(Self { column, models })
    }

    fn data_type(&self) -> DataType {
        self.column.pg_type.arrow()
    }

    /// The time of a value that is written as text in `zone`, unless it is later than `now`.
    pub fn parse(&self, text: &str, zone: Tz, now: i64) -> Result<i64> {
        let time = parse_time(text, &self.data_type(), zone)?;
        if time > reading(now, &self.data_type(), zone) {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!(
                    "rows cannot expire before {text}, which is in the future"
                ))
                .detail("Expiry cannot be undone, and no row could be read raw until then."));
        }
        Ok(time)
    }

    /// The latest start of a day that is `age` before `now`, and at which rows can expire.
    pub fn older_than(&self, age: Age, now: i64) -> Option<i64> {
        let (data_type, zone) = (self.data_type(), self.models[0].options.time_zone);
        let days = Calendar {
            zone: is_instant(&data_type).then_some(zone),
            ..Calendar::DAYS
        };
        let mut start = days.floor(age.ago(now, &data_type, zone)?);
        // Weeks and months share a start about twice a year. Days of two zones may never do so.
        for _ in 0..100 {
            start = self
                .calendars()
                .fold(start, |time, (_, calendar)| calendar.floor(time));
        }
        Some(start)
    }

    /// The periods of the cubes that cut the column down.
    fn calendars(&self) -> impl Iterator<Item = (&Model, Calendar)> {
        let models = self.models.iter().map(AsRef::as_ref);
        models.filter_map(|model| Some((model, time_column(model)?.1?.calendar)))
    }

    pub fn expiry(&self, before: i64) -> Result<Expiry> {
        if let Some((model, calendar)) = self.calendars().find(|(_, c)| c.floor(before) != before) {
            let text = |time| time_text(time, &self.data_type(), model.options.time_zone);
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!(
                    "{} lies inside a period of cube \"{}\"",
                    text(before)?,
                    model.name()
                ))
                .hint(format!(
                    "Expire the rows before '{}'.",
                    text(calendar.floor(before))?
                )));
        }
        Ok(Expiry {
            column: self.column.number,
            before,
        })
    }
}
