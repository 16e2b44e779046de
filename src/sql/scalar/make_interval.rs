//! Intervals made from their parts or evened out, and bins of an interval's length.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, IntervalMonthDayNanoArray, PrimitiveArray};
use datafusion::arrow::datatypes::{
    Float64Type, Int32Type, IntervalMonthDayNano, IntervalMonthDayNanoType as Span,
    TimestampMicrosecondType as Micros,
};

use super::calendar::{DAY, HOUR, MINUTE};
use super::cast::out_of_range;
use super::functions::typed;
use super::interval_order::interval_length;
use super::kernel::Kernel;
use super::plain::plain;
use super::rows::{strict, unary};
use super::term::{Term, no_function};
use crate::types::PgType::{self, Float8, Int4, Interval, Timestamp, Timestamptz};
use crate::types::{Result, SqlState, Tz, unsupported};

/// The parameters of `make_interval`, each of which is 0 unless it is given.
pub const INTERVAL_PARTS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

pub fn make_interval(mut args: Vec<Term>) -> Result<Term> {
    args.resize(args.len().max(INTERVAL_PARTS.len()), Term::integer(0));
    let types = [Int4, Int4, Int4, Int4, Int4, Int4, Float8];
    Ok(plain!("make_interval", spans).call(typed("make_interval", &args, &types, 0)?, Interval))
}

fn spans(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let spans: IntervalMonthDayNanoArray = strict(args, |row| {
        let [years, months, weeks, days, hours, minutes] = [0, 1, 2, 3, 4, 5]
            .map(|at| i128::from(args[at].as_primitive::<Int32Type>().value(row)));
        let micros = (args[6].as_primitive::<Float64Type>().value(row) * 1e6).round_ties_even();
        if !micros.is_finite() {
            return Err(out_of_range(Interval));
        }
        let time = hours * i128::from(HOUR) + minutes * i128::from(MINUTE);
        span(
            years * 12 + months,
            weeks * 7 + days,
            time.saturating_add(micros as i128),
        )
    })?;
    Ok(Arc::new(spans))
}

fn span(months: i128, days: i128, micros: i128) -> Result<IntervalMonthDayNano> {
    let nanos = micros.saturating_mul(1000);
    match (months.try_into(), days.try_into(), nanos.try_into()) {
        (Ok(months), Ok(days), Ok(nanos)) => Ok(IntervalMonthDayNano::new(months, days, nanos)),
        _ => Err(out_of_range(Interval)),
    }
}

/// `justify_hours`, `justify_days` or `justify_interval`.
pub fn justify(name: &str, args: &[Term]) -> Result<Term> {
    const ONE_DAY: i128 = DAY as i128;
    let kernel = match name {
        "justify_hours" => plain!("justify_hours", |args, result| {
            unary::<Span, Span>(&args[0], result, |all| {
                let time = interval_length(IntervalMonthDayNano { months: 0, ..all });
                span(all.months.into(), time / ONE_DAY, time % ONE_DAY)
            })
        }),
        "justify_days" => plain!("justify_days", |args, result| {
            unary::<Span, Span>(&args[0], result, |all| {
                let days = i128::from(all.months) * 30 + i128::from(all.days);
                span(days / 30, days % 30, (all.nanoseconds / 1000).into())
            })
        }),
        _ => plain!("justify_interval", |args, result| {
            unary::<Span, Span>(&args[0], result, |all| {
                let time = interval_length(all);
                span(time / ONE_DAY / 30, time / ONE_DAY % 30, time % ONE_DAY)
            })
        }),
    };
    Ok(kernel.call(typed(name, args, &[Interval], 0)?, Interval))
}

/// `date_bin(stride, moment, origin)`.
pub fn date_bin(args: Vec<Term>, zone: Tz) -> Result<Term> {
    let [stride, moments @ ..] = args.as_slice() else {
        return Err(no_function("date_bin", &args));
    };
    if moments.len() != 2 || !stride.fits(Interval) || !moments.iter().all(|m| m.fits(Timestamptz))
    {
        return Err(no_function("date_bin", &args));
    }
    let is_local = moments.iter().all(|moment| moment.fits(Timestamp))
        && moments
            .iter()
            .any(|moment| moment.pg_type == Some(Timestamp));
    let result = if is_local { Timestamp } else { Timestamptz };
    let args = args.into_iter().zip([Interval, result, result]);
    let args = args.map(|(arg, to)| arg.cast(to, zone));
    Ok(plain!("date_bin", bins).call(args.collect::<Result<_>>()?, result))
}

fn bins(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    let starts: PrimitiveArray<Micros> = strict(args, |row| {
        let stride = args[0].as_primitive::<Span>().value(row);
        let [at, origin] =
            [1, 2].map(|at| i128::from(args[at].as_primitive::<Micros>().value(row)));
        match interval_length(stride) {
            _ if stride.months != 0 => Err(unsupported("a stride of months or years")),
            ..=0 => Err(SqlState::DATETIME_OVERFLOW.error("stride must be greater than zero")),
            length => i64::try_from(at - (at - origin).rem_euclid(length))
                .map_err(|_| out_of_range(result)),
        }
    })?;
    Ok(Arc::new(starts.with_data_type(result.arrow())))
}
