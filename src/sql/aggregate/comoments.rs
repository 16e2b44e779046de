//! The aggregate behind `corr` and its kin. DataFusion's own keep running means, which an infinity
//! turns into NaN, and take that for NULL.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, BooleanArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::accumulators::wanted;
use super::queue::Queue;
use super::sums::Sums;

/// For each row, its pair if that has no NULL and passes the filter.
fn pairs<'a>(
    args: &'a [ArrayRef],
    filter: Option<&BooleanArray>,
) -> impl Iterator<Item = Option<(f64, f64)>> + use<'a> {
    let kept = NullBuffer::union(wanted(&args[0], filter).as_ref(), args[1].nulls());
    let [y, x] = [0, 1].map(|at| args[at].as_primitive::<Float64Type>().values());
    y.iter().zip(x).enumerate().map(move |(row, (&y, &x))| {
        kept.as_ref()
            .is_none_or(|kept| kept.is_valid(row))
            .then_some((y, x))
    })
}

/// The sums of one row.
fn alone(pair: Option<(f64, f64)>) -> Sums {
    let mut sums = Sums::default();
    pair.into_iter().for_each(|pair| sums.add(pair));
    sums
}

fn column(all: impl IntoIterator<Item = Sums>) -> ArrayRef {
    Arc::new(
        all.into_iter()
            .map(|sums| Some(sums.bytes()))
            .collect::<BinaryArray>(),
    )
}

/// Takes `y` and `x`, and gives the bytes of their [`Sums`].
pub fn function() -> Arc<AggregateUDF> {
    let signature = Signature::any(2, Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(Comoments(signature)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Comoments(Signature);

impl AggregateUDFImpl for Comoments {
    fn name(&self) -> &str {
        "comoments"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Binary)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::<Single>::default())
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (sums, frame) = (Sums::default(), Some(Queue::default()));
        Ok(Box::new(Single { sums, frame }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups(Vec::new())))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

#[derive(Debug, Default)]
struct Single {
    sums: Sums,
    /// Takes the rows in place of `sums`, in a window whose start moves.
    frame: Option<Queue<Sums>>,
}

fn combine(a: Sums, b: Sums) -> Result<Sums> {
    Ok(a.merged(b))
}

impl Accumulator for Single {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        if let Some(frame) = &mut self.frame {
            return pairs(args, None).try_for_each(|pair| frame.push(alone(pair), combine));
        }
        pairs(args, None)
            .flatten()
            .for_each(|pair| self.sums.add(pair));
        Ok(())
    }

    fn retract_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        let frame = self.frame.get_or_insert_default();
        (0..args[0].len()).try_for_each(|_| frame.pop(combine))
    }

    fn supports_retract_batch(&self) -> bool {
        self.frame.is_some()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for bytes in states[0].as_binary::<i32>().iter().flatten() {
            self.sums = self.sums.merged(Sums::read(bytes)?);
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let sums = self
            .frame
            .as_ref()
            .map_or(Ok(self.sums), |frame| frame.total(combine))?;
        Ok(ScalarValue::Binary(Some(sums.bytes())))
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.frame.as_ref().map_or(0, Queue::size)
    }
}

struct Groups(Vec<Sums>);

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.0.resize(group_count, Sums::default());
        for (pair, &group) in pairs(args, filter).zip(groups) {
            if let Some(pair) = pair {
                self.0[group].add(pair);
            }
        }
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.0.resize(group_count, Sums::default());
        for (bytes, &group) in states[0].as_binary::<i32>().iter().zip(groups) {
            if let Some(bytes) = bytes {
                self.0[group] = self.0[group].merged(Sums::read(bytes)?);
            }
        }
        Ok(())
    }

    fn convert_to_state(
        &self,
        args: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![column(pairs(args, filter).map(alone))])
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        Ok(column(emit.take_needed(&mut self.0)))
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Sums>()
    }
}
