//! `COALESCE`, `NULLIF`, `GREATEST` and `LEAST`.

use datafusion::functions::core;
use datafusion::logical_expr::{Case, Expr};

use super::coerce::{is_integer, unify};
use super::functions::builtin;
use super::interval_order;
use super::term::Term;
use crate::types::{PgType, Result, Tz, unsupported};

/// `COALESCE`, as the `CASE` that it abbreviates, so that later arguments run only if needed.
pub fn coalesce(args: Vec<Term>, zone: Tz) -> Result<Term> {
    let (mut args, pg_type) = unify("COALESCE", args, zone)?;
    let last = args.remove(args.len() - 1);
    if args.is_empty() {
        return Ok(last);
    }
    let arms = args.into_iter().map(|arg| {
        Ok((
            Box::new(arg.repeat()?.expr.is_not_null()),
            Box::new(arg.expr),
        ))
    });
    let case = Case::new(
        None,
        arms.collect::<Result<_>>()?,
        Some(Box::new(last.expr)),
    );
    Ok(Term::new(Expr::Case(case), pg_type))
}

pub fn nullif(mut args: Vec<Term>, zone: Tz) -> Result<Term> {
    let first = args[0].pg_type;
    // These are compared as another type than the result's.
    let recast = match first {
        Some(PgType::Bpchar(_)) if args[1].pg_type != Some(PgType::Text) => {
            Some(PgType::Bpchar(None))
        }
        Some(PgType::Float4 | PgType::Interval) => first,
        _ => None,
    };
    if let Some(first) = recast {
        let value = args[0].repeat()?.expr;
        let pair = super::comparable("=", args, zone)?;
        let is_equal = pair[0].expr.clone().eq(pair[1].expr.clone());
        let arm = (Box::new(is_equal), Box::new(Term::null(first)?.expr));
        return Ok(Term::new(
            Expr::Case(Case::new(None, vec![arm], Some(Box::new(value)))),
            first,
        ));
    }
    if first.is_some() && args[1].pg_type == Some(PgType::Float4) {
        args[1] = args[1].clone().cast(PgType::Float8, zone)?;
    }
    if first.is_some_and(super::is_text) {
        args[0] = args[0].clone().cast(PgType::Text, zone)?;
    }
    let (args, pg_type) = unify("NULLIF", args, zone)?;
    let value = builtin(core::nullif(), args, pg_type)?;
    // Integers of different sizes compare as they are, so the first keeps its type.
    match first {
        Some(first) if is_integer(pg_type) => value.cast(first, zone),
        _ => Ok(value),
    }
}

pub fn extreme(name: &str, args: Vec<Term>, zone: Tz) -> Result<Term> {
    let (args, pg_type) = unify(&name.to_uppercase(), args, zone)?;
    if pg_type.element().is_some() {
        return Err(unsupported(format!("{name} of arrays")));
    }
    if pg_type == PgType::Interval {
        return Ok(interval_order::extreme(name == "greatest", args));
    }
    builtin(
        if name == "least" {
            core::least()
        } else {
            core::greatest()
        },
        args,
        pg_type,
    )
}
