//! Runs long queries on threads of their own, a few at a time, so that short ones go ahead.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::cube::cuboid_bytes;
use crate::limits::{
    HEAVY_QUERIES_PER_CORE, HEAVY_QUERY_ROWS, LIGHT_QUERY_ROWS, THREAD_STACK_BYTES,
};
use crate::ops::leaf_rows;
use crate::types::Result;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// What a read of a cuboid counts as. Two of them paired up are no longer light.
const CUBOID_ROWS: usize = 500;

static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    let mut threads = Builder::new_multi_thread();
    threads
        .thread_name("scan")
        .thread_stack_size(THREAD_STACK_BYTES);
    let threads = threads
        .on_thread_start(crate::priority::step_back)
        .enable_all();
    threads.build().expect("threads can be started")
});

static SLOTS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(HEAVY_QUERIES_PER_CORE * THREADS.metrics().num_workers()));

/// `batches`, which run `plan` once they are polled, on the threads that its size calls for.
///
/// A slot is held while a batch is made, and never while a client is slow to take one.
pub fn scheduled(plan: &Arc<dyn ExecutionPlan>, batches: Batches) -> Batches {
    let rows = work(plan);
    if rows.is_some_and(|rows| rows < LIGHT_QUERY_ROWS) {
        return batches;
    }
    let needs_slot = rows.is_some_and(|rows| rows >= HEAVY_QUERY_ROWS);
    let next = move |mut batches: Batches| async move {
        let slot = match needs_slot {
            true => SLOTS.acquire().await.ok(),
            false => None,
        };
        let task = THREADS.spawn(async move {
            let _slot = slot;
            Ok(batches.try_next().await?.map(|batch| (batch, batches)))
        });
        AbortOnDropHandle::new(task)
            .await
            .map_err(std::io::Error::from)?
    };
    stream::try_unfold(batches, next).boxed()
}

/// About how many rows `plan` reads or pairs up, if that is known or is known to be many.
fn work(plan: &Arc<dyn ExecutionPlan>) -> Option<usize> {
    let inputs: Vec<_> = plan.children().into_iter().map(work).collect();
    if inputs.is_empty() {
        // A scan of a cuboid shares out its own work, and its statistics count every row.
        if cuboid_bytes(plan).is_some() {
            return Some(CUBOID_ROWS);
        }
        return leaf_rows(plan);
    }
    let known = inputs.iter().flatten().copied();
    let rows = match plan.is::<CrossJoinExec>() || plan.is::<NestedLoopJoinExec>() {
        true => known.fold(1, |all: usize, rows| all.saturating_mul(rows.max(1))),
        false => known.fold(0, usize::saturating_add),
    };
    (rows >= HEAVY_QUERY_ROWS || inputs.iter().all(Option::is_some)).then_some(rows)
}
