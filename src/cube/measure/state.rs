//! The kinds of state, and how each is fed, merged and stored.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr};

use super::merged::Delegate;
use super::sets::{self, Uniter};
use super::{Integers, Values};
use crate::ops::Rows;
use crate::sql::{merge_function, sum_function};
use crate::types::Result;

/// One column of every cuboid of a cube.
#[derive(Clone, Debug)]
pub struct State {
    /// The column's name in cuboid files.
    pub column: String,
    pub kind: Kind,
    /// What it takes from each joined fact row.
    pub input: Expr,
    pub input_type: DataType,
    /// Its type in a query's plan.
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// The number of fact rows.
    Rows,
    /// The number of fact rows whose input is NULL. Counting these rather than the others makes
    /// the usual case a column of zeros, which is neither computed nor stored.
    Nulls,
    /// An exact sum, in which NULL counts as 0.
    Sum,
    /// The ids of the distinct inputs.
    Set,
    /// The result of `update`, which `merge` combines.
    Merged {
        update: Arc<AggregateUDF>,
        merge: Arc<AggregateUDF>,
    },
}

impl Kind {
    /// The kind of state that gives an aggregate's value, if its values can be merged.
    /// A [`Self::Sum`] of a type that is not exact is kept as [`Self::inexact_sum`].
    pub fn of(aggregate: &AggregateFunction) -> Option<Self> {
        if !aggregate.params.order_by.is_empty() {
            return None;
        }
        Some(match (aggregate.func.name(), aggregate.params.distinct) {
            ("count", true) => Self::Set,
            ("count", false) => Self::Nulls,
            ("sum", false) => Self::Sum,
            (_, true) if !ignores_repeats(aggregate.func.name()) => return None,
            _ => Self::Merged {
                update: aggregate.func.clone(),
                merge: merge_function(&aggregate.func)?,
            },
        })
    }

    pub fn inexact_sum() -> Self {
        Self::Merged {
            update: sum_function(),
            merge: sum_function(),
        }
    }
}

/// Whether an aggregate gives the same for a value that comes once and one that comes many times.
pub fn ignores_repeats(function: &str) -> bool {
    matches!(
        function,
        "min" | "max" | "bool_and" | "bool_or" | "hll_sketch"
    )
}

/// What an accumulator is fed.
#[derive(Clone, Copy)]
pub enum Phase {
    /// Inputs, from fact rows.
    Update,
    /// States, from a cuboid's rows.
    Merge,
}

/// One state for each of a growing number of groups.
pub trait Accumulator: Send {
    /// Adds each of `rows` to its entry in `groups`. There are now `count` groups.
    fn add(&mut self, values: &Values, rows: &Rows, groups: &[u32], count: usize) -> Result<()>;

    /// The states of `count` groups.
    fn finish(self: Box<Self>, count: usize) -> Result<Values>;

    fn bytes(&self) -> usize;
}

impl State {
    /// None for a sum or a count, which share an [`Adder`](super::Adder).
    pub fn accumulator(&self, phase: Phase) -> Result<Option<Box<dyn Accumulator>>> {
        Ok(Some(match (&self.kind, phase) {
            (Kind::Rows | Kind::Nulls | Kind::Sum, _) => return Ok(None),
            (Kind::Set, _) => Box::new(Uniter::default()),
            (Kind::Merged { update, .. }, Phase::Update) => {
                Box::new(Delegate::new(update, &self.input_type)?)
            }
            (Kind::Merged { merge, .. }, Phase::Merge) => {
                Box::new(Delegate::new(merge, &self.data_type)?)
            }
        }))
    }

    /// What the [`Phase::Update`] accumulator takes for these inputs. `ids` numbers distinct values.
    pub fn prepare(
        &self,
        input: ArrayRef,
        ids: impl FnOnce(&ArrayRef) -> Result<Vec<u32>>,
    ) -> Result<Values> {
        Ok(match self.kind {
            Kind::Rows => Values::Integers(Integers::constant(1)),
            Kind::Nulls => Values::Integers(Integers::null_flags(&input)),
            Kind::Sum => Values::Integers(Integers::from_arrow(&input)?),
            Kind::Set => Values::Ids(ids(&input)?),
            Kind::Merged { .. } => Values::Arrow(input),
        })
    }

    /// The narrowest type that a file can hold `values` in, or none if it need not hold them.
    pub fn stored_type(&self, values: &Values) -> Option<DataType> {
        let Values::Integers(integers) = values else {
            return Some(self.data_type.clone());
        };
        let scale = match self.data_type {
            DataType::Decimal128(_, scale) => scale,
            _ => 0,
        };
        match integers.magnitude() < 10u128.pow(18) {
            _ if self.kind == Kind::Nulls && integers.is_zero() => None,
            true if scale == 0 => Some(DataType::Int64),
            true if scale <= 18 => Some(DataType::Decimal128(18, scale)),
            _ => Some(DataType::Decimal128(38, scale)),
        }
    }

    /// The states in a file's column, or none if a column that must be there is not.
    pub fn stored_values(&self, column: Option<ArrayRef>) -> Result<Option<Values>> {
        Ok(Some(match (&self.kind, column) {
            (Kind::Nulls, None) => Values::Integers(Integers::constant(0)),
            (_, None) => return Ok(None),
            (Kind::Set, Some(array)) => Values::Sets(sets::deserialize(&array)?),
            (Kind::Merged { .. }, Some(array)) => Values::Arrow(array),
            (_, Some(array)) => Values::Integers(Integers::from_arrow(&array)?),
        }))
    }
}
