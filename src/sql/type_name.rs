//! The types that SQL text names.

use datafusion::sql::sqlparser::ast::{
    self, CharacterLength, DataType, ExactNumberInfo, TimezoneInfo,
};

use super::scalar::DIGITS;
use super::statement::identifier;
use crate::types::{PgType, Result, SqlState, unsupported};

/// The type with this name and modifier.
pub fn pg_type(name: &ast::DataType) -> Result<PgType> {
    use TimezoneInfo::{Tz, WithTimeZone, WithoutTimeZone};
    Ok(match name {
        DataType::Bool | DataType::Boolean => PgType::Bool,
        DataType::Int2(None) | DataType::SmallInt(None) => PgType::Int2,
        DataType::Int4(None) | DataType::Int(None) | DataType::Integer(None) => PgType::Int4,
        DataType::Int8(None) | DataType::BigInt(None) => PgType::Int8,
        DataType::Float4 | DataType::Real | DataType::Float(ExactNumberInfo::Precision(1..=24)) => {
            PgType::Float4
        }
        DataType::Float8
        | DataType::DoublePrecision
        | DataType::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53)) => {
            PgType::Float8
        }
        DataType::Numeric(digits) | DataType::Decimal(digits) | DataType::Dec(digits) => {
            match *digits {
                ExactNumberInfo::None => PgType::AnyNumeric,
                ExactNumberInfo::Precision(precision) => numeric(precision, 0)?,
                ExactNumberInfo::PrecisionAndScale(precision, scale) => numeric(precision, scale)?,
            }
        }
        DataType::Text => PgType::Text,
        DataType::Varchar(length)
        | DataType::CharacterVarying(length)
        | DataType::CharVarying(length) => {
            PgType::Varchar(length.as_ref().map(varchar_length).transpose()?)
        }
        DataType::Char(length) | DataType::Character(length) => {
            PgType::Bpchar(Some(length.as_ref().map_or(Ok(1), varchar_length)?))
        }
        DataType::JSON => PgType::Json,
        DataType::Regclass => PgType::Reg(crate::types::Reg::Class),
        DataType::Array(ast::ArrayElemTypeDef::SquareBracket(element, _)) => {
            match pg_type(element)? {
                limited @ (PgType::Varchar(Some(_)) | PgType::Bpchar(Some(_))) => {
                    return Err(unsupported(format!("type {limited}[]")));
                }
                element => element.array()?,
            }
        }
        DataType::Bytea => PgType::Bytea,
        DataType::Date => PgType::Date,
        DataType::Time(None | Some(6), TimezoneInfo::None | WithoutTimeZone) => PgType::Time,
        DataType::Timestamp(None | Some(6), TimezoneInfo::None | WithoutTimeZone) => {
            PgType::Timestamp
        }
        DataType::Timestamp(None | Some(6), Tz | WithTimeZone) => PgType::Timestamptz,
        DataType::Interval {
            fields: None,
            precision: None | Some(6),
        } => PgType::Interval,
        DataType::Custom(name, modifiers) if modifiers.is_empty() => by_internal_name(name)?,
        other => {
            return Err(unsupported(format!(
                "type {}",
                other.to_string().to_lowercase()
            )));
        }
    })
}

/// The type that a cast gives, and the digits of a second that it rounds to. No column has those.
pub fn cast_type(name: &ast::DataType) -> Result<(PgType, Option<u64>)> {
    let mut name = name.clone();
    let digits = match &mut name {
        DataType::Time(precision, _)
        | DataType::Timestamp(precision, _)
        | DataType::Interval { precision, .. } => precision.take(),
        _ => None,
    };
    Ok((pg_type(&name)?, digits.filter(|digits| *digits < 6)))
}

/// By its name in `pg_type`, as in `pg_catalog.int4`.
fn by_internal_name(name: &ast::ObjectName) -> Result<PgType> {
    let last = name.0.last().and_then(|part| part.as_ident());
    let name = last.map(identifier).unwrap_or_default();
    PgType::all()
        .find(|known| known.internal_name() == name)
        .ok_or_else(|| SqlState::UNDEFINED_OBJECT.error(format!("type \"{name}\" does not exist")))
}

fn numeric(precision: u64, scale: i64) -> Result<PgType> {
    if !(1..=DIGITS.into()).contains(&precision) || !(0..=precision as i64).contains(&scale) {
        return Err(
            unsupported(format!("type numeric({precision},{scale})")).detail(format!(
                "The precision must be from 1 to {DIGITS}, and the scale from 0 to the precision."
            )),
        );
    }
    Ok(PgType::Numeric(precision as u8, scale as i8))
}

fn varchar_length(length: &CharacterLength) -> Result<u32> {
    match *length {
        CharacterLength::IntegerLength {
            length: length @ 1..=10_485_760,
            unit: None,
        } => Ok(length as u32),
        _ => Err(SqlState::INVALID_PARAMETER_VALUE
            .error("length for type varchar must be from 1 to 10485760")),
    }
}
