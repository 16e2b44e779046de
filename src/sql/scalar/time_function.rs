//! Recognises the expressions that have one value throughout each hour, day or month of a moment.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, Operator};

use super::arithmetic::as_arithmetic;
use super::coerce::{Family, family};
use super::convert::Convert;
use super::date_trunc::DateTrunc;
use super::extract::Extract;
use super::kernel::Kernel;
use super::round::Round;
use super::time_arithmetic::TimeArithmetic;
use super::to_char::ToChar;
use super::unit::Unit;
use crate::types::{PgType, Tz};

/// A period of the calendar, from the shortest. Weeks start on Monday, and straddle months.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Grain {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// An expression that has one value throughout each `grain` of `input`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeFunction<'a> {
    /// A date, a timestamp or, for `extract`, a time or an interval.
    pub input: &'a Expr,
    pub grain: Grain,
    /// The zone that the value depends on. `date_trunc` of a date has one, as it is `timestamptz`.
    pub zone: Option<Tz>,
    /// Whether the value is the start of the grain, so that it keeps the order of `input`.
    pub truncates: bool,
}

/// Describes `date_trunc`, the cast to `date`, `extract` or `to_char`.
pub fn as_time_function(expr: &Expr) -> Option<TimeFunction<'_>> {
    let (args, grain, zone, truncates) = if let Some((kernel, args)) = DateTrunc::called_by(expr) {
        (
            args,
            kernel.unit.grain()?,
            kernel.zone,
            kernel.unit <= Unit::Year,
        )
    } else if let Some((kernel, args)) = Extract::called_by(expr) {
        let has_fraction = kernel.unit == Unit::Second;
        (
            args,
            kernel.unit.grain().filter(|_| !has_fraction)?,
            kernel.zone,
            false,
        )
    } else if let Some((kernel, args)) = ToChar::called_by(expr) {
        (args, kernel.grain()?, kernel.zone, false)
    } else {
        let (kernel, args) = Convert::called_by(expr)?;
        (
            args,
            (kernel.to == PgType::Date).then_some(Grain::Day)?,
            kernel.zone,
            true,
        )
    };
    let input = match args.first()? {
        // Only a date is cast to a timestamp in this way.
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(..)) => &cast.expr,
        input => input,
    };
    Some(TimeFunction {
        input,
        grain,
        zone,
        truncates,
    })
}

/// The operand, the type and the zone of a cast that rounds, parses, prints or reads the clocks.
pub fn as_conversion(expr: &Expr) -> Option<(&Expr, PgType, Option<Tz>)> {
    let (kernel, args) = Convert::called_by(expr)?;
    Some((args.first()?, kernel.to, kernel.zone))
}

/// The one operand of `expr` that varies, if `expr` only rises or only falls as a number or a
/// moment there rises, and is NULL when that is.
pub fn monotone_input(expr: &Expr) -> Option<&Expr> {
    fn varying(args: [&Expr; 2]) -> Option<&Expr> {
        match args {
            [other, Expr::Literal(..)] | [Expr::Literal(..), other] => Some(other),
            _ => None,
        }
    }
    if let Expr::Cast(cast) = expr {
        return Some(&cast.expr);
    }
    if let Some((input, to, _)) = as_conversion(expr) {
        return matches!(family(to).0, Family::Number | Family::Moment).then_some(input);
    }
    if let Some((op, left, right)) = as_arithmetic(expr) {
        return match op {
            Operator::Modulo => None,
            Operator::Divide => right.as_literal().map(|_| left),
            _ => varying([left, right]),
        };
    }
    if let Some((kernel, [left, right])) = TimeArithmetic::called_by(expr) {
        let shifts = matches!(kernel.op, Operator::Plus | Operator::Minus);
        return varying([left, right]).filter(|_| shifts);
    }
    if let Some((kernel, [input])) = Extract::called_by(expr) {
        return (kernel.unit == Unit::Epoch).then_some(input);
    }
    match (DateTrunc::called_by(expr), Round::called_by(expr)) {
        (Some((_, [input])), _) | (_, Some((_, [input] | [input, Expr::Literal(..)]))) => {
            Some(input)
        }
        _ => None,
    }
}
