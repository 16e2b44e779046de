//! Dates, timestamps and intervals made from their parts: `make_date`, `age` and their kin.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{ArrayRef, AsArray, Date32Array, Time64MicrosecondArray};
use datafusion::arrow::compute::{is_null, nullif, or};
use datafusion::arrow::datatypes::{
    Date32Type, Float64Type, Int32Type, IntervalMonthDayNano, IntervalMonthDayNanoType as Span,
    Time64MicrosecondType, TimestampMicrosecondType as Micros,
};
use itertools::Itertools;

use super::calendar::{DAY, HOUR, MINUTE, SECOND, civil, midnight};
use super::cast::out_of_range;
use super::functions::typed;
use super::kernel::Kernel;
use super::plain::plain;
use super::rows::{binary, strict, unary};
use super::term::{Term, no_function};
use crate::types::PgType::{self, Date, Float8, Int4, Interval, Time, Timestamp, Timestamptz};
use crate::types::{Result, SqlState, Tz};

/// `make_date(year, month, day)`.
pub fn make_date(args: &[Term]) -> Result<Term> {
    Ok(plain!("make_date", dates).call(typed("make_date", args, &[Int4; 3], 0)?, Date))
}

fn dates(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let dates: Date32Array = strict(args, |row| {
        let [year, month, day] =
            [0, 1, 2].map(|arg| args[arg].as_primitive::<Int32Type>().value(row));
        let date = NaiveDate::from_ymd_opt(year + i32::from(year < 0), month as u32, day as u32);
        let date = date.filter(|_| year != 0).ok_or_else(|| {
            SqlState::DATETIME_OVERFLOW.error(format!(
                "date field value out of range: {year}-{month:02}-{day:02}"
            ))
        })?;
        Ok((midnight(date) / DAY) as i32)
    })?;
    Ok(Arc::new(dates))
}

/// `make_time(hour, minute, seconds)`.
pub fn make_time(args: &[Term]) -> Result<Term> {
    Ok(plain!("make_time", times).call(typed("make_time", args, &[Int4, Int4, Float8], 0)?, Time))
}

fn times(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let times: Time64MicrosecondArray = strict(args, |row| {
        let [hour, minute] = [0, 1].map(|at| args[at].as_primitive::<Int32Type>().value(row));
        let micros = (args[2].as_primitive::<Float64Type>().value(row) * 1e6).round_ties_even();
        let fits = (0..60).contains(&minute) && (0.0..=60e6).contains(&micros) && hour >= 0;
        let time = || i64::from(hour) * HOUR + i64::from(minute) * MINUTE + micros as i64;
        let time = fits.then(time).filter(|time| *time <= DAY);
        time.ok_or_else(|| SqlState::DATETIME_OVERFLOW.error("time field value out of range"))
    })?;
    Ok(Arc::new(times))
}

/// `make_timestamp(year, month, day, hour, minute, seconds)`.
pub fn make_timestamp(name: &str, args: &[Term]) -> Result<Term> {
    let moments = plain!("make_timestamp", |args, result| {
        // A NULL in either half leaves the other unchecked.
        let is_null = args
            .iter()
            .map(|arg| is_null(arg))
            .reduce(|a, b| or(&a?, &b?));
        let is_null = is_null.expect("there are six arguments")?;
        let args: Vec<_> = args.iter().map(|arg| nullif(arg, &is_null)).try_collect()?;
        let halves = [dates(&args[..3], Date)?, times(&args[3..], Time)?];
        binary::<Date32Type, Time64MicrosecondType, Micros>(&halves, result, |date, time| {
            Ok(i64::from(date) * DAY + time)
        })
    });
    let args = typed(name, args, &[Int4, Int4, Int4, Int4, Int4, Float8], 0)?;
    Ok(moments.call(args, Timestamp))
}

/// `to_timestamp(seconds since 1970)`.
pub fn from_epoch(args: &[Term]) -> Result<Term> {
    let instants = plain!("to_timestamp", |args, result| {
        unary::<Float64Type, Micros>(&args[0], result, |seconds| {
            let fraction = (seconds.fract() * 1e6).round_ties_even() as i64;
            let micros = (seconds as i64)
                .saturating_mul(SECOND)
                .saturating_add(fraction);
            match seconds.is_nan() {
                true => Err(out_of_range(result)),
                false => civil(micros).map(|_| micros),
            }
        })
    });
    Ok(instants.call(typed("to_timestamp", args, &[Float8], 0)?, Timestamptz))
}

/// `age(later, earlier)`: the years, months and days between two clock times.
pub fn age(args: Vec<Term>, zone: Tz) -> Result<Term> {
    if args.len() != 2 || !args.iter().all(|arg| arg.fits(Timestamptz)) {
        return Err(no_function("age", &args));
    }
    let clocks = args
        .into_iter()
        .map(|arg| arg.or_type(Timestamptz, zone)?.cast(Timestamp, zone));
    let ages = plain!("age", |args, result| binary::<Micros, Micros, Span>(
        args, result, between
    ));
    Ok(ages.call(clocks.collect::<Result<_>>()?, Interval))
}

fn between(a: i64, b: i64) -> Result<IntervalMonthDayNano> {
    let (later, earlier) = (civil(a.max(b))?, civil(a.min(b))?);
    let time = a.max(b).rem_euclid(DAY) - a.min(b).rem_euclid(DAY);
    let mut days = later.day() as i32 - earlier.day() as i32 - i32::from(time < 0);
    let mut months =
        (later.year() - earlier.year()) * 12 + later.month() as i32 - earlier.month() as i32;
    if days < 0 {
        days += i32::from(earlier.num_days_in_month());
        months -= 1;
    }
    let sign = if a < b { -1 } else { 1 };
    let nanos = i64::from(sign) * time.rem_euclid(DAY) * 1000;
    Ok(IntervalMonthDayNano::new(sign * months, sign * days, nanos))
}
