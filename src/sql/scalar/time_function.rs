//! Recognises the expressions that have one value throughout each hour, day or month of a moment.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;

use super::cast::Convert;
use super::date_trunc::DateTrunc;
use super::extract::Extract;
use super::kernel::Kernel;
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
