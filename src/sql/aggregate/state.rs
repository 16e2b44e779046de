//! Aggregates whose result is one `bytea` state, which can be stored, merged and finished later.

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};

use super::call::Call;
use super::{distinct_count, percentile, top_n, variance};
use crate::sql::scalar::Term;
use crate::types::{Error, PgType, Result, SqlState};

/// A summary of values. Cubes store its bytes, so their layout must not change.
pub trait State: Debug + Send + Sync {
    fn update(&mut self, values: &ArrayRef) -> Result<()>;
    fn merge(&mut self, bytes: &[u8]) -> Result<()>;
    fn bytes(&self) -> Vec<u8>;
    /// The memory that it holds.
    fn size(&self) -> usize;
}

/// The kinds of [`State`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Moments,
    Hll,
    Quantiles,
    TopN,
}

impl Kind {
    /// The state of a call's rows.
    pub fn of(self, call: &Call, value: &Term) -> Result<Term> {
        call.refuse_distinct()?;
        Ok(call.apply(self.function(false), value, PgType::Bytea))
    }

    fn function(self, merges: bool) -> Arc<AggregateUDF> {
        Arc::new(AggregateUDF::new_from_impl(StateFunction {
            kind: self,
            merges,
            signature: Signature::any(1, Volatility::Immutable),
        }))
    }
}

/// The aggregate that merges states, if `function` yields one.
pub fn merge_function(function: &AggregateUDF) -> Option<Arc<AggregateUDF>> {
    let function = function.inner().downcast_ref::<StateFunction>()?;
    Some(function.kind.function(true))
}

/// Every aggregate that yields a state.
pub fn functions() -> impl Iterator<Item = Arc<AggregateUDF>> {
    let kinds = [Kind::Moments, Kind::Hll, Kind::Quantiles, Kind::TopN];
    kinds
        .into_iter()
        .flat_map(|kind| [false, true].map(|merges| kind.function(merges)))
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    SqlState::DATA_CORRUPTED.error(format!("invalid aggregate state: {cause}"))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct StateFunction {
    kind: Kind,
    /// Whether its input is states rather than values.
    merges: bool,
    signature: Signature,
}

impl AggregateUDFImpl for StateFunction {
    fn name(&self) -> &str {
        let names = match self.kind {
            Kind::Moments => ["moments", "moments_merge"],
            Kind::Hll => ["hll_sketch", "hll_merge"],
            Kind::Quantiles => ["quantile_sketch", "quantile_merge"],
            Kind::TopN => ["top_n_sketch", "top_n_merge"],
        };
        names[usize::from(self.merges)]
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(DataType::Binary)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> DfResult<Vec<FieldRef>> {
        let name = format_state_name(args.name, self.name());
        Ok(vec![Arc::new(Field::new(name, DataType::Binary, true))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DfResult<Box<dyn Accumulator>> {
        let state: Box<dyn State> = match self.kind {
            Kind::Moments => Box::<variance::Moments>::default(),
            Kind::Hll => Box::new(distinct_count::Hll::new()?),
            Kind::Quantiles => Box::new(percentile::Quantiles::new()?),
            Kind::TopN => Box::new(top_n::TopN::new()?),
        };
        let merges = self.merges;
        Ok(Box::new(StateAccumulator { state, merges }))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

#[derive(Debug)]
struct StateAccumulator {
    state: Box<dyn State>,
    merges: bool,
}

impl Accumulator for StateAccumulator {
    fn update_batch(&mut self, args: &[ArrayRef]) -> DfResult<()> {
        match self.merges {
            true => self.merge_batch(args),
            false => Ok(self.state.update(&args[0])?),
        }
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DfResult<()> {
        let states = datafusion::arrow::compute::cast(&states[0], &DataType::Binary)?;
        let mut states = states.as_binary::<i32>().iter().flatten();
        Ok(states.try_for_each(|bytes| self.state.merge(bytes))?)
    }

    fn state(&mut self) -> DfResult<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> DfResult<ScalarValue> {
        Ok(ScalarValue::Binary(Some(self.state.bytes())))
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.state.size()
    }
}
