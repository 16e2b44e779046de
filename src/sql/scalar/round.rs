//! `round`, `trunc`, `floor` and `ceil`.

use std::sync::Arc;

use bigdecimal::{RoundingMode, ToPrimitive};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type};
use serde::{Deserialize, Serialize};

use super::coerce::is_numeric;
use super::convert::Convert;
use super::decimal::{self, DIGITS, digits, numeric};
use super::functions::typed;
use super::kernel::{Kernel, portable};
use super::term::{Term, no_function};
use crate::types::{PgType, Result, Tz};

pub fn plan(name: &str, args: Vec<Term>) -> Result<Term> {
    let mode = match name {
        "round" => Round::Nearest,
        "trunc" => Round::ToZero,
        "floor" => Round::Down,
        _ => Round::Up,
    };
    match args.as_slice() {
        [value] if value.is(is_numeric) => Ok(mode.call(args, numeric(0))),
        [_] => Ok(mode.call(typed(name, &args, &[PgType::Float8], 0)?, PgType::Float8)),
        [value, places]
            if matches!(name, "round" | "trunc")
                && value.fits(PgType::AnyNumeric)
                && places.fits(PgType::Int4) =>
        {
            let (value, places) = (
                value.clone().into_numeric(Tz::UTC)?,
                places.clone().cast(PgType::Int4, Tz::UTC)?,
            );
            if let (Round::Nearest, Some(places @ 0..19)) = (&mode, places.as_integer())
                && let Some((cast, [input])) = Convert::called_by(&value.expr)
                && cast.to == PgType::AnyNumeric
            {
                // Rounding as it casts, since the input may have more places than a `numeric`.
                let input = Term::new(input.clone(), cast.to);
                let to = numeric(places as i8);
                return Ok(cast.with_target(to).call(vec![input], to));
            }
            let whole = value.pg_type.and_then(digits).map_or(0, |digits| digits.0);
            let result = match places.as_integer() {
                Some(places) if places < i64::from(DIGITS) / 2 => numeric(places.max(0) as i8),
                Some(places) if places + i64::from(whole) < DIGITS.into() && whole > 0 => {
                    numeric(places as i8)
                }
                _ => PgType::AnyNumeric,
            };
            Ok(mode.call(vec![value, places], result))
        }
        _ => Err(no_function(name, &args)),
    }
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Round {
    /// Halves go to the even float, and to the `numeric` further from zero.
    Nearest,
    ToZero,
    Down,
    Up,
}

portable!(Round);

impl Kernel for Round {
    fn name(&self) -> String {
        match self {
            Self::Nearest => "round",
            Self::ToZero => "trunc",
            Self::Down => "floor",
            Self::Up => "ceil",
        }
        .into()
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let (float, mode): (fn(f64) -> f64, _) = match self {
            Self::Nearest => (f64::round_ties_even, RoundingMode::HalfUp),
            Self::ToZero => (f64::trunc, RoundingMode::Down),
            Self::Down => (f64::floor, RoundingMode::Floor),
            Self::Up => (f64::ceil, RoundingMode::Ceiling),
        };
        if result == PgType::Float8 {
            return Ok(Arc::new(
                args[0]
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(float),
            ));
        }
        if let ([_], Some((values, scale @ 0..))) = (args, decimal::unscaled(&args[0])) {
            let one = 10i128.pow(scale as u32);
            let whole = values.unary::<_, Decimal128Type>(|value| match self {
                Self::Nearest => value.wrapping_add(one / 2 * value.signum()) / one,
                Self::ToZero => value / one,
                Self::Down => value.div_euclid(one),
                Self::Up => value.wrapping_neg().div_euclid(one).wrapping_neg(),
            });
            return Ok(Arc::new(whole.with_data_type(result.arrow())));
        }
        decimal::map(args, result, |row| {
            let places = row.get(1).and_then(ToPrimitive::to_i64).unwrap_or(0);
            let limit = i64::from(DIGITS) + 1;
            Ok(Some(
                row[0].with_scale_round(places.clamp(-limit, limit), mode),
            ))
        })
    }
}
