//! Reads one value of any type.

use std::borrow::Cow;

use datafusion::arrow::datatypes::{Decimal128Type, Decimal256Type, IntervalMonthDayNano, i256};
use datafusion::common::ScalarValue;

use super::number::Decimal;
use super::{array, datetime, interval, number, string, utf8};
use crate::types::calendar::{BINARY_EPOCH, DAY};
use crate::types::{Error, Format, PgType, Result, SqlState, Tz, unsupported};

/// A checked value, which borrows from its input where it can.
pub enum Value<'a> {
    Bool(bool),
    Int2(i16),
    Int4(i32),
    Int8(i64),
    Float4(f32),
    Float8(f64),
    Numeric(i128, u8, i8),
    AnyNumeric(i256),
    Text(Cow<'a, str>),
    Bytea(Cow<'a, [u8]>),
    Date(i32),
    Time(i64),
    Timestamp(i64),
    Timestamptz(i64),
    Interval(IntervalMonthDayNano),
}

/// Reads a value as a scalar of [`PgType::arrow`]. `zone` applies to times that name none.
pub fn parse_value(bytes: &[u8], format: Format, pg_type: PgType, zone: Tz) -> Result<ScalarValue> {
    if let Some(element) = pg_type.element() {
        let array = match format {
            Format::Text => array::parse_column([Some(utf8(bytes)?)], pg_type, zone)?,
            Format::Binary => array::from_binary(bytes, pg_type, element)?,
        };
        return Ok(ScalarValue::try_from_array(&array, 0)?);
    }
    let value = match format {
        Format::Text => Value::from_text(utf8(bytes)?, pg_type, zone)?,
        Format::Binary => Value::from_binary(bytes, pg_type)?,
    };
    Ok(match value {
        Value::Bool(value) => value.into(),
        Value::Int2(value) => value.into(),
        Value::Int4(value) => value.into(),
        Value::Int8(value) => value.into(),
        Value::Float4(value) => value.into(),
        Value::Float8(value) => value.into(),
        Value::Numeric(value, precision, scale) => {
            ScalarValue::Decimal128(Some(value), precision, scale)
        }
        Value::AnyNumeric(value) => ScalarValue::Decimal256(Some(value), 76, 38),
        Value::Text(value) => ScalarValue::Utf8View(Some(value.into_owned())),
        Value::Bytea(value) => ScalarValue::Binary(Some(value.into_owned())),
        Value::Date(days) => ScalarValue::Date32(Some(days)),
        Value::Time(micros) => ScalarValue::Time64Microsecond(Some(micros)),
        Value::Timestamp(micros) => ScalarValue::TimestampMicrosecond(Some(micros), None),
        Value::Timestamptz(micros) => {
            ScalarValue::TimestampMicrosecond(Some(micros), Some("UTC".into()))
        }
        Value::Interval(value) => ScalarValue::IntervalMonthDayNano(Some(value)),
    })
}

impl<'a> Value<'a> {
    #[inline]
    pub fn from_text(text: &'a str, pg_type: PgType, zone: Tz) -> Result<Self> {
        Ok(match pg_type {
            PgType::Bool => Self::Bool(string::boolean(text)?),
            PgType::Int2 => Self::Int2(number::integer(text, pg_type)?),
            PgType::Int4 => Self::Int4(number::integer(text, pg_type)?),
            PgType::Int8 => Self::Int8(number::integer(text, pg_type)?),
            PgType::Float4 => Self::Float4(number::float(text, pg_type)?),
            PgType::Float8 => Self::Float8(number::float(text, pg_type)?),
            PgType::Numeric(..) | PgType::AnyNumeric => {
                Self::numeric(number::numeric_text(text)?, pg_type)?
            }
            PgType::Text | PgType::Varchar(_) | PgType::Name => {
                Self::Text(string::fit(text, pg_type)?.into())
            }
            PgType::Bpchar(length) => {
                let width = length.unwrap_or(0) as usize;
                let text = string::fit(text, pg_type)?;
                let padding = " ".repeat(width.saturating_sub(text.chars().count()));
                Self::Text((text.to_owned() + &padding).into())
            }
            PgType::Char
                if let [b'\\', b'0'..=b'7', b'0'..=b'7', b'0'..=b'7'] = text.as_bytes() =>
            {
                return Err(unsupported("an octal escape as \"char\""));
            }
            // It is one byte, and part of a character is not text.
            PgType::Char => match text.get(..text.len().min(1)) {
                Some(first) => Self::Text(string::fit(first, pg_type)?.into()),
                None => return Err(invalid_text(text, pg_type)),
            },
            PgType::Json => match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Ok(_) => Self::Text(text.into()),
                Err(_) => return Err(invalid_text(text, pg_type)),
            },
            PgType::Oid => Self::Int8(number::oid(number::integer(text, pg_type)?)?),
            PgType::Reg(_)
            | PgType::Void
            | PgType::Array(_)
            | PgType::Vector(_)
            | PgType::Indexed(_) => {
                return Err(no_input(pg_type));
            }
            PgType::Bytea => Self::Bytea(string::bytea(text)?.into()),
            PgType::Date => Self::Date(datetime::date(text)?),
            PgType::Time => Self::Time(datetime::time(text)?),
            PgType::Timestamp => Self::Timestamp(datetime::timestamp(text)?),
            PgType::Timestamptz => Self::Timestamptz(datetime::timestamptz(text, zone)?),
            PgType::Interval => Self::Interval(interval::from_text(text)?),
        })
    }

    pub fn from_binary(bytes: &'a [u8], pg_type: PgType) -> Result<Self> {
        let in_range = |micros: Option<i64>, range: std::ops::RangeInclusive<i64>| {
            micros
                .filter(|micros| range.contains(micros))
                .ok_or_else(|| SqlState::DATETIME_OVERFLOW.error(format!("{pg_type} out of range")))
        };
        let instant = |since_2000: Option<i64>| {
            let micros =
                since_2000.and_then(|micros| micros.checked_add(i64::from(BINARY_EPOCH) * DAY));
            in_range(micros, datetime::RANGE)
        };
        let int4 = |bytes| exactly(bytes, pg_type).map(i32::from_be_bytes);
        let int8 = |bytes| exactly(bytes, pg_type).map(i64::from_be_bytes);
        Ok(match pg_type {
            PgType::Bool => Self::Bool(exactly(bytes, pg_type)? != [0]),
            PgType::Int2 => Self::Int2(i16::from_be_bytes(exactly(bytes, pg_type)?)),
            PgType::Int4 => Self::Int4(int4(bytes)?),
            PgType::Int8 => Self::Int8(int8(bytes)?),
            PgType::Float4 => Self::Float4(f32::from_be_bytes(exactly(bytes, pg_type)?)),
            PgType::Float8 => Self::Float8(f64::from_be_bytes(exactly(bytes, pg_type)?)),
            PgType::Numeric(..) | PgType::AnyNumeric => {
                Self::numeric(number::numeric_binary(bytes)?, pg_type)?
            }
            PgType::Char if bytes == [0] => Self::Text("".into()),
            PgType::Text
            | PgType::Varchar(_)
            | PgType::Name
            | PgType::Bpchar(_)
            | PgType::Char
            | PgType::Json => Self::from_text(utf8(bytes)?, pg_type, Tz::UTC)?,
            PgType::Oid => Self::Int8(u32::from_be_bytes(exactly(bytes, pg_type)?).into()),
            PgType::Reg(_)
            | PgType::Void
            | PgType::Array(_)
            | PgType::Vector(_)
            | PgType::Indexed(_) => {
                return Err(no_input(pg_type));
            }
            PgType::Bytea => Self::Bytea(bytes.into()),
            PgType::Date => {
                Self::Date((instant(i64::from(int4(bytes)?).checked_mul(DAY))? / DAY) as i32)
            }
            PgType::Time => Self::Time(in_range(Some(int8(bytes)?), 0..=DAY)?),
            PgType::Timestamp => Self::Timestamp(instant(Some(int8(bytes)?))?),
            PgType::Timestamptz => Self::Timestamptz(instant(Some(int8(bytes)?))?),
            PgType::Interval => {
                exactly::<16>(bytes, pg_type)?;
                let (micros, days, months) = (
                    int8(&bytes[..8])?,
                    int4(&bytes[8..12])?,
                    int4(&bytes[12..])?,
                );
                Self::Interval(interval::from_parts(
                    months.into(),
                    days.into(),
                    micros.into(),
                )?)
            }
        })
    }

    fn numeric(decimal: Decimal<impl Iterator<Item = u8>>, pg_type: PgType) -> Result<Self> {
        let value = match pg_type {
            PgType::Numeric(precision, scale) => decimal
                .round::<Decimal128Type>(precision, scale)
                .map(|(value, _)| Self::Numeric(value, precision, scale)),
            // PostgreSQL would keep every digit, so rounding here would change the value.
            _ => decimal
                .round::<Decimal256Type>(76, 38)
                .and_then(|(value, exact)| exact.then_some(Self::AnyNumeric(value))),
        };
        value.ok_or_else(|| {
            SqlState::NUMERIC_OUT_OF_RANGE
                .error("numeric field overflow")
                .detail(match pg_type {
                    PgType::Numeric(precision, scale) => format!(
                        "Type {pg_type} holds values below 10^{}.",
                        i32::from(precision) - i32::from(scale)
                    ),
                    _ => "Type numeric holds 38 digits on each side of the point.".to_owned(),
                })
        })
    }
}

fn exactly<const N: usize>(bytes: &[u8], pg_type: PgType) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| invalid_binary(pg_type))
}

#[cold]
fn no_input(pg_type: PgType) -> Error {
    SqlState::FEATURE_NOT_SUPPORTED
        .error(format!("input of type {pg_type} is not supported here"))
        .hint("Send it as text and cast that.")
}

#[cold]
pub fn invalid_binary(pg_type: PgType) -> Error {
    SqlState::INVALID_BINARY.error(format!(
        "incorrect binary data format for type {}",
        pg_type.name()
    ))
}

#[cold]
pub fn invalid_text(text: &str, pg_type: PgType) -> Error {
    let state = match pg_type {
        PgType::Date
        | PgType::Time
        | PgType::Timestamp
        | PgType::Timestamptz
        | PgType::Interval => SqlState::INVALID_DATETIME_FORMAT,
        _ => SqlState::INVALID_TEXT,
    };
    state.error(format!(
        "invalid input syntax for type {}: \"{text}\"",
        pg_type.name()
    ))
}
