//! `corr`, `covar_pop`, `covar_samp` and the `regr` family, each a function of the same [`Sums`].

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array};
use serde::{Deserialize, Serialize};

use super::basic::arguments_of;
use super::call::Call;
use super::comoments;
use super::sums::Sums;
use crate::sql::scalar::{Kernel, Term, exprs, plain, portable};
use crate::types::PgType::{self, Bytea, Float8, Int8};
use crate::types::Result;

type Formula = fn(Sums) -> Option<f64>;

/// Each is NULL where there are no rows.
const STATISTICS: [(&str, Formula); 11] = [
    ("corr", |s| {
        (s.xx != 0.0 && s.yy != 0.0).then(|| s.xy / (s.xx * s.yy).sqrt())
    }),
    ("covar_pop", |s| Some(s.xy / s.count)),
    ("covar_samp", |s| {
        (s.count > 1.0).then(|| s.xy / (s.count - 1.0))
    }),
    ("regr_avgx", |s| Some(s.x / s.count)),
    ("regr_avgy", |s| Some(s.y / s.count)),
    ("regr_sxx", |s| Some(s.xx)),
    ("regr_sxy", |s| Some(s.xy)),
    ("regr_syy", |s| Some(s.yy)),
    ("regr_slope", |s| (s.xx != 0.0).then(|| s.xy / s.xx)),
    ("regr_intercept", |s| {
        (s.xx != 0.0).then(|| (s.y - s.x * s.xy / s.xx) / s.count)
    }),
    // A level line fits perfectly.
    ("regr_r2", |s| match (s.xx, s.yy) {
        (0.0, _) => None,
        (_, 0.0) => Some(1.0),
        _ => Some(s.xy * s.xy / (s.xx * s.yy)),
    }),
];

pub fn plan(call: &Call) -> Result<Term> {
    call.refuse_distinct()?;
    let args = exprs(arguments_of::<2>(call, Float8)?.into());
    let sums = Term::new((call.primitive)(comoments::function(), args, vec![]), Bytea);
    match STATISTICS.iter().position(|known| known.0 == call.name) {
        Some(index) => Ok(Statistic(index).call(vec![sums], Float8)),
        None if call.name == "regr_count" => {
            Ok(plain!("regr_count_from", counts).call(vec![sums], Int8))
        }
        None => Err(call.mismatch()),
    }
}

fn each(states: &ArrayRef) -> impl Iterator<Item = Result<Sums>> {
    let states = states.as_binary::<i32>().iter();
    states.map(|bytes| bytes.map_or(Ok(Sums::default()), Sums::read))
}

fn counts(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let counts = each(&args[0]).map(|sums| Ok(Some(sums?.count as i64)));
    Ok(Arc::new(counts.collect::<Result<Int64Array>>()?))
}

/// One of [`STATISTICS`].
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Statistic(usize);

portable!(Statistic);

impl Kernel for Statistic {
    fn name(&self) -> String {
        format!("{}_from", STATISTICS[self.0].0)
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let values = each(&args[0]).map(|sums| {
            let sums = Some(sums?.settled()?).filter(|sums| sums.count > 0.0);
            // Processors make NaNs with the sign set, which Arrow would sort first.
            let unsigned = |value: f64| if value.is_nan() { f64::NAN } else { value };
            Ok(sums.and_then(STATISTICS[self.0].1).map(unsigned))
        });
        Ok(Arc::new(values.collect::<Result<Float64Array>>()?))
    }
}
