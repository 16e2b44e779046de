//! The table of scalar functions by name. DataFusion's are reachable only through it.

use std::sync::Arc;

use datafusion::functions::math::random;
use datafusion::logical_expr::{ExprSchemable, Operator, ScalarUDF, cast};

use super::term::{Term, exprs, no_function};
use super::{
    bytes, conditional, date_trunc, extract, format, integer, make_interval, make_time, math,
    regex, round, text, time_zone, to_char, to_timestamp,
};
use crate::sql::NOW;
use crate::types::{PgType, Result, Tz};

/// The PostgreSQL version that clients are told, since they choose their SQL by it.
pub const SERVER_VERSION: &str = concat!("18.0 (Orthant ", env!("CARGO_PKG_VERSION"), ")");

/// Plans a call of a scalar function.
pub fn call(name: &str, mut args: Vec<Term>, zone: Tz) -> Result<Term> {
    let now = |pg_type| Term::parameter(NOW.into(), Some(PgType::Timestamptz)).cast(pg_type, zone);
    match (name, args.len()) {
        ("coalesce", 1..) => conditional::coalesce(args, zone),
        ("nullif", 2) => conditional::nullif(args, zone),
        ("greatest" | "least", 1..) => conditional::extreme(name, args, zone),

        ("now" | "current_timestamp" | "transaction_timestamp", 0) => now(PgType::Timestamptz),
        ("localtimestamp", 0) => now(PgType::Timestamp),
        ("current_date", 0) => now(PgType::Date),
        ("localtime", 0) => now(PgType::Time),
        ("current_timestamp" | "localtimestamp" | "localtime", 1)
            if let Some(digits @ 0..) = args[0].as_integer() =>
        {
            Ok(call(name, Vec::new(), zone)?.with_precision(digits as u64))
        }
        ("date", 1) => args.remove(0).cast(PgType::Date, zone),
        ("date_trunc", _) => date_trunc::date_trunc(args, zone),
        ("extract", _) => extract::extract(args, zone),
        ("date_part", _) => extract::date_part(args, zone),
        ("to_char", _) => to_char::to_char(args, zone),
        ("to_timestamp", 1) => make_time::from_epoch(&args),
        ("to_timestamp" | "to_date", _) => to_timestamp::plan(name, &args, zone),
        ("make_date", _) => make_time::make_date(&args),
        ("make_time", _) => make_time::make_time(&args),
        ("make_timestamp", _) => make_time::make_timestamp(name, &args),
        ("make_timestamptz", 7) => {
            let zone = time_zone::named_zone(&args.remove(6), zone)?;
            make_time::make_timestamp(name, &args)?.cast(PgType::Timestamptz, zone)
        }
        ("make_timestamptz", _) => {
            make_time::make_timestamp(name, &args)?.cast(PgType::Timestamptz, zone)
        }
        ("make_interval", _) => make_interval::make_interval(args),
        ("justify_hours" | "justify_days" | "justify_interval", _) => {
            make_interval::justify(name, &args)
        }
        ("date_bin", _) => make_interval::date_bin(args, zone),
        ("age", 1) => make_time::age(vec![now(PgType::Date)?, args.remove(0)], zone),
        ("age", _) => make_time::age(args, zone),
        ("timezone", _) => time_zone::timezone(args, zone),

        ("round" | "trunc" | "floor" | "ceil" | "ceiling", _) => round::plan(name, args),
        ("mod", 2) => args
            .remove(0)
            .arithmetic(Operator::Modulo, args.remove(0), zone),
        ("random", 0) => Ok(Term::new(random().call(vec![]), PgType::Float8)),

        _ => {
            let families: [&dyn Fn() -> Result<Option<Term>>; 10] = [
                &|| super::array::set_function(name, &args, zone),
                &|| super::array::plan(name, &args, zone),
                &|| super::json::plan(name, &args, zone),
                &|| super::system::plan(name, &args),
                &|| math::plan(name, &args),
                &|| integer::plan(name, &args),
                &|| bytes::plan(name, &args),
                &|| regex::plan(name, &args),
                &|| format::plan(name, &args, zone),
                &|| text::plan(name, &args, zone),
            ];
            let planned = families.iter().find_map(|plan| plan().transpose());
            planned.unwrap_or_else(|| Err(no_function(name, &args)))
        }
    }
}

/// The arguments cast to `types`, of which the last `optional` may be left out.
pub fn typed(name: &str, args: &[Term], types: &[PgType], optional: usize) -> Result<Vec<Term>> {
    let counted = (types.len() - optional..=types.len()).contains(&args.len());
    if !counted
        || !args
            .iter()
            .zip(types)
            .all(|(arg, pg_type)| arg.fits(*pg_type))
    {
        return Err(no_function(name, args));
    }
    args.iter()
        .zip(types)
        .map(|(arg, pg_type)| arg.clone().cast(*pg_type, Tz::UTC))
        .collect()
}

/// Calls a function of DataFusion's that means what PostgreSQL's does for these arguments.
pub fn builtin(function: Arc<ScalarUDF>, args: Vec<Term>, result: PgType) -> Result<Term> {
    let nulls = args.iter().map(|arg| Term::null(arg.type_or_text()));
    let probe = function.call(exprs(nulls.collect::<Result<_>>()?));
    let call = function.call(exprs(args));
    Ok(
        match probe.get_type(&datafusion::common::DFSchema::empty())? == result.arrow() {
            true => Term::new(call, result),
            false => Term::new(cast(call, result.arrow()), result),
        },
    )
}
