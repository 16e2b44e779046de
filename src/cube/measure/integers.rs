//! Exact sums and counts: 128 bits in meaning, however narrowly they are stored.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int64Array};
use datafusion::arrow::buffer::{NullBuffer, ScalarBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int32Type, Int64Type};

use crate::ops::Rows;
use crate::types::{Error, Result, SqlState};

/// A column of unscaled exact numbers, none NULL, with bounds on them.
#[derive(Clone, Debug)]
pub struct Integers {
    data: Data,
    pub min: i128,
    pub max: i128,
}

#[derive(Clone, Debug)]
enum Data {
    /// Every row is `min`.
    Constant,
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
}

/// Evaluates `$body` with `$values` as the slice of whichever width `$integers` has.
macro_rules! by_width {
    ($integers:expr, $values:ident => $body:expr, $constant:expr) => {
        match &$integers.data {
            Data::Constant => $constant,
            Data::I32($values) => $body,
            Data::I64($values) => $body,
            Data::I128($values) => $body,
        }
    };
}

fn bounds<T: Copy + Ord + Into<i128>>(values: &[T]) -> (i128, i128) {
    let Some(&first) = values.first() else {
        return (0, 0);
    };
    let (min, max) = values
        .iter()
        .fold((first, first), |(min, max), &v| (min.min(v), max.max(v)));
    (min.into(), max.into())
}

impl Integers {
    pub fn constant(value: i128) -> Self {
        Self {
            data: Data::Constant,
            min: value,
            max: value,
        }
    }

    /// Stores `values`, which lie in `min..=max`, as narrowly as they fit.
    pub(super) fn narrow(values: impl Iterator<Item = i128>, (min, max): (i128, i128)) -> Self {
        let data = if min == max {
            Data::Constant
        } else if i32::try_from(min).and(i32::try_from(max)).is_ok() {
            Data::I32(values.map(|value| value as i32).collect())
        } else if i64::try_from(min).and(i64::try_from(max)).is_ok() {
            Data::I64(values.map(|value| value as i64).collect())
        } else {
            Data::I128(values.collect())
        };
        Self { data, min, max }
    }

    pub fn of<T: Copy + Ord + Into<i128>>(values: &[T]) -> Self {
        Self::narrow(values.iter().map(|&value| value.into()), bounds(values))
    }

    /// An integer or numeric column, with 0 for NULL.
    pub fn from_arrow(array: &ArrayRef) -> Result<Self> {
        fn zeroed<T: Copy + Ord + Default + Into<i128>>(
            values: &[T],
            array: &ArrayRef,
        ) -> Integers {
            let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
                return Integers::of(values);
            };
            let or_zero = |(&value, valid)| if valid { value } else { T::default() };
            Integers::of(&values.iter().zip(nulls).map(or_zero).collect::<Vec<T>>())
        }
        Ok(match array.data_type() {
            DataType::Int32 => zeroed(array.as_primitive::<Int32Type>().values(), array),
            DataType::Int64 => zeroed(array.as_primitive::<Int64Type>().values(), array),
            DataType::Decimal128(..) => {
                zeroed(array.as_primitive::<Decimal128Type>().values(), array)
            }
            _ => Self::from_arrow(&cast(array, &DataType::Int64)?)?,
        })
    }

    /// 1 where `array` is NULL and 0 elsewhere.
    pub fn null_flags(array: &ArrayRef) -> Self {
        match array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => Self::narrow(nulls.iter().map(|valid| i128::from(!valid)), (0, 1)),
            None => Self::constant(0),
        }
    }

    pub fn is_zero(&self) -> bool {
        self.min == 0 && self.max == 0
    }

    pub fn magnitude(&self) -> u128 {
        self.min.unsigned_abs().max(self.max.unsigned_abs())
    }

    #[inline]
    pub fn get(&self, row: usize) -> i128 {
        by_width!(self, values => wide(values[row]), self.min)
    }

    /// Calls `visit` with each item of `with` and the value of the matching row.
    #[inline(always)]
    pub fn zip<W>(
        &self,
        rows: &Rows,
        with: impl IntoIterator<Item = W>,
        mut visit: impl FnMut(W, i128),
    ) {
        by_width!(
            self,
            values => rows.zip(values, with, |item, &value| visit(item, wide(value))),
            with.into_iter().for_each(|item| visit(item, self.min))
        )
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        let bounds = (self.min, self.max);
        by_width!(
            self,
            values => Self::narrow(rows.iter().map(|&row| wide(values[row as usize])), bounds),
            self.clone()
        )
    }

    /// The pieces end to end. Each comes with its number of rows.
    pub fn concat(pieces: &[(&Self, usize)]) -> Self {
        let min = pieces.iter().map(|(piece, _)| piece.min).min().unwrap_or(0);
        let max = pieces.iter().map(|(piece, _)| piece.max).max().unwrap_or(0);
        let values = pieces
            .iter()
            .flat_map(|&(piece, rows)| (0..rows).map(|row| piece.get(row)));
        Self::narrow(values, (min, max))
    }

    /// `rows` as `Int64` or `Decimal128`, or an error if one does not fit.
    pub fn to_arrow(
        &self,
        rows: &Rows,
        to: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let (array, limit): (ArrayRef, _) = if let DataType::Decimal128(precision, _) = to {
            let mut values = vec![0; rows.count()];
            self.zip(rows, &mut values, |out, value| *out = value);
            let array = Decimal128Array::new(values.into(), nulls).with_data_type(to.clone());
            (Arc::new(array), 10u128.pow((*precision).into()) - 1)
        } else {
            let mut values = vec![0; rows.count()];
            self.zip(rows, &mut values, |out, value| *out = value as i64);
            (
                Arc::new(Int64Array::new(values.into(), nulls)),
                i64::MAX as u128,
            )
        };
        let mut fits = true;
        if self.magnitude() > limit {
            self.zip(rows, 0..rows.count(), |_, value| {
                fits &= value.unsigned_abs() <= limit
            });
        }
        if fits { Ok(array) } else { Err(overflow()) }
    }

    pub fn bytes(&self) -> usize {
        by_width!(self, values => values.inner().len(), 0)
    }
}

fn wide(value: impl Into<i128>) -> i128 {
    value.into()
}

pub(super) fn overflow() -> Error {
    SqlState::NUMERIC_OUT_OF_RANGE.error("a sum is out of range for its type")
}
