//! The operator that tests a join's keys for a source which cannot do so itself, such as a cuboid.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::UInt32Array;
use datafusion::arrow::compute::take_record_batch;
use datafusion::common::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::TryStreamExt;
use itertools::Itertools;

use crate::ops::operator;
use crate::ops::scan::KeySlot;

#[derive(Clone, Debug)]
pub(super) struct DropKeysExec {
    pub input: Arc<dyn ExecutionPlan>,
    pub column: usize,
    pub keys: KeySlot,
}

impl DisplayAs for DropKeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "DropKeysExec: {}",
            self.schema().field(self.column).name()
        )
    }
}

impl ExecutionPlan for DropKeysExec {
    operator!("DropKeysExec", over input);

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let (column, keys) = (self.column, self.keys.clone());
        let batches = self
            .input
            .execute(partition, context)?
            .and_then(move |batch| {
                let keys = keys.clone();
                async move {
                    let Some(keys) = keys.wait().await else {
                        return Ok(batch);
                    };
                    let mut rows = (0..batch.num_rows() as u32).collect_vec();
                    keys.retain(batch.column(column), &mut rows)?;
                    Ok(take_record_batch(&batch, &UInt32Array::from(rows))?)
                }
            });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
