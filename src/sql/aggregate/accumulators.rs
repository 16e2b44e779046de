//! DataFusion's four kinds of accumulator, for any [`Folding`].

use std::collections::HashSet;
use std::ops::Range;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, PrimitiveBuilder,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::ArrowPrimitiveType;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::fold::{Combine, Folding, Native, Total};
use super::queue::Queue;

/// One total.
#[derive(Debug)]
pub struct Single<F: Folding> {
    fold: F,
    total: Total<F>,
}

impl<F: Folding> Single<F> {
    pub fn new(fold: F) -> Self {
        Self { fold, total: None }
    }
}

impl<F: Folding> Accumulator for Single<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        let values = args[0].as_primitive::<F::In>();
        self.total = match values.null_count() {
            0 => self.fold.reduce(
                self.total,
                values.values().iter().map(|value| (*value).into()),
            )?,
            _ => self
                .fold
                .reduce(self.total, values.iter().flatten().map(Into::into))?,
        };
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.total = self.fold.reduce(
            self.total,
            states[0].as_primitive::<F::Out>().iter().flatten(),
        )?;
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.fold.scalar(self.total)
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// The total of the distinct values.
#[derive(Debug)]
pub struct Distinct<F: Folding> {
    fold: F,
    seen: HashSet<ScalarValue>,
    values: Vec<Native<F::Out>>,
}

impl<F: Folding> Distinct<F> {
    pub fn new(fold: F) -> Self {
        let (seen, values) = Default::default();
        Self { fold, seen, values }
    }

    fn insert(&mut self, value: Native<F::Out>) -> Result<()> {
        if self.seen.insert(ScalarValue::new_primitive::<F::Out>(
            Some(value),
            self.fold.result(),
        )?) {
            self.values.push(value);
        }
        Ok(())
    }
}

impl<F: Folding> Accumulator for Distinct<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        args[0]
            .as_primitive::<F::In>()
            .iter()
            .flatten()
            .try_for_each(|value| self.insert(value.into()))
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0]
            .as_list::<i32>()
            .iter()
            .flatten()
            .try_for_each(|values| {
                values
                    .as_primitive::<F::Out>()
                    .iter()
                    .flatten()
                    .try_for_each(|value| self.insert(value))
            })
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values = self.fold.array(PrimitiveArray::from_iter_values(
            self.values.iter().copied(),
        ));
        Ok(vec![
            SingleRowListArrayBuilder::new(values).build_list_scalar(),
        ])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.fold
            .scalar(self.fold.reduce(None, self.values.iter().copied())?)
    }

    fn size(&self) -> usize {
        size_of_val(self)
            + self.seen.capacity() * size_of::<ScalarValue>()
            + size_of_val(&self.values[..])
    }
}

/// The total of a moving window frame.
#[derive(Debug)]
pub struct Sliding<F: Folding> {
    fold: F,
    queue: Queue<Total<F>>,
}

impl<F: Folding> Sliding<F> {
    pub fn new(fold: F) -> Self {
        let queue = Queue::default();
        Self { fold, queue }
    }

    fn push(&mut self, value: Option<Native<F::In>>) -> Result<()> {
        self.queue
            .push(value.map(Into::into), |a, b| self.fold.reduce(a, b))
    }

    fn pop(&mut self) -> Result<()> {
        self.queue.pop(|a, b| self.fold.reduce(a, b))
    }

    fn total(&self) -> Result<Total<F>> {
        self.queue.total(|a, b| self.fold.reduce(a, b))
    }

    /// The total of each of `frames`, whose starts and ends never go back.
    pub fn over(mut self, values: &ArrayRef, frames: &[Range<usize>]) -> Result<ArrayRef> {
        let values = values.as_primitive::<F::In>();
        let (mut totals, mut held) = (PrimitiveBuilder::with_capacity(frames.len()), 0..0);
        for frame in frames {
            if frame.start >= held.end {
                self.queue.clear();
                held = frame.start..frame.start;
            }
            (held.start..frame.start).try_for_each(|_| self.pop())?;
            for row in held.end..frame.end {
                self.push(values.is_valid(row).then(|| values.value(row)))?;
            }
            totals.append_option(self.total()?);
            held = frame.clone();
        }
        self.fold.finish(totals.finish())
    }
}

impl<F: Folding> Accumulator for Sliding<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        let mut values = args[0].as_primitive::<F::In>().iter();
        values.try_for_each(|value| self.push(value))
    }

    fn retract_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        (0..args[0].len()).try_for_each(|_| self.pop())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::internal_err!("a window frame has no partial states")
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.fold.scalar(self.total()?)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.queue.size()
    }
}

/// One total for each group.
pub struct Groups<F: Folding> {
    fold: F,
    totals: Vec<Native<F::Out>>,
    seen: Vec<bool>,
}

impl<F: Folding> Groups<F> {
    pub fn new(fold: F) -> Self {
        let (totals, seen) = Default::default();
        Self { fold, totals, seen }
    }

    fn add<T: ArrowPrimitiveType>(
        &mut self,
        values: &ArrayRef,
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
        widen: impl Fn(T::Native) -> Native<F::Out>,
    ) -> Result<()> {
        self.totals.resize(group_count, Default::default());
        self.seen.resize(group_count, false);
        let (totals, seen) = (&mut self.totals[..], &mut self.seen[..]);
        let mut add = |group: usize, value| {
            totals[group] = match std::mem::replace(&mut seen[group], true) {
                true => F::Op::combine(totals[group], widen(value))?,
                false => widen(value),
            };
            Some(())
        };
        let natives = values.as_primitive::<T>().values();
        let added = match wanted(values, filter) {
            None => groups
                .iter()
                .zip(natives)
                .try_for_each(|(group, value)| add(*group, *value)),
            Some(rows) => rows
                .valid_indices()
                .try_for_each(|row| add(groups[row], natives[row])),
        };
        added.ok_or_else(|| self.fold.overflow())
    }
}

/// The rows that are not NULL and pass the filter, unless that is all of them.
pub fn wanted(values: &ArrayRef, filter: Option<&BooleanArray>) -> Option<NullBuffer> {
    let passed = filter.and_then(|filter| {
        NullBuffer::union(
            Some(&NullBuffer::new(filter.values().clone())),
            filter.nulls(),
        )
    });
    NullBuffer::union(values.nulls(), passed.as_ref()).filter(|rows| rows.null_count() > 0)
}

impl<F: Folding> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        crate::priority::give_way();
        self.add::<F::In>(&args[0], groups, filter, group_count, Into::into)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        crate::priority::give_way();
        self.add::<F::Out>(&states[0], groups, None, group_count, |total| total)
    }

    fn convert_to_state(
        &self,
        args: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let values = args[0]
            .as_primitive::<F::In>()
            .values()
            .iter()
            .map(|value| (*value).into());
        Ok(vec![self.fold.array(PrimitiveArray::new(
            values.collect(),
            wanted(&args[0], filter),
        ))])
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let seen = NullBuffer::from(emit.take_needed(&mut self.seen));
        let nulls = Some(seen).filter(|seen| seen.null_count() > 0);
        self.fold.finish(PrimitiveArray::new(
            emit.take_needed(&mut self.totals).into(),
            nulls,
        ))
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<Native<F::Out>>() + self.seen.capacity()
    }
}
