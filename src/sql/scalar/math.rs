//! `abs`, `sign`, powers, logarithms, and trigonometry.

use std::sync::Arc;

use bigdecimal::{Signed, Zero};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, Decimal128Type, Decimal256Type, Float32Type,
    Float64Type, Int16Type, Int32Type, Int64Type,
};
use datafusion::logical_expr::lit;
use serde::{Deserialize, Serialize};

use super::cast::{out_of_range, underflow};
use super::coerce::{is_number, is_numeric};
use super::decimal::{self, numeric};
use super::functions::typed;
use super::kernel::{Kernel, portable};
use super::logarithm;
use super::plain::plain;
use super::rows::{binary, unary};
use super::term::Term;
use crate::types::PgType::{self, AnyNumeric, Float8};
use crate::types::{Error, Result, SqlState, Tz};

/// Plans a mathematical function, if `name` is one.
pub fn plan(name: &str, args: &[Term]) -> Result<Option<Term>> {
    let exact =
        args.iter().any(|arg| arg.is(is_numeric)) && args.iter().all(|arg| arg.fits(AnyNumeric));
    let numerics = || {
        args.iter()
            .map(|arg| arg.clone().into_numeric(Tz::UTC))
            .collect::<Result<Vec<_>>>()
    };
    let floats = |count| typed(name, args, &[Float8; 2][..count], 0);
    Ok(Some(match (name, args) {
        ("pi", []) => Term::new(lit(std::f64::consts::PI), Float8),
        ("abs", [value]) if value.is(is_number) => {
            plain!("abs", abs).call(args.to_vec(), value.type_or_text())
        }
        ("sign", [_]) if exact => plain!("sign", numeric_sign).call(numerics()?, numeric(0)),
        ("sqrt", [_]) if exact => plain!("sqrt", numeric_sqrt).call(numerics()?, AnyNumeric),
        ("power" | "pow", [_, _]) if exact => {
            plain!("power", numeric_power).call(numerics()?, AnyNumeric)
        }
        ("power" | "pow", _) => plain!("power", float_power).call(floats(2)?, Float8),
        ("div", [_, _]) if args.iter().all(|arg| arg.fits(AnyNumeric)) => {
            plain!("div", whole_quotient).call(numerics()?, numeric(0))
        }
        ("atan2", _) => plain!("atan2", atan2).call(floats(2)?, Float8),
        ("exp", [_]) if exact => plain!("exp", |args, result| {
            decimal::map(args, result, |row| logarithm::exp(&row[0]).map(Some))
        })
        .call(numerics()?, AnyNumeric),
        ("ln", [_]) if exact => plain!("ln", |args, result| {
            decimal::map(args, result, |row| logarithm::ln(&row[0]).map(Some))
        })
        .call(numerics()?, AnyNumeric),
        ("log" | "log10", [value]) if exact => {
            return plan("log", &[Term::integer(10), value.clone()]);
        }
        ("log", [_, _]) if args.iter().all(|arg| arg.fits(AnyNumeric)) => {
            plain!("log", |args, result| {
                decimal::map(args, result, |row| {
                    logarithm::log(&row[0], &row[1]).map(Some)
                })
            })
            .call(numerics()?, AnyNumeric)
        }
        ("trim_scale", _) => typed(name, args, &[AnyNumeric], 0)?.remove(0),
        _ => {
            let name = if name == "log" { "log10" } else { name };
            let Some(index) = FLOAT_FUNCTIONS
                .iter()
                .position(|function| function.0 == name)
            else {
                return Ok(None);
            };
            FloatFunction(index).call(floats(1)?, Float8)
        }
    }))
}

type NamedFunction = (&'static str, fn(f64) -> f64);

const FLOAT_FUNCTIONS: [NamedFunction; 17] = [
    ("sign", |x| f64::from(x > 0.0) - f64::from(x < 0.0)),
    ("sqrt", f64::sqrt),
    ("cbrt", f64::cbrt),
    ("exp", f64::exp),
    ("ln", f64::ln),
    ("log10", f64::log10),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("degrees", |x| x / 1f64.to_radians()),
    ("radians", f64::to_radians),
];

/// One of [`FLOAT_FUNCTIONS`], which fails where it would make a NaN or an infinity.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct FloatFunction(usize);

portable!(FloatFunction);

impl Kernel for FloatFunction {
    fn name(&self) -> String {
        FLOAT_FUNCTIONS[self.0].0.into()
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let (name, function) = FLOAT_FUNCTIONS[self.0];
        unary::<Float64Type, Float64Type>(&args[0], result, |x| match (name, function(x)) {
            ("exp" | "radians", 0.0) if x != 0.0 && x.is_finite() => Err(underflow()),
            (_, y) if y.is_finite() || x.is_nan() || y == x => Ok(y),
            ("sinh" | "cosh", y) => Ok(y),
            ("sqrt", _) => Err(negative_root()),
            ("ln" | "log10", _) => Err(logarithm::no_logarithm(x == 0.0)),
            (_, y) if y.is_nan() => {
                Err(SqlState::NUMERIC_OUT_OF_RANGE.error("input is out of range"))
            }
            _ => Err(out_of_range(result)),
        })
    }
}

fn negative_root() -> Error {
    SqlState::INVALID_POWER.error("cannot take square root of a negative number")
}

fn abs(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    fn of<T: ArrowPrimitiveType>(array: &ArrayRef, result: PgType) -> Result<ArrayRef> {
        unary::<T, T>(array, result, |value| match value.is_lt(T::Native::ZERO) {
            true => value.neg_checked().map_err(|_| out_of_range(result)),
            false => Ok(value),
        })
    }
    let of = match result {
        PgType::Int2 => of::<Int16Type>,
        PgType::Int4 => of::<Int32Type>,
        PgType::Int8 => of::<Int64Type>,
        PgType::Float4 => of::<Float32Type>,
        PgType::Float8 => of::<Float64Type>,
        PgType::Numeric(..) => of::<Decimal128Type>,
        _ => of::<Decimal256Type>,
    };
    of(&args[0], result)
}

fn atan2(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    binary::<Float64Type, Float64Type, Float64Type>(args, result, |y, x| Ok(y.atan2(x)))
}

fn float_power(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    binary::<Float64Type, Float64Type, Float64Type>(args, result, |base, exponent| {
        match power(base, exponent)? {
            0.0 if base != 0.0 && base.is_finite() && exponent.is_finite() => Err(underflow()),
            value => Ok(value),
        }
    })
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    let undefined = |why| Err(SqlState::INVALID_POWER.error(why));
    match base.powf(exponent) {
        _ if base == 0.0 && exponent < 0.0 => {
            undefined("zero raised to a negative power is undefined")
        }
        _ if base < 0.0 && exponent.floor() < exponent => {
            undefined("a negative number raised to a non-integer power yields a complex result")
        }
        value if value.is_finite() || !base.is_finite() || !exponent.is_finite() => Ok(value),
        _ => Err(out_of_range(Float8)),
    }
}

fn numeric_sign(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    match args[0].as_primitive_opt::<Decimal128Type>() {
        Some(values) => Ok(Arc::new(
            values
                .unary::<_, Decimal128Type>(i128::signum)
                .with_data_type(result.arrow()),
        )),
        None => decimal::map(args, result, |row| Ok(Some(row[0].signum()))),
    }
}

fn whole_quotient(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    decimal::map(args, result, |row| match row[1].is_zero() {
        true => Err(decimal::division_by_zero()),
        false => decimal::divide(&(&row[0] - &row[0] % &row[1]), &row[1]).map(Some),
    })
}

fn numeric_sqrt(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    decimal::map(args, result, |row| {
        let value = &row[0];
        if value.is_negative() {
            return Err(negative_root());
        }
        // At least 16 significant digits, counted in groups of four as PostgreSQL does.
        let scale =
            (15 - 2 * value.order_of_magnitude().div_euclid(4)).max(value.fractional_digit_count());
        Ok(Some(decimal::square_root(value, scale.max(0))))
    })
}

fn numeric_power(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    decimal::map(args, result, |row| {
        let estimate = power(logarithm::float(&row[0]), logarithm::float(&row[1]))?;
        logarithm::power(&row[0], &row[1], estimate).map(Some)
    })
}
