//! Reads integers, floats and `numeric`.

use std::num::IntErrorKind;
use std::str::FromStr;

use datafusion::arrow::datatypes::{ArrowNativeType, ArrowNativeTypeOp, DecimalType};

use super::scanner::Scanner;
use super::value::{invalid_binary, invalid_text};
use crate::types::{Error, PgType, Result, SqlState};

#[inline]
pub fn integer<T: FromStr + TryFrom<i128>>(text: &str, pg_type: PgType) -> Result<T> {
    text.parse().or_else(|_| unusual_integer(text, pg_type))
}

/// Handles spaces, underscores and other bases, and tells the kinds of failure apart.
#[cold]
fn unusual_integer<T: TryFrom<i128>>(text: &str, pg_type: PgType) -> Result<T> {
    let mut scanner = Scanner(text.trim_ascii());
    let negative = scanner.sign() == Some(-1);
    let mut bases = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
    let radix = bases
        .find(|(prefix, _)| scanner.eat(prefix))
        .map_or(10, |(_, radix)| radix);
    let digits = scanner.0;
    if !underscores_are_inside(digits) || digits.contains(['+', '-']) {
        return Err(invalid_text(text, pg_type));
    }
    match i128::from_str_radix(&digits.replace('_', ""), radix) {
        Ok(value) => T::try_from(if negative { -value } else { value })
            .map_err(|_| out_of_range(text, pg_type)),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => {
            Err(out_of_range(text, pg_type))
        }
        Err(_) => Err(invalid_text(text, pg_type)),
    }
}

fn underscores_are_inside(digits: &str) -> bool {
    !digits.as_bytes().contains(&b'_') || digits.split('_').all(|run| !run.is_empty())
}

pub fn float<T: FromStr + Into<f64> + Copy>(text: &str, pg_type: PgType) -> Result<T> {
    let value: T = text
        .trim_ascii()
        .parse()
        .map_err(|_| invalid_text(text, pg_type))?;
    // Rust rounds a value that is too large or too small; PostgreSQL refuses it.
    let mut mantissa = text
        .bytes()
        .take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (value.into().is_infinite() || value.into() == 0.0)
        && mantissa.any(|byte| matches!(byte, b'1'..=b'9'))
    {
        return Err(out_of_range(text, pg_type));
    }
    Ok(value)
}

fn out_of_range(text: &str, pg_type: PgType) -> Error {
    SqlState::NUMERIC_OUT_OF_RANGE.error(format!(
        "value \"{text}\" is out of range for type {pg_type}"
    ))
}

/// A decimal number of any size: its digits, of which the first `point` precede the point.
pub struct Decimal<I> {
    negative: bool,
    digits: I,
    point: i64,
}

impl<I: Iterator<Item = u8>> Decimal<I> {
    /// Rounds half away from zero, and tells whether that was exact. `None` if it does not fit.
    pub fn round<T: DecimalType>(self, precision: u8, scale: i8) -> Option<(T::Native, bool)> {
        let native = |digit: u8| T::Native::usize_as(digit.into());
        let (mut value, mut exact) = (T::Native::ZERO, true);
        // How many more digits the scaled integer takes.
        let mut wanted = self.point + i64::from(scale);
        for digit in self.digits {
            if wanted > 0 {
                if digit != 0 && wanted > precision.into() {
                    return None;
                }
                value = value.mul_wrapping(native(10)).add_wrapping(native(digit));
            } else {
                value = value.add_wrapping(native((wanted == 0 && digit >= 5).into()));
                exact &= digit == 0;
            }
            wanted -= 1;
        }
        if wanted > 0 && !value.is_zero() {
            value = value.mul_wrapping(native(10).pow_wrapping(wanted as u32));
        }
        let value = if self.negative {
            value.neg_wrapping()
        } else {
            value
        };
        T::is_valid_decimal_precision(value, precision).then_some((value, exact))
    }
}

pub fn numeric_text(text: &str) -> Result<Decimal<impl Iterator<Item = u8>>> {
    let mut scanner = Scanner(text.trim_ascii());
    let negative = scanner.sign() == Some(-1);
    let is_digit = |byte: u8| byte.is_ascii_digit() || byte == b'_';
    let whole = scanner.take_while(is_digit);
    let fraction = if scanner.eat(".") {
        scanner.take_while(is_digit)
    } else {
        ""
    };
    let exponent = if scanner.eat("e") {
        scanner.0.parse::<i32>().ok()
    } else {
        scanner.0.is_empty().then_some(0)
    };
    let valid = whole.len() + fraction.len() > 0
        && underscores_are_inside(whole)
        && underscores_are_inside(fraction);
    let Some(exponent) = exponent.filter(|_| valid) else {
        let word = text
            .trim_ascii()
            .trim_start_matches(['+', '-'])
            .to_ascii_lowercase();
        return Err(match word.as_str() {
            "nan" | "inf" | "infinity" => not_finite(),
            _ => invalid_text(text, PgType::AnyNumeric),
        });
    };
    Ok(Decimal {
        negative,
        digits: whole
            .bytes()
            .chain(fraction.bytes())
            .filter(u8::is_ascii_digit)
            .map(|byte| byte - b'0'),
        point: whole.bytes().filter(u8::is_ascii_digit).count() as i64 + i64::from(exponent),
    })
}

pub fn numeric_binary(bytes: &[u8]) -> Result<Decimal<impl Iterator<Item = u8>>> {
    let invalid = || invalid_binary(PgType::AnyNumeric);
    let ([count, weight, sign, _scale, groups @ ..], []) = bytes.as_chunks::<2>() else {
        return Err(invalid());
    };
    let groups = groups.iter().map(|group| u16::from_be_bytes(*group));
    if groups.len() != usize::from(u16::from_be_bytes(*count))
        || groups.clone().any(|group| group > 9999)
    {
        return Err(invalid());
    }
    let negative = match u16::from_be_bytes(*sign) {
        0 => false,
        0x4000 => true,
        0xc000 | 0xd000 | 0xf000 => return Err(not_finite()),
        _ => return Err(invalid()),
    };
    Ok(Decimal {
        negative,
        digits: groups.flat_map(|group| [1000, 100, 10, 1].map(|unit| (group / unit % 10) as u8)),
        point: 4 * (i64::from(i16::from_be_bytes(*weight)) + 1),
    })
}

fn not_finite() -> Error {
    SqlState::FEATURE_NOT_SUPPORTED
        .error("type numeric holds no NaN or infinity")
        .hint("Use double precision.")
}

/// An integer as an `oid`. As in PostgreSQL, a negative `integer` wraps around.
pub fn oid(value: i64) -> Result<i64> {
    match (i32::MIN.into()..=u32::MAX.into()).contains(&value) {
        true => Ok((value as u32).into()),
        false => Err(SqlState::NUMERIC_OUT_OF_RANGE.error("OID out of range")),
    }
}
