//! The functions of whole numbers: bits, divisors and buckets.

use std::sync::Arc;

use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};
use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array};
use datafusion::arrow::datatypes::{Float64Type, Int16Type, Int32Type, Int64Type};
use datafusion::logical_expr::{Operator, binary_expr};
use serde::{Deserialize, Serialize};

use super::cast::out_of_range;
use super::coerce::{is_integer, is_numeric, unify};
use super::decimal::{self, numeric};
use super::functions::typed;
use super::kernel::{Kernel, portable};
use super::plain::plain;
use super::rows::{binary, strict};
use super::term::{Term, no_function, no_operator};
use crate::types::PgType::{self, AnyNumeric, Float8, Int2, Int4, Int8};
use crate::types::{Result, SqlState, Tz};

/// Plans a function or an operator of whole numbers, if `name` is one.
pub fn plan(name: &str, args: &[Term]) -> Result<Option<Term>> {
    Ok(Some(match (name, args) {
        ("&" | "|" | "#", [left, right]) => bitwise(left, name, right)?,
        ("~", [value]) if value.is(is_integer) => {
            let ones = Term::integer(-1).cast(value.type_or_text(), Tz::UTC)?;
            bitwise(value, "#", &ones)?
        }
        ("<<" | ">>", [value, by]) => {
            if !value.is(is_integer) || !by.fits(Int4) {
                return Err(no_operator(value, name, by));
            }
            let args = vec![value.clone(), by.clone().cast(Int4, Tz::UTC)?];
            Shift { left: name == "<<" }.call(args, value.type_or_text())
        }
        ("gcd" | "lcm", _) => {
            let wide = typed(name, args, &[Int8; 2], 0)?;
            let result = match args.iter().all(|arg| arg.fits(Int4)) {
                _ if args.iter().all(|arg| arg.pg_type == Some(Int2)) => {
                    return Err(no_function(name, args));
                }
                true => Int4,
                false => Int8,
            };
            let kernel = match name {
                "gcd" => plain!("gcd", |args, _| divisors(args, |_, _, gcd| gcd)),
                _ => plain!("lcm", |args, _| {
                    divisors(args, |a, b, gcd| a.checked_div(gcd).unwrap_or(0) * b)
                }),
            };
            kernel.call(wide, Int8).cast(result, Tz::UTC)?
        }
        ("factorial", _) => {
            plain!("factorial", factorial).call(typed(name, args, &[Int8], 0)?, numeric(0))
        }
        ("width_bucket", [bounds @ .., _]) => {
            let is_exact = bounds.iter().any(|arg| arg.is(is_numeric))
                && bounds.iter().all(|arg| arg.fits(AnyNumeric));
            let bound = if is_exact { AnyNumeric } else { Float8 };
            let args = typed(name, args, &[bound, bound, bound, Int4], 0)?;
            plain!("width_bucket", buckets).call(args, Int4)
        }
        _ => return Ok(None),
    }))
}

fn bitwise(left: &Term, name: &str, right: &Term) -> Result<Term> {
    if !(left.is(is_integer) || right.is(is_integer))
        || !left.fits(PgType::Int8)
        || !right.fits(PgType::Int8)
    {
        return Err(no_operator(left, name, right));
    }
    let op = match name {
        "&" => Operator::BitwiseAnd,
        "|" => Operator::BitwiseOr,
        _ => Operator::BitwiseXor,
    };
    let (pair, pg_type) = unify(name, vec![left.clone(), right.clone()], Tz::UTC)?;
    Ok(Term::new(
        binary_expr(pair[0].expr.clone(), op, pair[1].expr.clone()),
        pg_type,
    ))
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Shift {
    left: bool,
}

portable!(Shift);

impl Kernel for Shift {
    fn name(&self) -> String {
        if self.left { "<<" } else { ">>" }.into()
    }

    fn sql(&self, args: &[String]) -> String {
        format!("({} {} {})", args[0], self.name(), args[1])
    }

    /// As processors do it: by the low bits of the count, and a `smallint` as an `integer`.
    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let shift = |value: i64, by: i32| {
            let by = by & if result == Int8 { 63 } else { 31 };
            if self.left { value << by } else { value >> by }
        };
        match result {
            Int2 => binary::<Int16Type, Int32Type, Int16Type>(args, result, |value, by| {
                Ok(shift(value.into(), by) as i16)
            }),
            Int4 => binary::<Int32Type, Int32Type, Int32Type>(args, result, |value, by| {
                Ok(shift(value.into(), by) as i32)
            }),
            _ => binary::<Int64Type, Int32Type, Int64Type>(args, result, |v, by| Ok(shift(v, by))),
        }
    }
}

/// Applies `f` to the magnitudes of two integers and their greatest common divisor.
fn divisors(args: &[ArrayRef], f: fn(u128, u128, u128) -> u128) -> Result<ArrayRef> {
    binary::<Int64Type, Int64Type, Int64Type>(args, Int8, |a, b| {
        let (a, b) = (a.unsigned_abs(), b.unsigned_abs());
        let (mut gcd, mut rest) = (a, b);
        while rest != 0 {
            (gcd, rest) = (rest, gcd % rest);
        }
        i64::try_from(f(a.into(), b.into(), gcd.into())).map_err(|_| out_of_range(Int8))
    })
}

fn factorial(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    decimal::map(args, result, |row| {
        let last = row[0].to_u64().ok_or_else(|| {
            SqlState::NUMERIC_OUT_OF_RANGE.error("factorial of a negative number is undefined")
        })?;
        let product = (1..=u128::from(last)).try_fold(1, u128::checked_mul);
        Ok(Some(product.ok_or_else(decimal::overflow)?.into()))
    })
}

/// `width_bucket(value, first, last, count)`.
fn buckets(args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    let invalid = |why: &str| Err(SqlState::INVALID_BUCKETS.error(why));
    let counts = args[3].as_primitive::<Int32Type>();
    let is_float = args[0].data_type().is_floating();
    let exact = [0, 1, 2].map(|at| (!is_float).then(|| decimal::read(&args[at])));
    let buckets: Int32Array = strict(args, |row| {
        let count = counts.value(row);
        if count <= 0 {
            return invalid("count must be greater than zero");
        }
        // The bucket of a value within the bounds, counted from 0. Past them, -1 or `count`.
        let place = if is_float {
            let [value, first, last] =
                [0, 1, 2].map(|at| args[at].as_primitive::<Float64Type>().value(row));
            if value.is_nan() || !(last - first).is_finite() || first == last {
                return invalid("the value must be a number, and the bounds finite and unequal");
            }
            let direction = (last - first).signum();
            match f64::from(count) * ((value - first) / (last - first)) {
                _ if (value - first) * direction < 0.0 => -1,
                _ if (value - last) * direction >= 0.0 => count,
                place => (place as i32).min(count - 1),
            }
        } else {
            let of_row = |values: &Option<Vec<Option<BigDecimal>>>| values.as_ref()?[row].clone();
            let [value, first, last] = exact.each_ref().map(|v| of_row(v).unwrap_or_default());
            let (offset, span) = ((value - &first) * BigDecimal::from(count), last - first);
            if span.is_zero() {
                return invalid("lower bound cannot equal upper bound");
            }
            match (&offset * &span).is_negative() {
                true => -1,
                false => ((&offset - &offset % &span) / span)
                    .to_i32()
                    .map_or(count, |p| p.min(count)),
            }
        };
        place.checked_add(1).ok_or_else(|| out_of_range(result))
    })?;
    Ok(Arc::new(buckets))
}
