//! Counts, sums and extremes of many window frames, in one pass over a column.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, UInt64Array, make_comparator};
use datafusion::arrow::compute::{SortOptions, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::AggregateUDF;

use super::primitive::Primitive;

/// Whether [`over_frames`] knows the aggregate of this name. Each takes one argument, and skips NULLs.
pub fn is_framed(name: &str) -> bool {
    matches!(
        name,
        "count" | "sum" | "min" | "max" | "bool_and" | "bool_or"
    )
}

/// The aggregate of `values` in each of `frames`, whose starts and ends never go back.
pub fn over_frames(
    function: &AggregateUDF,
    values: &ArrayRef,
    frames: &[Range<usize>],
    result: &DataType,
) -> Result<ArrayRef> {
    if let Some(own) = function.inner().downcast_ref::<Primitive>() {
        return own
            .folding(values.data_type(), result)?
            .over(values, frames);
    }
    match function.name() {
        "count" => Ok(counts(values, frames)),
        "min" | "bool_and" => extremes(values, frames, false),
        "max" | "bool_or" => extremes(values, frames, true),
        other => internal_err!("{other} has no pass over frames"),
    }
}

fn counts(values: &ArrayRef, frames: &[Range<usize>]) -> ArrayRef {
    let (nulls, mut before) = (values.logical_nulls(), vec![0]);
    for row in 0..values.len() {
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        before.push(before[row] + i64::from(is_valid));
    }
    let count = |frame: &Range<usize>| before[frame.end] - before[frame.start];
    Arc::new(Int64Array::from_iter_values(frames.iter().map(count)))
}

/// Keeps the rows of the frame that no later row beats. The first of them is the best.
fn extremes(values: &ArrayRef, frames: &[Range<usize>], greatest: bool) -> Result<ArrayRef> {
    let order = SortOptions::new(greatest, false);
    let compare = make_comparator(values, values, order)?;
    let (mut unbeaten, mut end) = (VecDeque::new(), 0);
    let best = frames.iter().map(|frame| {
        while unbeaten.pop_front_if(|row| *row < frame.start).is_some() {}
        for row in frame.start.max(end)..frame.end {
            let is_beaten = |other: &mut usize| compare(row, *other).is_lt();
            while unbeaten.pop_back_if(is_beaten).is_some() {}
            unbeaten.push_back(row);
        }
        end = frame.end;
        unbeaten.front().map(|&row| row as u64)
    });
    Ok(take(values, &best.collect::<UInt64Array>(), None)?)
}
