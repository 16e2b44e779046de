//! The threads that parse and encode rows on their way into a file, and those that wait for files.
//!
//! They are apart from those of queries and builds, which may be waiting for their work.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, mpsc};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::limits::{CHUNKS_AHEAD_PER_CORE, FILES_AT_ONCE};
use crate::types::{Error, Result, SqlState};

pub(super) static WORKERS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let threads = ThreadPoolBuilder::new().thread_name(|at| format!("load-{at}"));
    let threads = threads.start_handler(|_| crate::priority::step_back());
    threads.build().expect("threads can be started")
});

/// Jobs that run at the same time, and whose results are taken in the order of the jobs.
pub(super) struct InOrder<T>(VecDeque<mpsc::Receiver<Result<T>>>);

impl<T: Send + 'static> InOrder<T> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Whether there are enough jobs to keep every core busy.
    pub fn is_full(&self) -> bool {
        self.0.len() >= CHUNKS_AHEAD_PER_CORE * WORKERS.current_num_threads()
    }

    pub fn start(&mut self, job: impl FnOnce() -> Result<T> + Send + 'static) {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.0.push_back(receiver);
        WORKERS.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(job));
            // Sending fails only when the load has been dropped.
            let _ = sender.send(result.unwrap_or_else(|panic| Err(Error::from_panic(panic))));
        });
    }

    /// Waits for the oldest job, if there is one.
    pub fn finish_oldest(&mut self) -> Option<Result<T>> {
        let lost = |_| Err(SqlState::INTERNAL.error("a job ended without a result"));
        Some(self.0.pop_front()?.recv().unwrap_or_else(lost))
    }
}

/// Does work that waits for a disk or a network, on several items at a time.
pub(super) fn each_at_once<T: Sync>(
    items: &[T],
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let taken = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
        { taken }.try_for_each(&work)
    };
    if items.len() < 2 {
        return take_turns();
    }
    tokio::task::block_in_place(|| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..items.len().min(FILES_AT_ONCE))
                .map(|_| scope.spawn(take_turns))
                .collect();
            let outcomes: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
            outcomes
                .into_iter()
                .try_for_each(|outcome| outcome.map_err(Error::from_panic)?)
        })
    })
}
