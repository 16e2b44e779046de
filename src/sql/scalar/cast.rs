//! Casts. One that loses nothing is DataFusion's own node; any other is [`Convert`].

use std::sync::Arc;

use bigdecimal::BigDecimal;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    Time64MicrosecondType, TimestampMicrosecondType as Micros,
};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{self, Expr, lit};
use serde::{Deserialize, Serialize};

use super::calendar::{DAY, from_local, to_local};
use super::coerce::{Family, family, is_float, is_integer, is_number, is_numeric, is_text};
use super::decimal::{self, DIGITS, digits, numeric, with_digits};
use super::kernel::{Kernel, portable};
use super::rows::{strict, unary};
use super::term::{Term, type_name};
use crate::types::{
    ColumnParser, ColumnPrinter, Error, Format, PgType, Result, SqlState, Tz, parse_value,
    unsupported,
};

/// Casts an expression to an Arrow type, as SQL's `CAST` would.
pub fn cast(expr: Expr, to: &DataType, schema: &DFSchema, zone: Tz) -> Result<Expr> {
    let pg_type = PgType::from_arrow(to).ok_or_else(|| unsupported(format!("type {to}")))?;
    let expr = Term::of(expr, schema)?.cast(pg_type, zone)?.expr;
    Ok(match *to == pg_type.arrow() {
        true => expr,
        false => logical_expr::cast(expr, to.clone()),
    })
}

impl Term {
    /// `CAST(self AS to)`.
    pub fn cast(self, to: PgType, zone: Tz) -> Result<Self> {
        self.convert(to, zone, true)
    }

    /// The cast that stores a value in a column of type `to`.
    pub fn assign(self, to: PgType, zone: Tz) -> Result<Self> {
        let refused = |from| {
            let to_bool_or_back = (from == PgType::Bool) != (to == PgType::Bool);
            !is_text(to) && (is_text(from) || to_bool_or_back || !castable(from, to))
        };
        if self.is(refused) {
            let (to, from) = (type_name(to), self.type_name());
            return Err(SqlState::DATATYPE_MISMATCH
                .error(format!(
                    "column is of type {to} but expression is of type {from}"
                ))
                .hint("Rewrite or cast the expression."));
        }
        self.convert(to, zone, false)
    }

    /// `CAST(self AS numeric)`, which keeps the scale that the value has.
    pub fn into_numeric(self, zone: Tz) -> Result<Self> {
        if let Some((whole, scale)) = self.pg_type.and_then(digits) {
            return self.cast(with_digits(whole, scale), zone);
        }
        let text = self.as_literal().and_then(|value| value.try_as_str()?);
        // `BigDecimal` takes underscores anywhere.
        if let Some(text) = text.filter(|text| text.contains('_')) {
            parse_value(text.as_bytes(), Format::Text, PgType::AnyNumeric, zone)?;
        }
        match text.and_then(|text| text.trim().parse::<BigDecimal>().ok()) {
            Some(value) => Self::numeric(value),
            None => self.cast(PgType::AnyNumeric, zone),
        }
    }

    /// A `numeric` literal.
    pub fn numeric(value: BigDecimal) -> Result<Self> {
        let scale = value.fractional_digit_count();
        let whole = i128::from(value.digits()) - i128::from(scale);
        if whole > DIGITS.into() || scale > DIGITS.into() {
            return Err(decimal::overflow().detail(format!("A numeric holds {DIGITS} digits.")));
        }
        let pg_type = match value.digits() > DIGITS.into() {
            true => PgType::AnyNumeric,
            false => numeric(scale.max(0) as i8),
        };
        let array = decimal::write(vec![Some(value)], pg_type)?;
        Ok(Self::new(
            lit(ScalarValue::try_from_array(&array, 0)?),
            pg_type,
        ))
    }

    fn convert(self, to: PgType, zone: Tz, explicit: bool) -> Result<Self> {
        let Some(from) = self.pg_type else {
            return match self.expr {
                Expr::Placeholder(parameter) => {
                    let unlimited = match to {
                        PgType::Numeric(..) => PgType::AnyNumeric,
                        PgType::Varchar(_) | PgType::Bpchar(_) => to.with_typmod(-1),
                        PgType::Reg(_) => PgType::Text,
                        other => other,
                    };
                    Self::parameter(parameter.id, Some(unlimited)).convert(to, zone, explicit)
                }
                Expr::Literal(text, Some(note)) => {
                    let own = note
                        .inner()
                        .get(super::term::ZONE_KEY)
                        .and_then(|name| name.parse().ok());
                    Self::new(lit(text), PgType::Text).convert(to, own.unwrap_or(zone), explicit)
                }
                text => Self::new(text, PgType::Text).convert(to, zone, explicit),
            };
        };
        if from == to
            || (matches!(from, PgType::Text | PgType::Varchar(_))
                && matches!(to, PgType::Text | PgType::Varchar(None)))
        {
            return Ok(Self::new(self.expr, to));
        }
        if !castable(from, to) {
            let (from, to) = (type_name(from), type_name(to));
            return Err(SqlState::CANNOT_COERCE.error(format!("cannot cast type {from} to {to}")));
        }
        match self.system_step(to, zone, explicit)? {
            Ok(step) => step.convert(to, zone, explicit),
            Err(ordinary) => ordinary.convert_ordinary(from, to, zone, explicit),
        }
    }

    fn convert_ordinary(self, from: PgType, to: PgType, zone: Tz, explicit: bool) -> Result<Self> {
        let text = self.as_literal().and_then(|value| value.try_as_str()?);
        if let Some(text) = text.filter(|_| !is_text(to)) {
            let value = parse_value(text.as_bytes(), Format::Text, to, zone)?;
            return Ok(Self::new(lit(value), to));
        }
        if lossless(from, to) && self.as_literal().is_none() {
            return Ok(Self::new(logical_expr::cast(self.expr, to.arrow()), to));
        }
        let convert = Convert {
            to,
            zone: [from, to].contains(&PgType::Timestamptz).then_some(zone),
            truncates: explicit && matches!(to, PgType::Varchar(Some(_))),
        };
        Ok(convert.call(vec![self], to))
    }
}

pub fn castable(from: PgType, to: PgType) -> bool {
    use PgType::*;
    family(from).0 == family(to).0
        || is_text(from)
        || is_text(to)
        || super::system_cast::castable(from, to)
        || matches!(
            (from, to),
            (Bool, Int4)
                | (Int4, Bool)
                | (Timestamp | Timestamptz | Interval, Time)
                | (Time, Interval)
        )
}

/// Whether Arrow's cast gives the same value. It fails, as it should, past 38 digits.
fn lossless(from: PgType, to: PgType) -> bool {
    match (digits(from), digits(to), to) {
        (Some(_), _, PgType::AnyNumeric) => true,
        (Some(from), Some(wide), PgType::Numeric(precision, _)) => {
            from.1 <= wide.1 && (from.0 <= wide.0 || precision == DIGITS)
        }
        (Some(narrow), Some(wide), _) => is_integer(from) && narrow.0 <= wide.0,
        _ => matches!(
            (from, to),
            (PgType::Date, PgType::Timestamp) | (PgType::Float4, PgType::Float8)
        ),
    }
}

/// A cast that rounds, parses, prints or depends on a time zone.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Convert {
    pub to: PgType,
    pub zone: Option<Tz>,
    /// Whether a string that is too long is cut rather than refused.
    truncates: bool,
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
            _ if is_text(from) || is_text(to) => parse(&print(array, zone)?, to, zone),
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

pub fn out_of_range(pg_type: PgType) -> Error {
    match pg_type {
        _ if is_numeric(pg_type) => decimal::overflow(),
        _ if is_float(pg_type) => {
            SqlState::NUMERIC_OUT_OF_RANGE.error("value out of range: overflow")
        }
        _ if is_integer(pg_type) => {
            SqlState::NUMERIC_OUT_OF_RANGE.error(format!("{pg_type} out of range"))
        }
        PgType::Timestamptz => out_of_range(PgType::Timestamp),
        PgType::Timestamp => SqlState::DATETIME_OVERFLOW.error("timestamp out of range"),
        _ => SqlState::DATETIME_OVERFLOW.error(format!("{pg_type} out of range")),
    }
}

pub fn underflow() -> Error {
    SqlState::NUMERIC_OUT_OF_RANGE.error("value out of range: underflow")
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

fn parse(texts: &ArrayRef, to: PgType, zone: Tz) -> Result<ArrayRef> {
    let mut parser = ColumnParser::new(to, zone);
    for text in texts.as_string_view() {
        match text {
            Some(text) => parser.push_text(text)?,
            None => parser.push_null(),
        }
    }
    Ok(parser.finish())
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
        _ => parse(&print(array, Tz::UTC)?, to, Tz::UTC),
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
