//! Rounds the seconds of a time, as a cast to `timestamp(0)` and its kin does.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{
    Int64Type, IntervalMonthDayNanoType as Span, Time64MicrosecondType as Clock,
    TimestampMicrosecondType as Micros,
};
use datafusion::logical_expr::lit;

use super::calendar::DAY;
use super::cast::out_of_range;
use super::kernel::Kernel;
use super::plain::plain;
use super::rows::binary;
use super::term::Term;
use crate::types::calendar::BINARY_EPOCH;
use crate::types::{PgType, Result};

impl Term {
    /// A time, a timestamp or an interval with at most `digits` after the point.
    pub fn with_precision(self, digits: u64) -> Self {
        let unit = Self::new(lit(10i64.pow(6 - digits.min(6) as u32)), PgType::Int8);
        let pg_type = self.type_or_text();
        plain!("round_seconds", round_seconds).call(vec![self, unit], pg_type)
    }
}

/// A half rounds away from zero, which for PostgreSQL's timestamps is the start of 2000.
fn round_seconds(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    let round = |value: i64, unit: i64| {
        let moved = value.checked_add(value.signum() * (unit / 2));
        Ok(moved.ok_or_else(|| out_of_range(result))? / unit * unit)
    };
    let zero = i64::from(BINARY_EPOCH) * DAY;
    match result {
        PgType::Time => binary::<Clock, Int64Type, Clock>(args, result, round),
        PgType::Interval => binary::<Span, Int64Type, Span>(args, result, |mut span, unit| {
            span.nanoseconds = round(span.nanoseconds, unit * 1000)?;
            Ok(span)
        }),
        _ => binary::<Micros, Int64Type, Micros>(args, result, |at, unit| {
            Ok(round(at - zero, unit)? + zero)
        }),
    }
}
