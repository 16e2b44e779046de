//! Intervals compare by length, with 30 days to a month, whereas Arrow compares them part by part.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, IntervalMonthDayNanoArray};
use datafusion::arrow::datatypes::{
    Decimal128Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
};

use super::calendar::DAY;
use super::kernel::Kernel;
use super::plain::{Plain, plain};
use super::rows::unary;
use super::term::Term;
use crate::types::{PgType, Result};

/// An interval's length in microseconds.
pub fn interval_length(span: IntervalMonthDayNano) -> i128 {
    let days = i128::from(span.months) * 30 + i128::from(span.days);
    days * i128::from(DAY) + i128::from(span.nanoseconds / 1000)
}

/// Each interval's [`interval_length`].
pub const LENGTH: Plain = plain!("interval_length", |args, result| {
    unary::<IntervalMonthDayNanoType, Decimal128Type>(&args[0], result, |span| {
        Ok(interval_length(span))
    })
});

/// `GREATEST` or `LEAST` of intervals.
pub fn extreme(greatest: bool, args: Vec<Term>) -> Term {
    let kernel = match greatest {
        true => plain!("greatest", |args, _| longest(args, 1)),
        false => plain!("least", |args, _| longest(args, -1)),
    };
    kernel.call(args, PgType::Interval)
}

fn longest(args: &[ArrayRef], sign: i128) -> Result<ArrayRef> {
    let rows = (0..args[0].len()).map(|row| {
        let present = args.iter().rev().filter(|arg| arg.is_valid(row));
        let spans = present.map(|arg| arg.as_primitive::<IntervalMonthDayNanoType>().value(row));
        spans.max_by_key(|span| sign * interval_length(*span))
    });
    Ok(Arc::new(rows.collect::<IntervalMonthDayNanoArray>()))
}
