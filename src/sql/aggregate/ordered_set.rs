//! `percentile_cont`, `percentile_disc` and `mode`, each a function of a group's sorted values.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, UInt32Array};
use datafusion::arrow::compute::{SortOptions, partition, sort_to_indices, take};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use serde::{Deserialize, Serialize};

use super::basic::arguments_of;
use super::call::Call;
use crate::sql::scalar::{Kernel, Term, is_text, portable};
use crate::types::{PgType, Result, SqlState, unsupported};

pub fn plan(call: &Call) -> Result<Term> {
    call.refuse_distinct()?;
    let [(value, ascending)] = call.within_group.as_slice() else {
        return Err(call.mismatch());
    };
    let (pick, result) = match (call.name, value.type_or_text()) {
        (name, PgType::Interval) => return Err(unsupported(format!("{name} of intervals"))),
        ("percentile_cont", _) if value.fits(PgType::Float8) => (Pick::Between, PgType::Float8),
        ("percentile_cont", _) => return Err(call.mismatch()),
        ("mode", other) => (Pick::Commonest, other),
        (_, other) => (Pick::Rank, other),
    };
    let value = match is_text(result) {
        true => value.clone().or_text()?,
        false => value.clone().cast(result, call.zone)?,
    };
    let value = match pick {
        Pick::Commonest => value.unpadded().one_zero()?,
        _ => value,
    };
    // The list has no type here, and only the kernel sees it.
    let mut args = vec![call.apply(array_agg_udaf(), &value, PgType::Bytea)];
    match pick {
        Pick::Commonest => args.extend(call.arguments::<0>()?),
        _ => args.extend(arguments_of::<1>(call, PgType::Float8)?),
    }
    let descending = !ascending;
    Ok(OrderedSet { pick, descending }.call(args, result))
}

pub fn check_fraction(fraction: f64) -> Result<f64> {
    match (0.0..=1.0).contains(&fraction) {
        true => Ok(fraction),
        false => Err(SqlState::NUMERIC_OUT_OF_RANGE.error(format!(
            "percentile value {fraction} is not between 0 and 1"
        ))),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Pick {
    Between,
    Rank,
    Commonest,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct OrderedSet {
    pick: Pick,
    descending: bool,
}

impl OrderedSet {
    /// The places in a group of the values either side of its answer, and how far between it lies.
    fn locate(&self, group: &ArrayRef, fraction: f64) -> Result<Option<([u32; 2], f64)>> {
        let options = SortOptions::new(self.descending, false);
        let count = group.len() - group.null_count();
        if count == 0 {
            return Ok(None);
        }
        let order = sort_to_indices(group, Some(options), None)?.slice(0, count);
        let rank = match self.pick {
            Pick::Between => fraction * (count - 1) as f64,
            Pick::Rank => ((fraction * count as f64).ceil() - 1.0).max(0.0),
            Pick::Commonest => {
                let runs = partition(&[take(group, &order, None)?])?.ranges();
                let longest = runs.iter().rev().max_by_key(|run| run.len());
                longest.map_or(0, |run| run.start) as f64
            }
        };
        let places = [rank.floor(), rank.ceil()].map(|rank| order.value(rank as usize));
        Ok(Some((places, rank.fract())))
    }
}

portable!(OrderedSet);

impl Kernel for OrderedSet {
    fn name(&self) -> String {
        let name = match self.pick {
            Pick::Between => "percentile_cont",
            Pick::Rank => "percentile_disc",
            Pick::Commonest => "mode",
        };
        format!("{name}{}", if self.descending { "_desc" } else { "" })
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let groups = args[0].as_list::<i32>();
        let mut found = Vec::with_capacity(groups.len());
        for (row, group) in groups.iter().enumerate() {
            let fraction = match args.get(1).map(|all| all.as_primitive::<Float64Type>()) {
                Some(all) if all.is_null(row) => None,
                Some(all) => Some(check_fraction(all.value(row))?),
                None => Some(0.0),
            };
            let start = groups.value_offsets()[row] as u32;
            let located = group.zip(fraction).map(|(g, at)| self.locate(&g, at));
            let located = located.transpose()?.flatten();
            found.push(located.map(|(places, share)| (places.map(|at| start + at), share)));
        }
        if self.pick != Pick::Between {
            let places = found.iter().map(|found| found.map(|([at, _], _)| at));
            return Ok(take(
                groups.values(),
                &places.collect::<UInt32Array>(),
                None,
            )?);
        }
        let values = groups.values().as_primitive::<Float64Type>();
        let between = |(places, share): ([u32; 2], f64)| {
            let [low, high] = places.map(|at| values.value(at as usize));
            if share == 0.0 {
                low
            } else {
                low + share * (high - low)
            }
        };
        let answers = found.into_iter().map(|found| found.map(between));
        Ok(Arc::new(answers.collect::<Float64Array>()))
    }
}
