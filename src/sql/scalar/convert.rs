//! Computes the casts that Arrow's own would get wrong.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    Time64MicrosecondType, TimestampMicrosecondType as Micros,
};
use serde::{Deserialize, Serialize};

use super::calendar::{DAY, from_local, to_local};
use super::cast::{lossless, out_of_range, underflow};
use super::coerce::{Family, family, is_float, is_integer, is_number, is_numeric, is_text};
use super::decimal::{self, numeric};
use super::kernel::{Kernel, portable};
use super::rows::{strict, unary};
use crate::types::{ColumnPrinter, Format, PgType, Result, Tz, parse_column, unsupported};

/// A cast that rounds, parses, prints or depends on a time zone.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Convert {
    pub to: PgType,
    pub zone: Option<Tz>,
    /// Whether a string that is too long is cut rather than refused.
    pub truncates: bool,
}

impl Convert {
    pub fn with_target(&self, to: PgType) -> Self {
        Self { to, ..*self }
    }
}

portable!(Convert);

impl Kernel for Convert {
    fn name(&self) -> String {
        let name = format!("cast_to_{}", self.to).replace(' ', "_");
        super::calendar::zoned(name, self.zone)
    }

    fn sql(&self, args: &[String]) -> String {
        match (self.to, self.zone) {
            (PgType::Timestamp, Some(zone)) => format!("({} AT TIME ZONE '{zone}')", args[0]),
            (to, _) => format!("CAST({} AS {to})", args[0]),
        }
    }

    fn evaluate(&self, args: &[ArrayRef], to: PgType) -> Result<ArrayRef> {
        let array = &args[0];
        let from = PgType::from_arrow(array.data_type())
            .ok_or_else(|| unsupported(format!("type {}", array.data_type())))?;
        let zone = self.zone.unwrap_or(Tz::UTC);
        match (from, to) {
            (_, PgType::Varchar(Some(length))) if self.truncates => {
                let texts = print(array, zone)?;
                let cut = |text| super::text::first_chars(text, length as usize);
                let texts = texts.as_string_view().iter().map(|text| text.map(cut));
                Ok(Arc::new(texts.collect::<StringViewArray>()))
            }
            (_, PgType::Text | PgType::Varchar(None)) => print(array, zone),
            _ if is_text(from) || is_text(to) => {
                parse_column(print(array, zone)?.as_string_view(), to, zone)
            }
            _ if is_number(from) && is_number(to) => convert_number(array, from, to),
            _ if family(from).0 == Family::Moment => convert_moment(array, from, to, zone),
            (PgType::Time, _) => {
                unary::<Time64MicrosecondType, IntervalMonthDayNanoType>(array, to, |micros| {
                    Ok(IntervalMonthDayNano::new(0, 0, micros * 1000))
                })
            }
            (PgType::Interval, _) => {
                unary::<IntervalMonthDayNanoType, Time64MicrosecondType>(array, to, |interval| {
                    Ok((interval.nanoseconds / 1000).rem_euclid(DAY))
                })
            }
            _ => arrow_cast(array, to),
        }
    }
}

fn arrow_cast(array: &ArrayRef, to: PgType) -> Result<ArrayRef> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(array, &to.arrow(), &options).map_err(|_| out_of_range(to))
}

fn print(array: &ArrayRef, zone: Tz) -> Result<ArrayRef> {
    // Arrow spells booleans out, as the cast does and the output format does not.
    if array.data_type().is_string() || *array.data_type() == DataType::Boolean {
        return arrow_cast(array, PgType::Text);
    }
    let printer = ColumnPrinter::new(array, Format::Text, zone)?;
    let texts: StringViewArray = strict(std::slice::from_ref(array), |row| {
        let mut text = Vec::new();
        printer.write(row, &mut text);
        Ok(String::from_utf8_lossy(&text).into_owned())
    })?;
    Ok(Arc::new(texts))
}

fn convert_number(array: &ArrayRef, from: PgType, to: PgType) -> Result<ArrayRef> {
    if lossless(from, to) || (is_integer(from) && !is_numeric(to)) {
        return arrow_cast(array, to);
    }
    if is_float(from) {
        return convert_float(&arrow_cast(array, PgType::Float8)?, from, to);
    }
    if is_integer(to) {
        return arrow_cast(&convert_number(array, from, numeric(0))?, to);
    }
    match (decimal::unscaled(array), to) {
        (Some(_), PgType::Numeric(..)) if let Ok(rounded) = arrow_cast(array, to) => Ok(rounded),
        (_, PgType::Numeric(..)) => decimal::write(decimal::read(array), to),
        // Both operands are exact as floats, so the one division rounds correctly.
        (Some((values, scale @ 0..=22)), PgType::Float8)
            if values
                .values()
                .iter()
                .all(|value| value.unsigned_abs() < 1 << 53) =>
        {
            let divisor = 10i128.pow(scale as u32) as f64;
            Ok(Arc::new(values.unary::<_, Float64Type>(|value| {
                value as i64 as f64 / divisor
            })))
        }
        _ => parse_column(print(array, Tz::UTC)?.as_string_view(), to, Tz::UTC),
    }
}

fn convert_float(doubles: &ArrayRef, from: PgType, to: PgType) -> Result<ArrayRef> {
    if is_numeric(to) {
        // Only the digits that every float of the type gets right are kept.
        let decimals = if from == PgType::Float4 { 5 } else { 14 };
        let values = doubles.as_primitive::<Float64Type>();
        let values = strict(std::slice::from_ref(doubles), |row| {
            let text = format!("{:.decimals$e}", values.value(row));
            text.parse()
                .map_err(|_| unsupported("a numeric that is NaN or infinite"))
        })?;
        return decimal::write(values, to);
    }
    let rounded = unary::<Float64Type, Float64Type>(doubles, PgType::Float8, |value| match to {
        PgType::Float4 if value.is_finite() && (value as f32).is_infinite() => {
            Err(out_of_range(to))
        }
        PgType::Float4 if value != 0.0 && value as f32 == 0.0 => Err(underflow()),
        PgType::Float4 => Ok(value),
        _ => Ok(value.round_ties_even()),
    })?;
    arrow_cast(&rounded, to)
}

fn convert_moment(array: &ArrayRef, from: PgType, to: PgType, zone: Tz) -> Result<ArrayRef> {
    let local = match from {
        PgType::Timestamptz => {
            unary::<Micros, Micros>(array, PgType::Timestamp, |micros| to_local(micros, zone))?
        }
        _ => arrow_cast(array, PgType::Timestamp)?,
    };
    match to {
        PgType::Date => unary::<Micros, Date32Type>(&local, to, |at| Ok(at.div_euclid(DAY) as i32)),
        PgType::Time => {
            unary::<Micros, Time64MicrosecondType>(&local, to, |at| Ok(at.rem_euclid(DAY)))
        }
        PgType::Timestamptz => unary::<Micros, Micros>(&local, to, |at| from_local(at, zone)),
        _ => Ok(local),
    }
}
