//! The threads that parse and encode rows on their way into a file.
//!
//! They are apart from those of queries and builds, which may be waiting for their work.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, mpsc};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::limits::CHUNKS_AHEAD_PER_CORE;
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
