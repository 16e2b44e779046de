//! States that an aggregate function of the SQL layer keeps: minima, float sums, sketches.

use std::sync::Arc;

use datafusion::arrow::array::new_null_array;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::logical_expr::{AggregateUDF, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use datafusion::physical_expr::expressions::Column;

use super::{Accumulator, Values};
use crate::ops::Rows;
use crate::types::Result;

/// Runs the same accumulator as a raw query would, so the two cannot disagree.
pub struct Delegate {
    inner: Box<dyn GroupsAccumulator>,
    input: DataType,
}

impl Delegate {
    pub fn new(function: &Arc<AggregateUDF>, input: &DataType) -> Result<Self> {
        let schema = Schema::new(vec![Field::new("input", input.clone(), true)]);
        let argument = Arc::new(Column::new("input", 0));
        let aggregate = AggregateExprBuilder::new(function.clone(), vec![argument])
            .schema(Arc::new(schema))
            .alias("state")
            .build()?;
        let inner = if aggregate.groups_accumulator_supported() {
            aggregate.create_groups_accumulator()?
        } else {
            Box::new(GroupsAccumulatorAdapter::new(move || {
                aggregate.create_accumulator()
            }))
        };
        Ok(Self {
            inner,
            input: input.clone(),
        })
    }
}

impl Accumulator for Delegate {
    fn add(&mut self, values: &Values, rows: &Rows, groups: &[u32], count: usize) -> Result<()> {
        let values = values.to_arrow(rows, &self.input)?;
        let groups: Vec<usize> = groups.iter().map(|&group| group as usize).collect();
        Ok(self.inner.update_batch(&[values], &groups, None, count)?)
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Values> {
        // A NULL for one group more makes the accumulator hold every group, even with no input.
        let null = new_null_array(&self.input, 1);
        self.inner
            .update_batch(&[null], &[count], None, count + 1)?;
        Ok(Values::Arrow(
            self.inner.evaluate(EmitTo::All)?.slice(0, count),
        ))
    }

    fn bytes(&self) -> usize {
        self.inner.size()
    }
}
