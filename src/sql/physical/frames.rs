//! One window function's values for sorted rows that are whole partitions.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{concat, partition};
use datafusion::common::Result;
use datafusion::logical_expr::window_state::WindowFrameContext;
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, WindowExpr,
};
use itertools::Itertools;

use crate::sql::aggregate::{is_framed, over_frames};

type Rows = Range<usize>;

/// Whether the values of `call` take about as much memory as its rows, however long a partition is.
pub fn is_compact(call: &dyn WindowExpr) -> bool {
    call.as_any().is::<StandardWindowExpr>() || framed(call).is_some()
}

fn framed(call: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let call = call.as_any();
    let plain = call
        .downcast_ref()
        .map(PlainAggregateWindowExpr::get_aggregate_expr);
    let sliding = call
        .downcast_ref()
        .map(SlidingAggregateWindowExpr::get_aggregate_expr);
    plain.or(sliding).filter(|own| is_framed(own.fun().name()))
}

/// The partitions of `call` among some rows, of which there is at least one.
pub fn partitions(call: &dyn WindowExpr, batch: &RecordBatch) -> Result<Vec<Rows>> {
    runs(&partition_keys(call, batch)?, batch.num_rows())
}

fn partition_keys(call: &dyn WindowExpr, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    let keys = call.partition_by().iter();
    keys.map(|key| key.evaluate(batch)?.into_array(batch.num_rows()))
        .collect()
}

/// The runs of rows whose `keys` are equal.
fn runs(keys: &[ArrayRef], rows: usize) -> Result<Vec<Rows>> {
    Ok(match keys {
        [] => std::iter::once(0..rows).collect(),
        keys => partition(keys)?.ranges(),
    })
}

pub fn evaluate(
    call: &dyn WindowExpr,
    batch: &RecordBatch,
    partitions: &[Rows],
) -> Result<ArrayRef> {
    if let Some(aggregate) = framed(call) {
        let (values, frames) = (call.evaluate_args(batch)?, frames(call, batch, partitions)?);
        return over_frames(
            aggregate.fun(),
            &values[0],
            &frames,
            aggregate.field().data_type(),
        );
    }
    let each = partitions.iter();
    let each = each.map(|rows| call.evaluate(&batch.slice(rows.start, rows.len())));
    let each: Vec<_> = each.try_collect()?;
    Ok(concat(&each.iter().map(AsRef::as_ref).collect_vec())?)
}

/// Each row's frame.
fn frames(call: &dyn WindowExpr, batch: &RecordBatch, partitions: &[Rows]) -> Result<Vec<Rows>> {
    let (frame, order) = (call.get_window_frame(), call.order_by_columns(batch)?);
    let mut keys = order.into_iter().map(|key| key.values).collect_vec();
    let mut frames = Vec::with_capacity(batch.num_rows());
    let ends = [&frame.start_bound, &frame.end_bound];
    let is_plain =
        |end: &WindowFrameBound| end.is_unbounded() || *end == WindowFrameBound::CurrentRow;
    if frame.units != WindowFrameUnits::Rows && ends.into_iter().all(is_plain) {
        keys.extend(partition_keys(call, batch)?);
        let mut peers = runs(&keys, batch.num_rows())?.into_iter().peekable();
        let [from_first, to_last] = ends.map(WindowFrameBound::is_unbounded);
        for all in partitions {
            for own in peers.peeking_take_while(|own| own.end <= all.end) {
                let start = if from_first { all.start } else { own.start };
                let end = if to_last { all.end } else { own.end };
                frames.resize(own.end, start..end);
            }
        }
        return Ok(frames);
    }
    for all in partitions {
        let options = call.order_by().iter().map(|key| key.options).collect();
        let (mut finder, mut last) = (WindowFrameContext::new(frame.clone(), options), 0..0);
        let keys = keys.iter().map(|key| key.slice(all.start, all.len()));
        let keys = keys.collect_vec();
        for row in 0..all.len() {
            last = finder.calculate_range(&keys, &last, all.len(), row)?;
            frames.push(all.start + last.start..all.start + last.end);
        }
    }
    Ok(frames)
}
