//! Exact numbers of any scale, for the operations that need more than 128 bits on the way.

use std::sync::{Arc, LazyLock};

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array, Decimal256Array};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Int16Type, Int32Type, Int64Type, i256,
};

use crate::types::{Error, PgType, Result, SqlState};

/// The digits of a `numeric`, and the scale at which [`PgType::AnyNumeric`] is held.
pub const DIGITS: u8 = 38;

/// The widest `numeric` of a scale.
pub fn numeric(scale: i8) -> PgType {
    PgType::Numeric(DIGITS, scale)
}

/// The digits before and after the point, for the exact types that fix them.
pub fn digits(pg_type: PgType) -> Option<(i16, i8)> {
    match pg_type {
        PgType::Int2 => Some((5, 0)),
        PgType::Int4 => Some((10, 0)),
        PgType::Int8 => Some((19, 0)),
        PgType::Numeric(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ => None,
    }
}

/// The `numeric` with room for these digits, as far as there is any.
pub fn with_digits(whole: i16, scale: i8) -> PgType {
    let precision = (whole.max(0) + i16::from(scale)).clamp(1, DIGITS.into());
    PgType::Numeric(precision as u8, scale)
}

pub fn overflow() -> Error {
    SqlState::NUMERIC_OUT_OF_RANGE.error("numeric field overflow")
}

pub fn division_by_zero() -> Error {
    SqlState::DIVISION_BY_ZERO.error("division by zero")
}

/// The unscaled values and the scale of a column of integers or of fixed-scale numerics.
pub fn unscaled(array: &ArrayRef) -> Option<(Decimal128Array, i8)> {
    Some(match array.data_type() {
        DataType::Int16 => (array.as_primitive::<Int16Type>().unary(i128::from), 0),
        DataType::Int32 => (array.as_primitive::<Int32Type>().unary(i128::from), 0),
        DataType::Int64 => (array.as_primitive::<Int64Type>().unary(i128::from), 0),
        DataType::Decimal128(_, scale) => (array.as_primitive::<Decimal128Type>().clone(), *scale),
        _ => return None,
    })
}

/// A value without its point, and how many of its digits follow the point.
pub type Scaled = (i256, i8);

fn power_of_ten(exponent: i64) -> Option<i256> {
    static POWERS: LazyLock<Vec<i256>> = LazyLock::new(|| {
        let next = |power: &i256| power.checked_mul(i256::from_i128(10));
        std::iter::successors(Some(i256::ONE), next).collect()
    });
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// Reads a column of any exact type. A value of no fixed scale has no trailing zeros.
pub fn scaled(array: &ArrayRef) -> Vec<Option<Scaled>> {
    if let Some((values, scale)) = unscaled(array) {
        let read = |value| (i256::from_i128(value), scale);
        return values.iter().map(|value| value.map(read)).collect();
    }
    // Each trailing zero is also a binary one, so few counts need a try.
    let trimmed = |value: i256| {
        let most = value.trailing_zeros().min(DIGITS.into()) as i8;
        (0..=most).rev().find_map(|zeros| {
            let power = power_of_ten(zeros.into())?;
            let rest = value.wrapping_div(power);
            (rest.wrapping_mul(power) == value).then_some((rest, DIGITS as i8 - zeros))
        })
    };
    let values = array.as_primitive::<Decimal256Type>();
    values.iter().map(|value| trimmed(value?)).collect()
}

/// A value as an `AnyNumeric` holds it, if it has room for all the digits.
pub fn widened((value, scale): Scaled) -> Option<i256> {
    let wide = value.checked_mul(power_of_ten(i64::from(DIGITS) - i64::from(scale))?)?;
    (wide.checked_abs()? < power_of_ten(2 * i64::from(DIGITS))?).then_some(wide)
}

/// [`scaled`], for work with any number of digits.
pub fn read(array: &ArrayRef) -> Vec<Option<BigDecimal>> {
    let read = |(value, scale): Scaled| {
        let long = || BigInt::from_signed_bytes_le(&value.to_le_bytes());
        BigDecimal::new(
            value.to_i128().map_or_else(long, BigInt::from),
            scale.into(),
        )
    };
    let values = scaled(array).into_iter();
    values.map(|value| value.map(read)).collect()
}

/// Makes a column of a `numeric` type, rounding halves away from zero. One of no fixed scale must
/// keep more than 16 digits of a value that it rounds.
pub fn write(values: Vec<Option<BigDecimal>>, result: PgType) -> Result<ArrayRef> {
    let (precision, scale) = match result {
        PgType::Numeric(precision, scale) => (precision, scale),
        _ => (2 * DIGITS, DIGITS as i8),
    };
    let limit = BigInt::from(10).pow(precision.into());
    let unscaled = values.into_iter().map(|value| {
        let Some(value) = value else { return Ok(None) };
        let rounded = value.with_scale_round(scale.into(), RoundingMode::HalfUp);
        let is_cut = value.fractional_digit_count() > scale.into() && rounded != value;
        if result == PgType::AnyNumeric && is_cut && rounded.digits() <= 16 {
            return Err(overflow().detail(format!("A numeric holds {DIGITS} decimal places.")));
        }
        let (unscaled, _) = rounded.into_bigint_and_exponent();
        match unscaled.magnitude() < limit.magnitude() {
            true => Ok(Some(unscaled)),
            false => Err(overflow().detail(format!(
                "The value must round to less than 10^{} in absolute value.",
                i16::from(precision) - i16::from(scale)
            ))),
        }
    });
    if result == PgType::AnyNumeric {
        let wide = |value: BigInt| {
            let mut bytes = value.to_signed_bytes_le();
            bytes.resize(32, if value.is_negative() { 0xff } else { 0 });
            i256::from_le_bytes(std::array::from_fn(|index| bytes[index]))
        };
        let values = unscaled.map(|value| Ok(value?.map(wide)));
        let array: Decimal256Array = values.collect::<Result<_>>()?;
        return Ok(Arc::new(array.with_data_type(result.arrow())));
    }
    let values = unscaled.map(|value| Ok(value?.and_then(|value| value.to_i128())));
    let array: Decimal128Array = values.collect::<Result<_>>()?;
    Ok(Arc::new(array.with_data_type(result.arrow())))
}

/// Applies `f` to each row of exact columns in which no argument is NULL.
pub fn map(
    args: &[ArrayRef],
    result: PgType,
    f: impl Fn(&[BigDecimal]) -> Result<Option<BigDecimal>>,
) -> Result<ArrayRef> {
    let mut columns: Vec<_> = args.iter().map(read).collect();
    let values = (0..args[0].len()).map(|row| {
        let row: Option<Vec<_>> = columns
            .iter_mut()
            .map(|values| values[row].take())
            .collect();
        row.map_or(Ok(None), |row| f(&row))
    });
    write(values.collect::<Result<_>>()?, result)
}

/// A number as PostgreSQL sees it when it chooses the scale of a quotient.
#[derive(Clone, Copy)]
struct Magnitude {
    /// The power of 10,000 of the first non-zero group of four digits.
    weight: i64,
    /// That group.
    first: u128,
    scale: i64,
}

impl Magnitude {
    /// From the digits of a number, or as many of the first as fit, and how many were dropped.
    fn new(digits: u128, dropped: i64, scale: i64) -> Self {
        let Some(log) = digits.checked_ilog10() else {
            let (weight, first) = (0, 0);
            return Self {
                weight,
                first,
                scale,
            };
        };
        let exponent = i64::from(log) + dropped - scale;
        let kept = exponent.rem_euclid(4) as u32;
        let first = match log.checked_sub(kept) {
            Some(extra) => digits / 10u128.pow(extra),
            None => digits * 10u128.pow(kept - log),
        };
        Self {
            weight: exponent.div_euclid(4),
            first,
            scale,
        }
    }

    fn of(value: &BigDecimal) -> Self {
        let (unscaled, scale) = value.as_bigint_and_scale();
        let dropped = value.digits().saturating_sub(DIGITS.into());
        let first = unscaled.abs() / BigInt::from(10).pow(dropped as u32);
        Self::new(first.to_u128().unwrap_or(0), dropped as i64, scale)
    }

    /// The scale that gives the quotient at least 16 significant digits.
    fn quotient_scale(self, divisor: Self) -> i64 {
        let weight = self.weight - divisor.weight - i64::from(self.first <= divisor.first);
        let scale = (16 - 4 * weight).max(self.scale).max(divisor.scale);
        scale.max(0)
    }
}

/// The quotient, rounded where PostgreSQL rounds it.
pub fn divide(dividend: &BigDecimal, divisor: &BigDecimal) -> Result<BigDecimal> {
    if divisor.is_zero() {
        return Err(division_by_zero());
    }
    let scale = Magnitude::of(dividend).quotient_scale(Magnitude::of(divisor));
    // One digit more than is kept decides the rounding.
    let (divisor, divisor_scale) = divisor.as_bigint_and_scale();
    let shifted = dividend.with_scale(scale + 1 + divisor_scale);
    let quotient = shifted.into_bigint_and_exponent().0 / divisor.as_ref();
    Ok(without_last_digit(quotient, scale))
}

/// Rounds digits that have one place more than `scale`. `bigdecimal` would spell them all out first.
fn without_last_digit(digits: BigInt, scale: i64) -> BigDecimal {
    let half: i8 = if digits.is_negative() { -5 } else { 5 };
    BigDecimal::new((digits + half) / 10u8, scale)
}

/// [`divide`], if each number has at most 128 bits and 256 are enough on the way.
pub fn divide_small(dividend: Scaled, divisor: Scaled) -> Option<Scaled> {
    let magnitude = |(value, scale): Scaled| {
        let digits = value.to_i128()?.unsigned_abs();
        Some(Magnitude::new(digits, 0, scale.into()))
    };
    let scale = magnitude(dividend)?.quotient_scale(magnitude(divisor)?);
    let shift = power_of_ten(scale + i64::from(divisor.1) - i64::from(dividend.1))?;
    let half = (divisor.0.wrapping_abs() >> 1u8).wrapping_mul(dividend.0.signum());
    let shifted = dividend.0.checked_mul(shift)?.checked_add(half)?;
    Some((shifted.checked_div(divisor.0)?, scale.try_into().ok()?))
}

/// The square root of a number that is not negative, rounded to `scale`.
pub fn square_root(value: &BigDecimal, scale: i64) -> BigDecimal {
    let (unscaled, _) = value.with_scale(2 * (scale + 1)).into_bigint_and_exponent();
    without_last_digit(unscaled.sqrt(), scale)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn both_divisions_agree(a: i128, b: i64, shift in 0..120u32, scales in (0..21i8, 0..21i8)) {
            let (a, b) = (a >> shift, i128::from(b >> (shift / 2)));
            let small = divide_small((i256::from_i128(a), scales.0), (i256::from_i128(b), scales.1));
            if let Some(small) = small.and_then(widened) {
                let exact = |value: i128, scale: i8| BigDecimal::new(value.into(), scale.into());
                let quotient = divide(&exact(a, scales.0), &exact(b, scales.1)).unwrap();
                let array = write(vec![Some(quotient)], PgType::AnyNumeric).unwrap();
                prop_assert_eq!(array.as_primitive::<Decimal256Type>().value(0), small);
            }
        }

        #[test]
        fn values_are_read_without_trailing_zeros(a: i64, twos in 0..60u32, scale in 0..=38i64) {
            let value = BigDecimal::new((i128::from(a) << twos).into(), scale);
            let array = write(vec![Some(value.clone())], PgType::AnyNumeric).unwrap();
            let read = read(&array).remove(0).unwrap();
            let places = value.normalized().fractional_digit_count().max(0);
            prop_assert_eq!(read.fractional_digit_count(), places);
            prop_assert_eq!(read, value);
        }
    }
}
