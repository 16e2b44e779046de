//! `approx_percentile` on a DDSketch, whose merges lose nothing.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::Float64Type;
use datasketches::ddsketch::DdSketch;

use super::basic::arguments_of;
use super::call::Call;
use super::ordered_set::check_fraction;
use super::state::{Kind, State, unreadable};
use crate::sql::scalar::{Kernel, Term, plain};
use crate::types::{PgType, Result, SqlState};

/// How far an answer may be from the value at that rank, as a share of that value.
const RELATIVE_ERROR: f64 = 0.01;

pub fn approximate(call: &Call) -> Result<Term> {
    let [value, fraction] = arguments_of(call, PgType::Float8)?;
    let sketch = Kind::Quantiles.of(call, &value)?;
    Ok(plain!("quantile_estimate", estimate).call(vec![sketch, fraction], PgType::Float8))
}

fn estimate(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let rows = args[0]
        .as_binary::<i32>()
        .iter()
        .zip(args[1].as_primitive::<Float64Type>());
    let values = rows.map(|row| match row {
        (Some(bytes), Some(fraction)) => {
            let fraction = check_fraction(fraction)?;
            read(bytes)?.quantile(fraction).map_err(unreadable)
        }
        _ => Ok(None),
    });
    Ok(Arc::new(values.collect::<Result<Float64Array>>()?))
}

fn read(bytes: &[u8]) -> Result<DdSketch<u64>> {
    DdSketch::deserialize(bytes).map_err(unreadable)
}

#[derive(Debug)]
pub struct Quantiles(DdSketch<u64>);

impl Quantiles {
    pub fn new() -> Result<Self> {
        DdSketch::new(RELATIVE_ERROR).map(Self).map_err(unreadable)
    }
}

impl State for Quantiles {
    fn update(&mut self, values: &ArrayRef) -> Result<()> {
        for value in values.as_primitive::<Float64Type>().iter().flatten() {
            if !value.is_finite() {
                return Err(SqlState::NUMERIC_OUT_OF_RANGE
                    .error("approx_percentile cannot take NaN or infinity"));
            }
            self.0.update(value);
        }
        Ok(())
    }

    fn merge(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.merge(&read(bytes)?).map_err(unreadable)
    }

    fn bytes(&self) -> Vec<u8> {
        self.0.serialize()
    }

    fn size(&self) -> usize {
        self.0.estimated_size()
    }
}
