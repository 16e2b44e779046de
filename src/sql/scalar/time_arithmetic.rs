//! Arithmetic on dates, times, timestamps and intervals.

use chrono::Months;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, DataType, Date32Type, Float64Type, Int32Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType as Span, Time64MicrosecondType as Clock,
    TimestampMicrosecondType as Micros,
};
use datafusion::logical_expr::Operator::{self, Divide, Minus, Multiply, Plus};
use serde::{Deserialize, Serialize};

use super::arithmetic::operator_name;
use super::calendar::{DAY, civil, from_local, micros, to_local, zoned};
use super::cast::out_of_range;
use super::coerce::{Family, family, is_number, wider};
use super::decimal::division_by_zero;
use super::kernel::{Kernel, portable};
use super::rows::binary;
use super::term::{Term, no_operator};
use crate::types::PgType::{
    self, Date, Float8, Int2, Int4, Interval, Time, Timestamp, Timestamptz,
};
use crate::types::{Result, SqlState, Tz};

/// `left op right`, where an operand is not a number.
pub fn plan(left: Term, op: Operator, right: Term, zone: Tz) -> Result<Term> {
    let (a, b) = match (left.pg_type, op, right.pg_type) {
        (Some(a), _, Some(b)) => (a, b),
        (Some(Date), Plus, None) | (None, Plus, Some(Date)) => {
            let (left, right) = (left.type_name(), right.type_name());
            return Err(SqlState::AMBIGUOUS_FUNCTION
                .error(format!("operator is not unique: {left} + {right}"))
                .hint("Cast the other operand to integer for days, or to interval."));
        }
        (Some(a), Minus, None) if a != Time => (a, a),
        (None, Minus, Some(b)) => (b, b),
        (Some(a), Plus | Minus, None) => (a, Interval),
        (None, Plus, Some(b)) => (Interval, b),
        (Some(a), _, None) => (a, Float8),
        (None, _, Some(b)) => (Float8, b),
        (None, _, None) => return Err(no_operator(&left, op, &right)),
    };
    let (operands, swapped) = match signature(a, op, b) {
        Some(found) => (Some(found), false),
        None => (
            signature(b, op, a).filter(|_| matches!(op, Plus | Multiply)),
            true,
        ),
    };
    let (a, b, result) = operands.ok_or_else(|| no_operator(&left, op, &right))?;
    let (left, right) = if swapped {
        (right, left)
    } else {
        (left, right)
    };
    let operands = vec![left.cast(a, zone)?, right.cast(b, zone)?];
    let zone = (result == Timestamptz).then_some(zone);
    Ok(TimeArithmetic { op, zone }.call(operands, result))
}

/// The types of the operands and of the result.
fn signature(a: PgType, op: Operator, b: PgType) -> Option<(PgType, PgType, PgType)> {
    Some(match (a, op, b) {
        (Date, Plus | Minus, Int2 | Int4) => (Date, Int4, Date),
        (Date, Minus, Date) => (Date, Date, Int4),
        (Date | Timestamp, Plus | Minus, Interval | Time) => (Timestamp, Interval, Timestamp),
        (Timestamptz | Time | Interval, Plus | Minus, Interval) => (a, Interval, a),
        (Time, Minus, Time) => (Interval, Interval, Interval),
        (Interval, Multiply | Divide, _) if is_number(b) => (Interval, Float8, Interval),
        (_, Minus, _) if family(a).0 == Family::Moment => (wider(a, b)?, wider(a, b)?, Interval),
        _ => return None,
    })
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TimeArithmetic {
    #[serde(with = "crate::sql::scalar::portable::operator")]
    pub op: Operator,
    zone: Option<Tz>,
}

portable!(TimeArithmetic);

impl Kernel for TimeArithmetic {
    fn name(&self) -> String {
        zoned(operator_name(self.op).into(), self.zone)
    }

    fn sql(&self, args: &[String]) -> String {
        format!("({} {} {})", args[0], self.op, args[1])
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let overflow = || out_of_range(result);
        let signed = |span: IntervalMonthDayNano| match self.op {
            Minus => span.neg_checked().map_err(|_| overflow()),
            _ => Ok(span),
        };
        match (result, args[1].data_type()) {
            (Date, _) => binary::<Date32Type, Int32Type, Date32Type>(args, result, |date, days| {
                let days = if self.op == Minus {
                    -i64::from(days)
                } else {
                    days.into()
                };
                let date = i64::from(date) + days;
                civil(date.saturating_mul(DAY)).map_err(|_| overflow())?;
                Ok(date as i32)
            }),
            (Int4, _) => binary::<Date32Type, Date32Type, Int32Type>(args, result, |a, b| {
                a.checked_sub(b).ok_or_else(overflow)
            }),
            (Time, _) => binary::<Clock, Span, Clock>(args, result, |time, span| {
                Ok((time + signed(span)?.nanoseconds / 1000).rem_euclid(DAY))
            }),
            (Timestamp | Timestamptz, _) => {
                binary::<Micros, Span, Micros>(args, result, |at, span| {
                    add(at, signed(span)?, self.zone.unwrap_or(Tz::UTC))
                })
            }
            (_, DataType::Timestamp(..)) => binary::<Micros, Micros, Span>(args, result, |a, b| {
                let gap = a.checked_sub(b).ok_or_else(overflow)?;
                Ok(IntervalMonthDayNano::new(
                    0,
                    (gap / DAY) as i32,
                    gap % DAY * 1000,
                ))
            }),
            (_, DataType::Float64) => {
                binary::<Span, Float64Type, Span>(args, result, |span, by| match self.op {
                    Multiply => scale(span, |part| part * by),
                    _ if by == 0.0 => Err(division_by_zero()),
                    _ => scale(span, |part| part / by),
                })
            }
            _ => binary::<Span, Span, Span>(args, result, |a, b| {
                a.add_checked(signed(b)?).map_err(|_| overflow())
            }),
        }
    }
}

/// Adds months and then days on the clock of `zone`, and then the rest as elapsed time.
pub fn add(mut at: i64, span: IntervalMonthDayNano, zone: Tz) -> Result<i64> {
    let overflow = || out_of_range(Timestamp);
    if span.months != 0 {
        let (local, months) = (
            civil(to_local(at, zone)?)?,
            Months::new(span.months.unsigned_abs()),
        );
        let moved = match span.months > 0 {
            true => local.checked_add_months(months),
            false => local.checked_sub_months(months),
        };
        at = from_local(micros(moved.ok_or_else(overflow)?), zone)?;
    }
    if span.days != 0 {
        let days = i64::from(span.days).saturating_mul(DAY);
        at = from_local(to_local(at, zone)?.saturating_add(days), zone)?;
    }
    let at = at.saturating_add(span.nanoseconds / 1000);
    civil(at).map(|_| at)
}

/// Scales each part. A fraction of a month becomes days, at 30 each, and one of a day becomes time.
fn scale(span: IntervalMonthDayNano, f: impl Fn(f64) -> f64) -> Result<IntervalMonthDayNano> {
    let tidy = |value: f64| (value * 1e6).round_ties_even() / 1e6;
    let (months, days) = (f(span.months.into()), f(span.days.into()));
    let month_days = tidy(months.fract() * 30.0);
    let seconds = tidy((days.fract() + month_days.fract()) * 86_400.0);
    let days = days.trunc() + month_days.trunc() + (seconds / 86_400.0).trunc();
    let time = (f((span.nanoseconds / 1000) as f64) + seconds % 86_400.0 * 1e6).round_ties_even();
    let fits = |value: f64| value.abs() <= f64::from(i32::MAX);
    match (time as i64).checked_mul(1000) {
        Some(nanos) if fits(months) && fits(days) => {
            Ok(IntervalMonthDayNano::new(months as i32, days as i32, nanos))
        }
        _ => Err(out_of_range(Interval)),
    }
}
