//! What the expiry of a table's rows means for its cubes, and for reads of the table itself.
//!
//! Rows expire by one column. Every cube on the table is segmented by that column or by its periods,
//! so that the expired rows are exactly those of some whole segments.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::Model;
use super::algebra::{arms, column_of, without_lossless_casts};
use super::scan::Window;
use super::schedule::Age;
use super::ship::not_shipped;
use super::time::{Calendar, is_instant, parse_time, reading, time_text, times};
use super::truncation::Truncation;
use crate::catalog::{Column, Expiry, Source, StoredAs, Table, TimeRange};
use crate::ops::Parameters;
use crate::storage::table_schema;
use crate::types::{Error, Result, SqlState, Tz};

/// The column that a cube is segmented by, and how its values are cut down to periods, if they are.
fn time_column(model: &Model) -> Option<(&Column, Option<Truncation>)> {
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
pub(super) fn expired_times(model: &Model) -> Result<Option<TimeRange>> {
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
pub(super) fn expired_values(model: &Model, time: &Expr) -> Option<TimeRange> {
    let (column, before) = expiry_of(&model.tables[0])?;
    (time.try_as_col() == Some(&column_of(0, &column.name))).then(|| TimeRange::before(before))
}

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

fn expiry_of(table: &Table) -> Option<(&Column, i64)> {
    let expiry = table.expiry?;
    let column = table
        .columns
        .iter()
        .find(|column| column.number == expiry.column)?;
    Some((column, expiry.before))
}

/// Whether no expired row could pass `filters`, which are bound and name the table's columns.
pub fn avoids_expired(table: &Table, filters: &[Expr], state: &SessionState) -> Result<bool> {
    let Some((column, before)) = expiry_of(table) else {
        return Ok(false);
    };
    let relation = column_of(0, "").relation.expect("a relation has a name");
    let prover = Prover {
        schema: DFSchema::try_from_qualified_schema(relation, &table_schema(table))?,
        time: column_of(0, &column.name).into(),
        expired: TimeRange::before(before),
        state,
    };
    let of_facts = |node: Expr| {
        Ok(match node.try_as_col() {
            Some(column) => Transformed::yes(column_of(0, &column.name).into()),
            None => Transformed::no(node),
        })
    };
    let filters = filters
        .iter()
        .map(|filter| filter.clone().transform_up(of_facts).data());
    prover.all(&filters.try_collect::<_, Vec<_>, _>()?)
}

struct Prover<'a> {
    schema: DFSchema,
    time: Expr,
    expired: TimeRange,
    state: &'a SessionState,
}

impl Prover<'_> {
    /// Whether no expired row passes all of `conditions`.
    fn all(&self, conditions: &[Expr]) -> Result<bool> {
        let window = Window::compile(Some(&self.time), &self.schema, conditions, self.state)?;
        if !window.range(&Parameters::default())?.overlaps(self.expired) {
            return Ok(true);
        }
        for condition in conditions {
            let alternatives = match condition {
                Expr::IsNull(value) if **value == self.time => return Ok(true),
                Expr::InList(list) if !list.negated => {
                    let equal = |item: &Expr| vec![list.expr.as_ref().clone().eq(item.clone())];
                    list.list.iter().map(equal).collect()
                }
                _ => arms(condition),
            };
            let is_simpler = alternatives != [[condition.clone()]];
            if is_simpler
                && alternatives
                    .iter()
                    .map(|arm| self.all(arm))
                    .process_results(|mut arms| arms.all(|avoids| avoids))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
