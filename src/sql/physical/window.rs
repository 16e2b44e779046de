//! The operator that computes window functions a column at a time, for runs of whole partitions.
//!
//! DataFusion has two. One works a row at a time, in bounded memory. The other holds all of its
//! input, and does not tell the memory pool. This one holds only the partition under way. If that
//! grows too long and the first could do the job, the first gets the rest of the rows.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputOrderMode,
    PlanProperties,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parking_lot::Mutex;

use super::checkpoint::{Checkpoint, Duty};
use super::{Operators, frames};
use crate::limits::WINDOW_SHARE_OF_MEMORY;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A window holds its rows, a copy of them in one batch, their frames and its results.
const COPIES: usize = 4;

#[derive(Clone, Debug)]
pub struct WindowExec {
    /// DataFusion's operator, over the same input.
    stock: Operators,
    /// They have the same partitions.
    calls: Vec<Arc<dyn WindowExpr>>,
}

impl WindowExec {
    /// Rows that need no sort stay with the row-wise operator, which gives the first of them at once.
    pub fn in_place_of(node: &Operators) -> Option<Self> {
        let gains = |own: &&BoundedWindowAggExec| {
            own.input_order_mode == InputOrderMode::Sorted
                && own.input().output_ordering().is_some()
                && (own.window_expr().iter()).all(|call| frames::is_compact(&**call))
        };
        let row_wise = node
            .downcast_ref()
            .filter(gains)
            .map(BoundedWindowAggExec::window_expr);
        let calls = row_wise.or(node.downcast_ref().map(WindowAggExec::window_expr))?;
        Some(Self {
            stock: node.clone(),
            calls: calls.to_vec(),
        })
    }
}

impl DisplayAs for WindowExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let calls = self.calls.iter().map(|call| call.name());
        write!(f, "WindowExec: {}", calls.format(", "))
    }
}

impl ExecutionPlan for WindowExec {
    fn name(&self) -> &str {
        "WindowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.stock.properties()
    }

    fn children(&self) -> Vec<&Operators> {
        self.stock.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.stock.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Operators>) -> Result<Operators> {
        Ok(Arc::new(Self {
            stock: replace_children_if_necessary(self.stock.clone(), children)?,
            calls: self.calls.clone(),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let run = Run {
            window: self.clone(),
            input: self.children()[0].execute(partition, context.clone())?,
            held: Vec::new(),
            memory: MemoryConsumer::new("a window function").register(context.memory_pool()),
            partition,
            context,
        };
        let step = async |run: Option<Run>| match run {
            Some(run) => run.step().await.map(Some),
            None => Ok(None),
        };
        let batches = stream::try_unfold(Some(run), step).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

struct Run {
    window: WindowExec,
    input: SendableRecordBatchStream,
    /// Rows that have no results yet, from the start of a partition.
    held: Vec<RecordBatch>,
    memory: MemoryReservation,
    partition: usize,
    context: Arc<TaskContext>,
}

impl Run {
    /// The next results, and itself unless they are the last.
    async fn step(mut self) -> Result<(Batches, Option<Self>)> {
        while let Some(batch) = self.input.try_next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            let charged = self.memory.try_grow(cost(&batch)?);
            if self.window.stock.is::<BoundedWindowAggExec>()
                && (charged.is_err() || self.is_full())
            {
                self.held.push(batch);
                return Ok((self.hand_over()?, None));
            }
            charged?;
            let last = frames::partitions(&*self.window.calls[0], &batch)?.pop();
            let Some(open) = last.filter(|rows| rows.start > 0) else {
                self.held.push(batch);
                continue;
            };
            self.held.push(batch.slice(0, open.start));
            let (results, open) = (self.results()?, batch.slice(open.start, open.len()));
            self.memory.resize(cost(&open)?);
            self.held.push(open);
            return Ok((results, Some(self)));
        }
        Ok((self.results()?, None))
    }

    fn is_full(&self) -> bool {
        matches!(self.context.memory_pool().memory_limit(),
            MemoryLimit::Finite(limit) if self.memory.size() > limit / WINDOW_SHARE_OF_MEMORY)
    }

    /// The rows that are held, with their results. They keep their memory until they are read.
    fn results(&mut self) -> Result<Batches> {
        let (calls, held) = (&self.window.calls, std::mem::take(&mut self.held));
        let rows = concat_batches(&self.input.schema(), &held)?;
        drop(held);
        let (count, mut columns) = (rows.num_rows(), rows.columns().to_vec());
        if count == 0 {
            return Ok(stream::empty().boxed());
        }
        let partitions = frames::partitions(&*calls[0], &rows)?;
        for call in calls {
            columns.push(frames::evaluate(&**call, &rows, &partitions)?);
        }
        let all = RecordBatch::try_new(self.window.schema(), columns)?;
        let (size, memory) = (
            2 * self.context.session_config().batch_size(),
            self.memory.take(),
        );
        let pieces = (0..count).step_by(size).map(move |start| {
            let _held = &memory;
            Ok(all.slice(start, size.min(count - start)))
        });
        Ok(stream::iter(pieces).boxed())
    }

    fn hand_over(self) -> Result<Batches> {
        let schema = self.input.schema();
        let rest = stream::iter(self.held).map(Ok).chain(self.input);
        let rest: SendableRecordBatchStream = Box::pin(RecordBatchStreamAdapter::new(schema, rest));
        let resumed = Checkpoint {
            input: self.window.children()[0].clone(),
            duty: Duty::Resume(Arc::new(Mutex::new(Some(rest)))),
        };
        let stock = replace_children_if_necessary(self.window.stock, vec![Arc::new(resumed)])?;
        Ok(stock.execute(self.partition, self.context)?.boxed())
    }
}

/// The memory that the work on these rows takes.
fn cost(batch: &RecordBatch) -> Result<usize> {
    let columns = batch.columns().iter();
    let bytes = columns.map(|own| own.to_data().get_slice_memory_size());
    Ok(COPIES * (bytes.sum::<Result<usize, _>>()? + 16 * batch.num_rows()))
}
