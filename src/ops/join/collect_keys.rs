//! The operator that notes a join's keys as its smaller side goes by.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result as PlanResult;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{TryStreamExt, stream};

use crate::ops::scan::{KeySet, KeySlot};
use crate::ops::{fingerprints, operator};
use crate::types::Result;

/// A set of more keys would be tested at the speed of memory, like the join's own table.
const MOST_KEYS: usize = 4 << 20;

/// Its input has one partition.
#[derive(Clone, Debug)]
pub(super) struct CollectKeysExec {
    pub input: Arc<dyn ExecutionPlan>,
    pub column: usize,
    pub slot: KeySlot,
}

/// Scans wait for the slot, so it is filled however the input ends.
struct Collector {
    slot: KeySlot,
    keys: Option<Vec<i64>>,
    memory: MemoryReservation,
}

impl Collector {
    fn add(&mut self, values: &ArrayRef) -> Result<()> {
        let has_room = |keys: &Vec<i64>| {
            keys.len() < MOST_KEYS && self.memory.try_grow(16 * values.len()).is_ok()
        };
        self.keys.take_if(|keys| !has_room(keys));
        if let Some(keys) = &mut self.keys {
            let all = fingerprints(std::slice::from_ref(values))?
                .into_iter()
                .enumerate();
            keys.extend(all.filter_map(|(row, key)| values.is_valid(row).then_some(key as i64)));
        }
        Ok(())
    }

    fn fill(&self, keys: Option<KeySet>) {
        // It fails if the slot is full already.
        let _ = self.slot.set(keys);
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.fill(None);
    }
}

impl DisplayAs for CollectKeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "CollectKeysExec: {}",
            self.schema().field(self.column).name()
        )
    }
}

impl ExecutionPlan for CollectKeysExec {
    operator!("CollectKeysExec", over input);

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let collector = Collector {
            slot: self.slot.clone(),
            keys: Some(Vec::new()),
            memory: MemoryConsumer::new("a join's keys").register(context.memory_pool()),
        };
        let column = self.column;
        let next = move |(mut input, mut collector): (SendableRecordBatchStream, Collector)| async move {
            let batch: Option<RecordBatch> = input.try_next().await?;
            match &batch {
                Some(batch) => collector.add(batch.column(column))?,
                None => collector.fill(collector.keys.as_deref().map(KeySet::new)),
            }
            PlanResult::<_>::Ok(batch.map(|batch| (batch, (input, collector))))
        };
        let batches =
            stream::try_unfold((self.input.execute(partition, context)?, collector), next);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
