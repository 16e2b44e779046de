//! `approx_top_n`, on a frequent-items sketch.

use std::cmp::Reverse;
use std::sync::Arc;

use bigdecimal::BigDecimal;
use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::{filter, is_not_null};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::functions::core::r#struct;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::state::{Kind, State, unreadable};
use crate::sql::scalar::{
    Kernel, Term, decimal, is_integer, is_numeric, out_of_range, portable, strict,
};
use crate::types::{PgType, Result, SqlState, unsupported};

/// The sketch is exact up to three quarters of this many keys. Past that, a weight is at most
/// 3.5 / `SLOTS` of the total weight too high.
const SLOTS: usize = 4096;

pub fn plan(call: &Call) -> Result<Term> {
    let [key, weight, count] = call.arguments()?;
    if !count.fits(PgType::Int8) || !weight.fits(PgType::Float8) {
        return Err(call.mismatch());
    }
    let (_, scale) = weight.pg_type.and_then(decimal::digits).ok_or_else(|| {
        unsupported("approx_top_n with a weight of no fixed scale")
            .hint("Cast the weight to bigint, or to a type such as numeric(18,2).")
    })?;
    let finish = Heaviest {
        scale,
        quoted: !key.is(|key| is_integer(key) || is_numeric(key) || key == PgType::Bool),
    };
    let pair = r#struct().call(vec![key.cast(PgType::Text, call.zone)?.expr, weight.expr]);
    let sketch = Kind::TopN.of(call, &Term::new(pair, PgType::Bytea))?;
    Ok(finish.call(
        vec![sketch, count.cast(PgType::Int8, call.zone)?],
        PgType::Text,
    ))
}

/// Prints the heaviest keys of a sketch as a JSON array, the heaviest first.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Heaviest {
    scale: i8,
    /// Whether keys are JSON strings.
    quoted: bool,
}

portable!(Heaviest);

impl Kernel for Heaviest {
    fn name(&self) -> String {
        "top_n_estimate".into()
    }

    fn evaluate(&self, args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
        let (sketches, counts) = (
            args[0].as_binary::<i32>(),
            args[1].as_primitive::<Int64Type>(),
        );
        let lists: StringViewArray = strict(args, |row| {
            let count = usize::try_from(counts.value(row)).map_err(|_| {
                SqlState::INVALID_PARAMETER_VALUE
                    .error("the count of approx_top_n must not be negative")
            })?;
            let mut items = read(sketches.value(row))?
                .frequent_items_with_threshold(ErrorType::NoFalseNegatives, 0);
            items.sort_by(|a, b| {
                (Reverse(a.estimate()), a.item()).cmp(&(Reverse(b.estimate()), b.item()))
            });
            let mut entries = items.iter().take(count).map(|item| {
                let key = match self.quoted {
                    true => serde_json::Value::from(item.item().as_str()).to_string(),
                    false => item.item().clone(),
                };
                let weight = BigDecimal::new(item.estimate().into(), self.scale.into());
                format!(
                    "{{\"key\": {key}, \"weight\": {}}}",
                    weight.to_plain_string()
                )
            });
            Ok(format!("[{}]", entries.join(", ")))
        })?;
        Ok(Arc::new(lists))
    }
}

fn read(bytes: &[u8]) -> Result<FrequentItemsSketch<String>> {
    FrequentItemsSketch::deserialize(bytes).map_err(unreadable)
}

#[derive(Debug)]
pub struct TopN(FrequentItemsSketch<String>);

impl TopN {
    pub fn new() -> Result<Self> {
        FrequentItemsSketch::new(SLOTS)
            .map(Self)
            .map_err(unreadable)
    }

    /// Checks that the total weight, which the sketch keeps in 64 bits, can grow by `weight`.
    fn admit(&self, weight: i128) -> Result<u64> {
        if weight < 0 {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error("the weight of approx_top_n must not be negative"));
        }
        let weight = u64::try_from(weight).ok();
        weight
            .filter(|weight| self.0.total_weight().checked_add(*weight).is_some())
            .ok_or_else(|| out_of_range(PgType::Int8))
    }
}

impl State for TopN {
    fn update(&mut self, pairs: &ArrayRef) -> Result<()> {
        // A row that FILTER rejects may come as a NULL pair.
        let pairs = filter(pairs, &is_not_null(pairs)?)?;
        let pairs = pairs.as_struct().columns();
        let (weights, _) =
            decimal::unscaled(&pairs[1]).ok_or_else(|| unreadable("an inexact weight"))?;
        for pair in pairs[0].as_string_view().iter().zip(&weights) {
            if let (Some(key), Some(weight)) = pair {
                self.0.update_with_weight_ref(key, self.admit(weight)?);
            }
        }
        Ok(())
    }

    fn merge(&mut self, bytes: &[u8]) -> Result<()> {
        let other = read(bytes)?;
        self.admit(other.total_weight().into())?;
        self.0.merge(&other);
        Ok(())
    }

    fn bytes(&self) -> Vec<u8> {
        self.0.serialize()
    }

    fn size(&self) -> usize {
        self.0.estimated_size()
    }
}
