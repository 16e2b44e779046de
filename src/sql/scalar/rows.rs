//! Loops over columns that give NULL for NULL and stop at the first error.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::ArrowPrimitiveType;

use crate::types::{PgType, Result};

/// Applies `f` to each value.
pub fn unary<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    array: &ArrayRef,
    result: PgType,
    f: impl Fn(I::Native) -> Result<O::Native>,
) -> Result<ArrayRef> {
    let values = array.as_primitive::<I>().try_unary::<_, O, _>(f)?;
    Ok(Arc::new(values.with_data_type(result.arrow())))
}

/// Applies `f` to each pair of values.
pub fn binary<L: ArrowPrimitiveType, R: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    args: &[ArrayRef],
    result: PgType,
    f: impl Fn(L::Native, R::Native) -> Result<O::Native>,
) -> Result<ArrayRef> {
    let (left, right) = (args[0].as_primitive::<L>(), args[1].as_primitive::<R>());
    let values: PrimitiveArray<O> = strict(args, |row| f(left.value(row), right.value(row)))?;
    Ok(Arc::new(values.with_data_type(result.arrow())))
}

/// Collects `f` of each row in which no argument is NULL.
pub fn strict<T, A: FromIterator<Option<T>>>(
    args: &[ArrayRef],
    f: impl FnMut(usize) -> Result<T>,
) -> Result<A> {
    let mut f = f;
    let nulls = args.iter().fold(None, |nulls: Option<NullBuffer>, arg| {
        NullBuffer::union(nulls.as_ref(), arg.nulls())
    });
    (0..args[0].len())
        .map(|row| match &nulls {
            Some(nulls) if nulls.is_null(row) => Ok(None),
            _ => f(row).map(Some),
        })
        .collect()
}

/// The text in a row, unless it is NULL.
pub fn text_at(array: &ArrayRef, row: usize) -> Option<&str> {
    array
        .is_valid(row)
        .then(|| array.as_string_view().value(row))
}
