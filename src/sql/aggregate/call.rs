//! A call of an aggregate, and the table of aggregates by name.

use std::sync::Arc;

use datafusion::logical_expr::{AggregateUDF, Expr, SortExpr};

use super::{basic, bivariate, collect, distinct_count, ordered_set, percentile, top_n, variance};
use crate::sql::scalar::{Term, no_function};
use crate::types::{Error, PgType, Result, SqlState, Tz, unsupported};

/// An aggregate call whose arguments have been planned.
pub struct Call<'a> {
    pub name: &'a str,
    pub args: Vec<Term>,
    pub distinct: bool,
    pub order_by: Vec<SortExpr>,
    /// The keys of `WITHIN GROUP`, and whether each ascends.
    pub within_group: Vec<(Term, bool)>,
    pub zone: Tz,
    /// Calls a primitive with this call's `DISTINCT`, `FILTER` and `OVER`.
    pub primitive: &'a dyn Fn(Arc<AggregateUDF>, Vec<Expr>, Vec<SortExpr>) -> Expr,
}

const ORDERED_SETS: [&str; 3] = ["percentile_cont", "percentile_disc", "mode"];

type Rule = fn(&Call) -> Result<Term>;

/// How to plan the aggregate with this name.
pub fn named(name: &str) -> Option<Rule> {
    Some(match name {
        "count" => basic::count,
        "sum" => basic::sum,
        "avg" => basic::avg,
        "min" | "max" | "any_value" => basic::extreme,
        "bool_and" | "bool_or" | "every" => basic::boolean,
        "string_agg" => collect::string_agg,
        "array_agg" => collect::array_agg,
        "grouping" => basic::grouping,
        "corr" | "covar_pop" | "covar_samp" => bivariate::plan,
        _ if name.starts_with("regr_") => bivariate::plan,
        "stddev" | "stddev_samp" | "stddev_pop" | "variance" | "var_samp" | "var_pop" => {
            variance::plan
        }
        _ if ORDERED_SETS.contains(&name) => ordered_set::plan,
        "bit_and" | "bit_or" | "bit_xor" => basic::bitwise,
        "approx_percentile" => percentile::approximate,
        "approx_count_distinct" => distinct_count::plan,
        "approx_top_n" => top_n::plan,
        _ => return None,
    })
}

impl Call<'_> {
    pub fn plan(self, rule: Rule) -> Result<Term> {
        if self.within_group.is_empty() == ORDERED_SETS.contains(&self.name) {
            let need = if self.within_group.is_empty() {
                "needs"
            } else {
                "cannot have"
            };
            return Err(
                SqlState::WRONG_OBJECT_TYPE.error(format!("{} {need} WITHIN GROUP", self.name))
            );
        }
        rule(&self)
    }

    /// A primitive over one argument, whose result does not depend on the order of rows.
    pub(super) fn apply(&self, function: Arc<AggregateUDF>, arg: &Term, result: PgType) -> Term {
        Term::new(
            (self.primitive)(function, vec![arg.expr.clone()], vec![]),
            result,
        )
    }

    /// The arguments, if there are exactly `N`.
    pub(super) fn arguments<const N: usize>(&self) -> Result<[Term; N]> {
        self.args.clone().try_into().map_err(|_| self.mismatch())
    }

    pub(super) fn mismatch(&self) -> Error {
        no_function(self.name, &self.args)
    }

    pub(super) fn refuse_distinct(&self) -> Result<()> {
        match self.distinct {
            true => Err(unsupported(format!("{}(DISTINCT)", self.name))),
            false => Ok(()),
        }
    }
}
