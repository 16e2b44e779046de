//! `extract` and `date_part`.

use chrono::Datelike;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    Time64MicrosecondType, TimestampMicrosecondType,
};
use serde::{Deserialize, Serialize};

use super::calendar::{DAY, HOUR, MINUTE, SECOND, civil, to_local, zoned};
use super::decimal::with_digits;
use super::kernel::{Kernel, portable};
use super::rows::unary;
use super::term::{Term, no_function};
use super::unit::Unit;
use crate::types::PgType::{self, Date, Interval, Time, Timestamp, Timestamptz};
use crate::types::{Result, Tz};

/// `extract(unit FROM value)`, which is `numeric`.
pub fn extract(args: Vec<Term>, zone: Tz) -> Result<Term> {
    let has_fields = |pg_type| matches!(pg_type, Date | Time | Timestamp | Timestamptz | Interval);
    let (unit, value) = match args.as_slice() {
        [unit, value] if value.is(has_fields) => (Unit::named(unit, value)?, value.clone()),
        _ => return Err(no_function("extract", &args)),
    };
    let pg_type = value.type_or_text();
    let applies = match pg_type {
        _ if unit == Unit::Timezone => pg_type == Timestamptz,
        Date => unit >= Unit::Day,
        Time => unit < Unit::Day || unit == Unit::Epoch,
        Interval => unit <= Unit::Millennium || unit == Unit::Epoch,
        _ => true,
    };
    if !applies {
        return Err(unit.unsupported(pg_type));
    }
    let scale = match unit {
        Unit::Second | Unit::Epoch if pg_type != Date => 6,
        Unit::Millisecond => 3,
        _ => 0,
    };
    let zone = (pg_type == Timestamptz && unit != Unit::Epoch).then_some(zone);
    Ok(Extract { unit, zone }.call(vec![value], with_digits(19, scale)))
}

/// `date_part(unit, value)`, which is `double precision` and takes a date as its midnight.
pub fn date_part(mut args: Vec<Term>, zone: Tz) -> Result<Term> {
    if let [unit, value] = args.as_mut_slice()
        && value.pg_type == Some(Date)
        && Unit::named(unit, value)? < Unit::Day
    {
        *value = value.clone().cast(Timestamp, zone)?;
    }
    extract(args, zone)?.cast(PgType::Float8, zone)
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extract {
    pub unit: Unit,
    pub zone: Option<Tz>,
}

portable!(Extract);

impl Kernel for Extract {
    fn name(&self) -> String {
        zoned(format!("extract_{}", self.unit), self.zone)
    }

    fn sql(&self, args: &[String]) -> String {
        format!("extract({} FROM {})", self.unit, args[0])
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let (array, unit, zone) = (&args[0], self.unit, self.zone.unwrap_or(Tz::UTC));
        match array.data_type() {
            DataType::Date32 => unary::<Date32Type, Decimal128Type>(array, result, |date| {
                let field = of_moment(i64::from(date).saturating_mul(DAY), unit)?;
                Ok(if unit == Unit::Epoch {
                    field / SECOND
                } else {
                    field
                }
                .into())
            }),
            DataType::Time64(_) => {
                unary::<Time64MicrosecondType, Decimal128Type>(array, result, |time| {
                    Ok(of_interval(
                        IntervalMonthDayNano::new(0, 0, time * 1000),
                        unit,
                    ))
                })
            }
            DataType::Interval(_) => {
                unary::<IntervalMonthDayNanoType, Decimal128Type>(array, result, |span| {
                    Ok(of_interval(span, unit))
                })
            }
            _ => unary::<TimestampMicrosecondType, Decimal128Type>(array, result, |at| {
                let local = to_local(at, zone)?;
                Ok(match unit {
                    Unit::Timezone => ((local - at) / SECOND).into(),
                    _ => of_moment(local, unit)?.into(),
                })
            }),
        }
    }
}

/// The field, unscaled: seconds and their fractions are all in microseconds.
fn of_moment(at: i64, unit: Unit) -> Result<i64> {
    let date = match unit {
        Unit::Epoch => return Ok(at),
        Unit::Microsecond | Unit::Millisecond | Unit::Second => return Ok(at.rem_euclid(MINUTE)),
        Unit::Minute => return Ok(at.rem_euclid(HOUR) / MINUTE),
        Unit::Hour => return Ok(at.rem_euclid(DAY) / HOUR),
        _ => civil(at)?.date(),
    };
    // No year, century or millennium is numbered zero.
    let counted = |year: i32, length: i32| {
        let index = i64::from((year - 1).div_euclid(length));
        index + i64::from(index >= 0)
    };
    Ok(match unit {
        Unit::Day => date.day().into(),
        Unit::Dow => date.weekday().num_days_from_sunday().into(),
        Unit::Isodow => date.weekday().number_from_monday().into(),
        Unit::Doy => date.ordinal().into(),
        Unit::Week => date.iso_week().week().into(),
        Unit::Isoyear => counted(date.iso_week().year(), 1),
        Unit::Month => date.month().into(),
        Unit::Quarter => date.quarter().into(),
        Unit::Decade => date.year().div_euclid(10).into(),
        Unit::Century => counted(date.year(), 100),
        Unit::Millennium => counted(date.year(), 1000),
        _ => counted(date.year(), 1),
    })
}

fn of_interval(span: IntervalMonthDayNano, unit: Unit) -> i128 {
    let (months, days) = (i64::from(span.months), i64::from(span.days));
    let time = span.nanoseconds / 1000;
    i128::from(match unit {
        Unit::Microsecond | Unit::Millisecond | Unit::Second => time % MINUTE,
        Unit::Minute => time % HOUR / MINUTE,
        Unit::Hour => time / HOUR,
        Unit::Day => days,
        Unit::Week => days / 7,
        Unit::Month => months % 12,
        Unit::Quarter => months % 12 / 3 + if months < 0 { -1 } else { 1 },
        Unit::Year => months / 12,
        Unit::Decade => months / 120,
        Unit::Century => months / 1200,
        Unit::Millennium => months / 12_000,
        // The epoch counts 365.25 days to a year and 30 to a month.
        _ => {
            let quarter_days = months / 12 * 1461 + (months % 12 * 30 + days) * 4;
            return i128::from(quarter_days) * i128::from(DAY / 4) + i128::from(time);
        }
    })
}
