//! `COALESCE`, `NULLIF`, `GREATEST` and `LEAST`.

use datafusion::functions::core;
use datafusion::logical_expr::{Case, Expr};

use super::coerce::unify;
use super::functions::builtin;
use super::term::Term;
use crate::types::{Result, Tz};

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

pub fn nullif(args: Vec<Term>, zone: Tz) -> Result<Term> {
    let (args, pg_type) = unify("NULLIF", args, zone)?;
    builtin(core::nullif(), args, pg_type)
}

pub fn extreme(name: &str, args: Vec<Term>, zone: Tz) -> Result<Term> {
    let (args, pg_type) = unify(&name.to_uppercase(), args, zone)?;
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
