//! `sum`, and `min` and `max` where DataFusion's own wrap around or order values otherwise.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, DataType, Decimal128Type, Decimal256Type, Field, FieldRef, Float32Type,
    Float64Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature,
    Volatility,
};

use super::fold::{Accumulators, Combine, Fold, Folding};
use crate::sql::scalar::{interval_length, numeric};
use crate::types::PgType;

/// The sum that never wraps: `bigint` for narrower integers, and `numeric` for `bigint`.
pub fn sum_function() -> Arc<AggregateUDF> {
    static SUM: LazyLock<Arc<AggregateUDF>> = LazyLock::new(|| Primitive::function(Kind::Sum));
    Arc::clone(&SUM)
}

/// `max` or `min` for intervals and for floats, among which NaN is the greatest.
pub fn extreme_function(greatest: bool) -> Arc<AggregateUDF> {
    Primitive::function(if greatest { Kind::Max } else { Kind::Min })
}

pub fn sum_type(input: PgType) -> Option<PgType> {
    Some(match input {
        PgType::Int2 | PgType::Int4 => PgType::Int8,
        PgType::Int8 => numeric(0),
        PgType::Numeric(_, scale) => numeric(scale),
        PgType::AnyNumeric | PgType::Float4 | PgType::Float8 | PgType::Interval => input,
        _ => return None,
    })
}

#[derive(Debug)]
struct Add;

impl<N: ArrowNativeTypeOp> Combine<N> for Add {
    fn combine(a: N, b: N) -> Option<N> {
        a.add_checked(b).ok()
    }
}

#[derive(Debug)]
struct Extreme<const GREATEST: bool>;

impl<N: Ranked, const GREATEST: bool> Combine<N> for Extreme<GREATEST> {
    fn combine(a: N, b: N) -> Option<N> {
        Some(if a.exceeds(b) == GREATEST { a } else { b })
    }
}

/// PostgreSQL's order for a type that DataFusion orders otherwise.
trait Ranked: Copy {
    fn exceeds(self, other: Self) -> bool;
}

impl Ranked for f64 {
    fn exceeds(self, other: Self) -> bool {
        self > other || self.is_nan()
    }
}

impl Ranked for f32 {
    fn exceeds(self, other: Self) -> bool {
        f64::from(self).exceeds(other.into())
    }
}

impl Ranked for IntervalMonthDayNano {
    fn exceeds(self, other: Self) -> bool {
        // Parts break ties, so that the result does not depend on the order of rows.
        (interval_length(self), self) > (interval_length(other), other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Sum,
    Min,
    Max,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Primitive {
    kind: Kind,
    signature: Signature,
}

impl Primitive {
    fn function(kind: Kind) -> Arc<AggregateUDF> {
        let signature = Signature::any(1, Volatility::Immutable);
        Arc::new(AggregateUDF::new_from_impl(Self { kind, signature }))
    }

    fn accumulators(&self, args: &AccumulatorArgs) -> Result<Box<dyn Accumulators>> {
        self.folding(
            args.expr_fields[0].data_type(),
            args.return_field.data_type(),
        )
    }

    pub fn folding(&self, input: &DataType, result: &DataType) -> Result<Box<dyn Accumulators>> {
        fn fold<I, O, C>(result: &DataType) -> Result<Box<dyn Accumulators>>
        where
            Fold<I, O, C>: Folding,
        {
            Ok(Box::new(Fold::<I, O, C>::new(result.clone())))
        }
        type Span = IntervalMonthDayNanoType;
        match (self.kind, input) {
            (Kind::Sum, DataType::Int16) => fold::<Int16Type, Int64Type, Add>(result),
            (Kind::Sum, DataType::Int32) => fold::<Int32Type, Int64Type, Add>(result),
            (Kind::Sum, DataType::Int64) => fold::<Int64Type, Decimal128Type, Add>(result),
            (Kind::Sum, DataType::Decimal128(..)) => {
                fold::<Decimal128Type, Decimal128Type, Add>(result)
            }
            (Kind::Sum, DataType::Decimal256(..)) => {
                fold::<Decimal256Type, Decimal256Type, Add>(result)
            }
            (Kind::Sum, DataType::Float32) => fold::<Float32Type, Float32Type, Add>(result),
            (Kind::Sum, DataType::Float64) => fold::<Float64Type, Float64Type, Add>(result),
            (Kind::Sum, DataType::Interval(_)) => fold::<Span, Span, Add>(result),
            (Kind::Min, DataType::Float32) => {
                fold::<Float32Type, Float32Type, Extreme<false>>(result)
            }
            (Kind::Min, DataType::Float64) => {
                fold::<Float64Type, Float64Type, Extreme<false>>(result)
            }
            (Kind::Max, DataType::Float32) => {
                fold::<Float32Type, Float32Type, Extreme<true>>(result)
            }
            (Kind::Max, DataType::Float64) => {
                fold::<Float64Type, Float64Type, Extreme<true>>(result)
            }
            (Kind::Min, DataType::Interval(_)) => fold::<Span, Span, Extreme<false>>(result),
            (Kind::Max, DataType::Interval(_)) => fold::<Span, Span, Extreme<true>>(result),
            (_, other) => Err(plan_datafusion_err!(
                "{} does not take {other}",
                self.name()
            )),
        }
    }
}

impl AggregateUDFImpl for Primitive {
    fn name(&self) -> &str {
        match self.kind {
            Kind::Sum => "sum",
            Kind::Min => "min",
            Kind::Max => "max",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        let result = PgType::from_arrow(&args[0])
            .and_then(sum_type)
            .map(PgType::arrow);
        result.ok_or_else(|| plan_datafusion_err!("{} does not take {}", self.name(), args[0]))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let mut state = args.return_field.data_type().clone();
        if args.is_distinct {
            state = DataType::new_list(state, true);
        }
        Ok(vec![Arc::new(Field::new(
            format_state_name(args.name, self.name()),
            state,
            true,
        ))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let accumulators = self.accumulators(&args)?;
        Ok(if args.is_distinct {
            accumulators.distinct()
        } else {
            accumulators.single()
        })
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(self.accumulators(&args)?.sliding())
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.is_distinct
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(self.accumulators(&args)?.groups())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}
