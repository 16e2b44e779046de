//! `+ - * / %` on numbers, with an error wherever PostgreSQL raises one.

use std::sync::Arc;

use bigdecimal::Zero;
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Decimal256Array, PrimitiveArray,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, i256,
};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, Operator};
use serde::{Deserialize, Serialize};

use super::cast::{out_of_range, underflow};
use super::coerce::{is_float, is_number, is_numeric, operand_type};
use super::decimal::{self, DIGITS, Scaled, digits, division_by_zero, widened, with_digits};
use super::kernel::{Kernel, portable};
use super::term::{Term, no_operator};
use super::time_arithmetic;
use crate::types::{PgType, Result, Tz};

/// `left op right` for two numbers, coerced as SQL would.
pub fn arithmetic(op: Operator, left: Expr, right: Expr, schema: &DFSchema) -> Result<Expr> {
    let (left, right) = (Term::of(left, schema)?, Term::of(right, schema)?);
    Ok(left.arithmetic(op, right, Tz::UTC)?.expr)
}

/// The operator and operands of arithmetic on numbers.
pub fn as_arithmetic(expr: &Expr) -> Option<(Operator, &Expr, &Expr)> {
    match Arithmetic::called_by(expr)? {
        (Arithmetic(op), [left, right]) => Some((*op, left, right)),
        _ => None,
    }
}

impl Term {
    /// `self op right`, for numbers, dates, times and intervals.
    pub fn arithmetic(self, op: Operator, right: Self, zone: Tz) -> Result<Self> {
        let like = self.pg_type.or(right.pg_type);
        let all_numbers = [&self, &right]
            .iter()
            .all(|term| term.pg_type.is_none_or(is_number));
        let Some(like) = like.filter(|_| all_numbers) else {
            return time_arithmetic::plan(self, op, right, zone);
        };
        let (left, right) = (self.or_type(like, zone)?, right.or_type(like, zone)?);
        let (a, b) = (left.type_or_text(), right.type_or_text());
        let common = operand_type(a, b)
            .filter(|common| !(is_float(*common) && op == Operator::Modulo))
            .ok_or_else(|| no_operator(&left, op, &right))?;
        Ok(match is_numeric(common) {
            // The kernel widens and rescales exact operands as it goes.
            true => Arithmetic(op).call(vec![left, right], numeric_result(op, a, b)),
            false => {
                let operands = vec![left.cast(common, zone)?, right.cast(common, zone)?];
                Arithmetic(op).call(operands, common)
            }
        })
    }
}

fn numeric_result(op: Operator, left: PgType, right: PgType) -> PgType {
    let (Some(a), Some(b)) = (digits(left), digits(right)) else {
        return PgType::AnyNumeric;
    };
    match op {
        Operator::Divide => PgType::AnyNumeric,
        Operator::Multiply if a.1 + b.1 >= DIGITS as i8 => PgType::AnyNumeric,
        Operator::Multiply => with_digits(a.0 + b.0, a.1 + b.1),
        _ => with_digits(a.0.max(b.0) + 1, a.1.max(b.1)),
    }
}

pub fn operator_name(op: Operator) -> &'static str {
    match op {
        Operator::Plus => "add",
        Operator::Minus => "subtract",
        Operator::Multiply => "multiply",
        Operator::Divide => "divide",
        _ => "mod",
    }
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Arithmetic(#[serde(with = "crate::sql::scalar::portable::operator")] Operator);

portable!(Arithmetic);

impl Kernel for Arithmetic {
    fn name(&self) -> String {
        operator_name(self.0).into()
    }

    fn sql(&self, args: &[String]) -> String {
        format!("({} {} {})", args[0], self.0, args[1])
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        macro_rules! integers {
            ($arrow:ty) => {{
                let (l, r) = (args[0].as_primitive::<$arrow>(), args[1].as_primitive());
                match self.0 {
                    Operator::Plus => checked(l, r, result, |a, b| a.overflowing_add(b)),
                    Operator::Minus => checked(l, r, result, |a, b| a.overflowing_sub(b)),
                    Operator::Multiply => checked(l, r, result, |a, b| a.overflowing_mul(b)),
                    Operator::Divide => checked(l, r, result, |a, b| flag(a.checked_div(b))),
                    _ => checked(l, r, result, |a, b| {
                        flag((b != 0).then(|| a.wrapping_rem(b)))
                    }),
                }
            }};
        }
        macro_rules! floats {
            ($arrow:ty, $native:ty) => {{
                let (l, r) = (args[0].as_primitive::<$arrow>(), args[1].as_primitive());
                let flag = |a: $native, b: $native, value: $native| {
                    // Processors make NaNs with the sign set, which Arrow would sort first.
                    let value = if value.is_nan() {
                        <$native>::NAN
                    } else {
                        value
                    };
                    (value, value.is_infinite() & a.is_finite() & b.is_finite())
                };
                let scaled = |a: $native, b: $native, value: $native| {
                    let underflows = (value == 0.0) & (a != 0.0) & (b != 0.0) & b.is_finite();
                    let (value, overflows) = flag(a, b, value);
                    (value, overflows | underflows)
                };
                match self.0 {
                    Operator::Plus => checked(l, r, result, |a, b| flag(a, b, a + b)),
                    Operator::Minus => checked(l, r, result, |a, b| flag(a, b, a - b)),
                    Operator::Multiply => checked(l, r, result, |a, b| scaled(a, b, a * b)),
                    _ => checked(l, r, result, |a, b| match b == 0.0 {
                        true => (a, !a.is_nan()),
                        false => scaled(a, b, a / b),
                    }),
                }
            }};
        }
        match result {
            PgType::Int2 => integers!(Int16Type),
            PgType::Int4 => integers!(Int32Type),
            PgType::Int8 => integers!(Int64Type),
            PgType::Float4 => floats!(Float32Type, f32),
            PgType::Float8 => floats!(Float64Type, f64),
            _ => numerics(self.0, args, result),
        }
    }
}

fn flag<T: Default>(value: Option<T>) -> (T, bool) {
    let failed = value.is_none();
    (value.unwrap_or_default(), failed)
}

/// Applies `op`, which gives a value and whether it failed, in a loop without branches.
///
/// Only a division fails with a right operand of zero, which tells the two errors apart.
fn checked<T: ArrowPrimitiveType>(
    left: &PrimitiveArray<T>,
    right: &PrimitiveArray<T>,
    result: PgType,
    op: impl Fn(T::Native, T::Native) -> (T::Native, bool),
) -> Result<ArrayRef> {
    let pairs = || left.values().iter().zip(right.values());
    let mut any_failed = false;
    let values = pairs().map(|(&a, &b)| {
        let (value, failed) = op(a, b);
        any_failed |= failed;
        value
    });
    let values: Vec<_> = values.collect();
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    if any_failed {
        for (row, (&a, &b)) in pairs().enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && op(a, b).1 {
                let zero = T::Native::default();
                return Err(match op(a, b).0 {
                    _ if b == zero => division_by_zero(),
                    value if value == zero && is_float(result) => underflow(),
                    _ => out_of_range(result),
                });
            }
        }
    }
    let array = PrimitiveArray::<T>::new(values.into(), nulls);
    Ok(Arc::new(array.with_data_type(result.arrow())))
}

fn numerics(op: Operator, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
    if let PgType::Numeric(_, scale) = result
        && let Some((left, right)) = decimal::unscaled(&args[0]).zip(decimal::unscaled(&args[1]))
    {
        if op == Operator::Multiply {
            return checked(&left.0, &right.0, result, multiply);
        }
        let (l, r) = (&rescale(left, scale)?, &rescale(right, scale)?);
        return match op {
            Operator::Plus => checked(l, r, result, |a, b| bounded(a.overflowing_add(b))),
            Operator::Minus => checked(l, r, result, |a, b| bounded(a.overflowing_sub(b))),
            _ => checked(l, r, result, |a, b| flag(a.checked_rem(b))),
        };
    }
    let pairs = decimal::scaled(&args[0])
        .into_iter()
        .zip(decimal::scaled(&args[1]));
    let values = pairs.map(|(a, b)| match a.zip(b) {
        Some((a, b)) => in_256_bits(op, a, b).map(Some),
        None => Some(None),
    });
    if let Some(values) = values.collect::<Option<Decimal256Array>>() {
        return Ok(Arc::new(values.with_data_type(result.arrow())));
    }
    decimal::map(args, result, |row| {
        let (a, b) = (&row[0], &row[1]);
        Ok(Some(match op {
            Operator::Plus => a + b,
            Operator::Minus => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => decimal::divide(a, b)?,
            _ if b.is_zero() => return Err(division_by_zero()),
            _ => a % b,
        }))
    })
}

/// `a op b` as an `AnyNumeric`. None if that fails, or needs more digits on the way.
fn in_256_bits(op: Operator, a: Scaled, b: Scaled) -> Option<i256> {
    widened(match op {
        Operator::Plus => (widened(a)?.checked_add(widened(b)?)?, DIGITS as i8),
        Operator::Minus => (widened(a)?.checked_sub(widened(b)?)?, DIGITS as i8),
        Operator::Multiply => (a.0.checked_mul(b.0)?, a.1 + b.1),
        Operator::Divide => decimal::divide_small(a, b)?,
        _ => return None,
    })
}

fn bounded((value, overflowed): (i128, bool)) -> (i128, bool) {
    (
        value,
        overflowed | (value.unsigned_abs() >= const { 10u128.pow(DIGITS as u32) }),
    )
}

fn multiply(a: i128, b: i128) -> (i128, bool) {
    match (i64::try_from(a), i64::try_from(b)) {
        // One machine instruction, and at most 2^126, which has 38 digits.
        (Ok(a), Ok(b)) => (i128::from(a) * i128::from(b), false),
        _ => bounded(a.overflowing_mul(b)),
    }
}

fn rescale((values, from): (Decimal128Array, i8), to: i8) -> Result<Decimal128Array> {
    if from == to {
        return Ok(values);
    }
    let factor = 10i128
        .checked_pow((to - from) as u32)
        .ok_or_else(decimal::overflow)?;
    values.try_unary(|value| match multiply(value, factor) {
        (value, false) => Ok(value),
        _ => Err(decimal::overflow()),
    })
}
