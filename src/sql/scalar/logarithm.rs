//! Logarithms and powers of a `numeric`, rounded where PostgreSQL rounds them.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, FromPrimitive, One, RoundingMode, Signed, ToPrimitive, Zero};

use super::decimal::{self, DIGITS};
use crate::types::{Error, Result, SqlState};

/// Digits carried on the way: both sides of the point of the widest result, and some to lose.
const WORKING_DIGITS: u64 = 2 * DIGITS as u64 + 14;

/// `e` to a larger power than this has more digits than a `numeric`.
const LARGEST_EXPONENT: f64 = 100.0;

pub fn no_logarithm(is_zero: bool) -> Error {
    let what = if is_zero { "zero" } else { "a negative number" };
    SqlState::INVALID_LOGARITHM.error(format!("cannot take logarithm of {what}"))
}

pub fn exp(value: &BigDecimal) -> Result<BigDecimal> {
    let weight = float(value) * std::f64::consts::LOG10_E;
    Ok(rounded(precise_exp(value)?, weight as i64, &[value]))
}

pub fn ln(value: &BigDecimal) -> Result<BigDecimal> {
    Ok(rounded(precise_ln(value)?, ln_weight(value), &[value]))
}

pub fn log(base: &BigDecimal, value: &BigDecimal) -> Result<BigDecimal> {
    let (divisor, dividend) = (precise_ln(base)?, precise_ln(value)?);
    if divisor.is_zero() {
        return Err(decimal::division_by_zero());
    }
    let weight = ln_weight(value) - ln_weight(base);
    Ok(rounded(dividend / divisor, weight, &[base, value]))
}

/// A power that is known to be defined, and near `estimate`.
pub fn power(base: &BigDecimal, exponent: &BigDecimal, estimate: f64) -> Result<BigDecimal> {
    if base.is_zero() {
        return Ok(i32::from(exponent.is_zero()).into());
    }
    let value = match exponent.to_i8().filter(|_| exponent.is_integer()) {
        Some(times) => {
            let product =
                (0..times.unsigned_abs()).fold(BigDecimal::one(), |product, _| product * base);
            if times < 0 {
                product.inverse()
            } else {
                product
            }
        }
        None => {
            let magnitude = precise_exp(&(precise_ln(&base.abs())? * exponent))?;
            let is_odd = base.is_negative() && !(exponent % BigDecimal::from(2)).is_zero();
            if is_odd { -magnitude } else { magnitude }
        }
    };
    let weight = estimate.abs().log10().max(-1000.0) as i64;
    Ok(rounded(value, weight, &[base, exponent]))
}

pub fn float(value: &BigDecimal) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

/// Keeps 16 significant digits of a number near 10^`weight`, and the places of every input.
fn rounded(value: BigDecimal, weight: i64, inputs: &[&BigDecimal]) -> BigDecimal {
    let places = inputs.iter().map(|input| input.fractional_digit_count());
    let scale = places.fold(16 - weight, i64::max).max(0);
    value.with_scale_round(scale, RoundingMode::HalfUp)
}

/// The power of ten of a logarithm, as PostgreSQL estimates it.
fn ln_weight(value: &BigDecimal) -> i64 {
    let gap = value - BigDecimal::one();
    match gap.abs() <= BigDecimal::new(BigInt::one(), 1) {
        true if gap.is_zero() => 0,
        true => gap.order_of_magnitude(),
        false => float(value).ln().abs().log10() as i64,
    }
}

/// Sums the series for `value / 2^16`, and squares that back.
fn precise_exp(value: &BigDecimal) -> Result<BigDecimal> {
    const HALVINGS: usize = 16;
    /// The bits after the point of the integers that the series is summed in.
    const BITS: usize = 4 * WORKING_DIGITS as usize;
    if float(value).abs() > LARGEST_EXPONENT {
        return Err(decimal::overflow());
    }
    let one = BigInt::one() << BITS;
    let small = value.abs() * (&one >> HALVINGS);
    let small = small.with_scale(0).into_bigint_and_exponent().0;
    let (mut sum, mut term, mut count) = (one.clone(), one.clone(), 0u32);
    while !term.is_zero() {
        count += 1;
        term = ((term * &small) >> BITS) / count;
        sum += &term;
    }
    let grown = (0..HALVINGS).fold(sum, |sum, _| (&sum * &sum) >> BITS);
    let (dividend, divisor) = match value.is_negative() {
        true => (one, grown),
        false => (grown, one),
    };
    let scale = 2 * WORKING_DIGITS as u32;
    let quotient = dividend * BigInt::from(10).pow(scale) / divisor;
    Ok(BigDecimal::new(quotient, scale.into()).with_prec(WORKING_DIGITS))
}

/// Corrects the float's logarithm `y` by the series for that of `value / e^y`, which is nearly 1.
fn precise_ln(value: &BigDecimal) -> Result<BigDecimal> {
    if !value.is_positive() {
        return Err(no_logarithm(value.is_zero()));
    }
    let mut sum = BigDecimal::from_f64(float(value).ln()).ok_or_else(decimal::overflow)?;
    let gap = BigDecimal::one() - value * precise_exp(&-&sum)?;
    let mut term = BigDecimal::one();
    for count in 1..=6 {
        term = (term * &gap).with_prec(WORKING_DIGITS);
        sum -= &term / count;
    }
    Ok(sum)
}
