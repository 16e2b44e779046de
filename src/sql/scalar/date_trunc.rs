//! `date_trunc`.

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Date32Type, TimestampMicrosecondType as Micros};
use serde::{Deserialize, Serialize};

use super::calendar::{DAY, HOUR, MINUTE, SECOND, civil, from_local, midnight, to_local, zoned};
use super::cast::out_of_range;
use super::kernel::{Kernel, portable};
use super::rows::unary;
use super::term::{Term, no_function};
use super::time_zone::named_zone;
use super::unit::Unit;
use crate::types::{PgType, Result, Tz};

/// `date_trunc(unit, moment [, zone])`.
pub fn date_trunc(args: Vec<Term>, zone: Tz) -> Result<Term> {
    let (unit, moment, zone) = match args.as_slice() {
        [unit, moment] if moment.fits(PgType::Timestamptz) => (
            unit,
            moment.clone().or_type(PgType::Timestamptz, zone)?,
            zone,
        ),
        [unit, moment, name] if moment.fits(PgType::Timestamptz) => (
            unit,
            moment.clone().cast(PgType::Timestamptz, zone)?,
            named_zone(name, zone)?,
        ),
        _ => return Err(no_function("date_trunc", &args)),
    };
    let unit = Unit::named(unit, &moment)?;
    if unit > Unit::Millennium {
        return Err(unit.unsupported(moment.type_or_text()));
    }
    Ok(match moment.pg_type {
        Some(PgType::Timestamp) => {
            DateTrunc { unit, zone: None }.call(vec![moment], PgType::Timestamp)
        }
        _ => {
            let zone = Some(zone);
            DateTrunc { unit, zone }.call(vec![moment], PgType::Timestamptz)
        }
    })
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DateTrunc {
    pub unit: Unit,
    pub zone: Option<Tz>,
}

portable!(DateTrunc);

impl Kernel for DateTrunc {
    fn name(&self) -> String {
        zoned(format!("date_trunc_{}", self.unit), self.zone)
    }

    fn sql(&self, args: &[String]) -> String {
        format!("date_trunc('{}', {})", self.unit, args[0])
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let zone = self.zone.unwrap_or(Tz::UTC);
        if *args[0].data_type() == DataType::Date32 {
            return unary::<Date32Type, Micros>(&args[0], result, |date| {
                from_local(
                    truncate(i64::from(date).saturating_mul(DAY), self.unit)?,
                    zone,
                )
            });
        }
        unary::<Micros, Micros>(&args[0], result, |at| {
            let local = to_local(at, zone)?;
            let start = truncate(local, self.unit)?;
            // Within a day the offset is kept, so an hour that clocks repeat stays two hours.
            match self.unit < Unit::Day {
                true => Ok(at - (local - start)),
                false => from_local(start, zone),
            }
        })
    }
}

fn truncate(at: i64, unit: Unit) -> Result<i64> {
    let floor = |step: i64, shift: i64| Ok(at - (at + shift).rem_euclid(step));
    let date = match unit {
        Unit::Microsecond => return Ok(at),
        Unit::Millisecond => return floor(1000, 0),
        Unit::Second => return floor(SECOND, 0),
        Unit::Minute => return floor(MINUTE, 0),
        Unit::Hour => return floor(HOUR, 0),
        Unit::Day => return floor(DAY, 0),
        // The epoch fell on a Thursday.
        Unit::Week => return floor(7 * DAY, 3 * DAY),
        _ => civil(at)?.date(),
    };
    let year = date.year();
    let (year, month) = match unit {
        Unit::Month => (year, date.month()),
        Unit::Quarter => (year, date.month0() / 3 * 3 + 1),
        Unit::Decade => (year - year.rem_euclid(10), 1),
        Unit::Century => (year - (year - 1).rem_euclid(100), 1),
        Unit::Millennium => (year - (year - 1).rem_euclid(1000), 1),
        _ => (year, 1),
    };
    let first = NaiveDate::from_ymd_opt(year, month, 1);
    first
        .map(midnight)
        .ok_or_else(|| out_of_range(PgType::Timestamp))
}
