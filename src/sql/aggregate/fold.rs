//! An aggregate that combines values two at a time, in any order.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, PrimitiveArray};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type};
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, GroupsAccumulator};

use super::accumulators::{Distinct, Groups, Single, Sliding};
use crate::sql::scalar::out_of_range;
use crate::types::PgType;

/// An associative and commutative operation, which gives `None` on overflow.
pub trait Combine<N>: Debug + Send + Sync + 'static {
    fn combine(a: N, b: N) -> Option<N>;
}

/// The accumulators that DataFusion may ask one aggregate for.
pub trait Accumulators {
    fn single(self: Box<Self>) -> Box<dyn Accumulator>;
    fn distinct(self: Box<Self>) -> Box<dyn Accumulator>;
    fn sliding(self: Box<Self>) -> Box<dyn Accumulator>;
    fn groups(self: Box<Self>) -> Box<dyn GroupsAccumulator>;
    /// See [`Sliding::over`].
    fn over(self: Box<Self>, values: &ArrayRef, frames: &[Range<usize>]) -> Result<ArrayRef>;
}

/// Widens values to the type of the result and combines them.
pub trait Folding: Debug + Send + Sync + 'static {
    type In: ArrowPrimitiveType;
    type Out: ArrowPrimitiveType<Native: From<Native<Self::In>>> + Debug;
    type Op: Combine<Native<Self::Out>>;

    fn result(&self) -> &DataType;

    fn overflow(&self) -> DataFusionError {
        out_of_range(PgType::from_arrow(self.result()).unwrap_or(PgType::AnyNumeric)).into()
    }

    /// Combines `total` and all of `values`.
    fn reduce(
        &self,
        total: Total<Self>,
        values: impl IntoIterator<Item = Native<Self::Out>>,
    ) -> Result<Total<Self>> {
        let mut values = values.into_iter();
        let Some(first) = total.or_else(|| values.next()) else {
            return Ok(None);
        };
        values
            .try_fold(first, Self::Op::combine)
            .map(Some)
            .ok_or_else(|| self.overflow())
    }

    fn array(&self, values: PrimitiveArray<Self::Out>) -> ArrayRef {
        Arc::new(values.with_data_type(self.result().clone()))
    }

    /// The results, unless one has more digits than its type.
    fn finish(&self, values: PrimitiveArray<Self::Out>) -> Result<ArrayRef> {
        let array = self.array(values);
        let checked = match *self.result() {
            DataType::Decimal128(digits, _) => array
                .as_primitive::<Decimal128Type>()
                .validate_decimal_precision(digits),
            DataType::Decimal256(digits, _) => array
                .as_primitive::<Decimal256Type>()
                .validate_decimal_precision(digits),
            _ => Ok(()),
        };
        checked.map(|()| array).map_err(|_| self.overflow())
    }

    fn scalar(&self, total: Total<Self>) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.finish([total].into_iter().collect())?, 0)
    }
}

pub type Native<T> = <T as ArrowPrimitiveType>::Native;

/// What some values combine to: `None` if there were none.
pub type Total<F> = Option<Native<<F as Folding>::Out>>;

/// The [`Folding`] from Arrow type `I` to `O` by `C`.
#[derive(Debug)]
pub struct Fold<I, O, C> {
    result: DataType,
    types: PhantomData<fn(I, O, C)>,
}

impl<I, O, C> Fold<I, O, C> {
    pub fn new(result: DataType) -> Self {
        let types = PhantomData;
        Self { result, types }
    }
}

impl<I, O, C> Folding for Fold<I, O, C>
where
    I: ArrowPrimitiveType + Debug,
    O: ArrowPrimitiveType<Native: From<I::Native>> + Debug,
    C: Combine<O::Native>,
{
    type In = I;
    type Out = O;
    type Op = C;

    fn result(&self) -> &DataType {
        &self.result
    }
}

impl<F: Folding> Accumulators for F {
    fn single(self: Box<Self>) -> Box<dyn Accumulator> {
        Box::new(Single::new(*self))
    }

    fn distinct(self: Box<Self>) -> Box<dyn Accumulator> {
        Box::new(Distinct::new(*self))
    }

    fn sliding(self: Box<Self>) -> Box<dyn Accumulator> {
        Box::new(Sliding::new(*self))
    }

    fn groups(self: Box<Self>) -> Box<dyn GroupsAccumulator> {
        Box::new(Groups::new(*self))
    }

    fn over(self: Box<Self>, values: &ArrayRef, frames: &[Range<usize>]) -> Result<ArrayRef> {
        Sliding::new(*self).over(values, frames)
    }
}
