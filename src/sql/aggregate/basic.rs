//! The types of `count`, `sum`, `avg`, `min`, `max` and the other plain aggregates.

use std::sync::Arc;

use datafusion::functions_aggregate::{
    bit_and_or_xor, bool_and_or, count::count_udaf, grouping::grouping_udaf, min_max,
};
use datafusion::logical_expr::{AggregateUDF, Operator, lit};

use super::call::Call;
use super::primitive::{extreme_function, sum_function, sum_type};
use crate::sql::scalar::{Term, exprs, is_float, is_integer, is_text};
use crate::types::{PgType, Result};

pub fn count(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    Ok(match call.distinct {
        true => count_of(call, &value.or_text()?.order_key()),
        false => count_of(call, &value.or_text()?),
    })
}

pub fn count_of(call: &Call, value: &Term) -> Term {
    let every_row = !call.distinct && value.as_literal().is_some_and(|value| !value.is_null());
    let one = Term::new(lit(1i64), PgType::Int8);
    call.apply(
        count_udaf(),
        if every_row { &one } else { value },
        PgType::Int8,
    )
}

pub fn sum(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    let total = sum_of(call, &value)?;
    match value.pg_type {
        Some(PgType::Float4) => total.cast(PgType::Float4, call.zone),
        _ => Ok(total),
    }
}

/// The primitive sum, which adds `real` values as `double precision`.
pub fn sum_of(call: &Call, value: &Term) -> Result<Term> {
    let value = match value.pg_type {
        Some(PgType::Interval) => call.refuse_distinct().map(|()| value)?,
        Some(PgType::Float4) => &value.clone().cast(PgType::Float8, call.zone)?,
        _ => value,
    };
    let result = value
        .pg_type
        .and_then(sum_type)
        .ok_or_else(|| call.mismatch())?;
    Ok(call.apply(sum_function(), value, result))
}

pub fn avg(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    let total = match sum_of(call, &value.repeat()?)? {
        total if total.pg_type == Some(PgType::Int8) => total.into_numeric(call.zone)?,
        total => total,
    };
    total.arithmetic(Operator::Divide, count_of(call, &value), call.zone)
}

pub fn extreme(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    let value = value.or_text()?;
    let result = match value.type_or_text() {
        PgType::Bool if call.name == "any_value" => return boolean(call),
        PgType::Bool => return Err(call.mismatch()),
        padded @ PgType::Bpchar(_) => padded,
        PgType::Json | PgType::Array(_) | PgType::Vector(_) => return Err(call.mismatch()),
        text if is_text(text) => PgType::Text,
        other => other,
    };
    let function = extreme_of(result, call.name == "max");
    Ok(call.apply(function, &value, result))
}

/// The primitive that finds the greatest or the least value of a type.
pub fn extreme_of(pg_type: PgType, greatest: bool) -> Arc<AggregateUDF> {
    match greatest {
        _ if is_float(pg_type) || pg_type == PgType::Interval => extreme_function(greatest),
        true => min_max::max_udaf(),
        false => min_max::min_udaf(),
    }
}

pub fn boolean(call: &Call) -> Result<Term> {
    let [value] = arguments_of(call, PgType::Bool)?;
    let function = match call.name {
        "bool_or" => bool_and_or::bool_or_udaf(),
        _ => bool_and_or::bool_and_udaf(),
    };
    Ok(call.apply(function, &value, PgType::Bool))
}

pub fn bitwise(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    let function = match call.name {
        _ if !value.is(is_integer) => return Err(call.mismatch()),
        "bit_and" => bit_and_or_xor::bit_and_udaf(),
        "bit_or" => bit_and_or_xor::bit_or_udaf(),
        _ => bit_and_or_xor::bit_xor_udaf(),
    };
    Ok(call.apply(function, &value, value.type_or_text()))
}

pub fn grouping(call: &Call) -> Result<Term> {
    call.refuse_distinct()?;
    let keys = call
        .args
        .iter()
        .cloned()
        .map(|key| key.or_text().map(Term::order_key))
        .collect::<Result<_>>()?;
    Ok(Term::new(
        (call.primitive)(grouping_udaf(), exprs(keys), vec![]),
        PgType::Int4,
    ))
}

/// The arguments, if there are `N` and each converts to `pg_type`.
pub fn arguments_of<const N: usize>(call: &Call, pg_type: PgType) -> Result<[Term; N]> {
    let mut args = call.arguments()?;
    for arg in &mut args {
        if !arg.fits(pg_type) {
            return Err(call.mismatch());
        }
        *arg = arg.clone().cast(pg_type, call.zone)?;
    }
    Ok(args)
}
