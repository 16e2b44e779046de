//! Runs long work on threads of its own, so that whoever waits for it can heed a cancel.

use tokio_util::sync::CancellationToken;

use super::Progress;
use crate::limits::THREAD_STACK_BYTES;
use crate::types::{Error, Result, SqlState};

struct Awaited(CancellationToken);

/// The statement says nothing until it has its result.
impl Progress for Awaited {
    fn report(&self, _: String) {}

    fn advance(&self, _: f64) {}

    fn check(&self) -> Result<()> {
        match self.0.is_cancelled() {
            true => Err(SqlState::QUERY_CANCELED.error("the statement was canceled")),
            false => Ok(()),
        }
    }
}

/// So many threads, or one for each core, that keep long tasks from holding up queries' short ones.
pub fn long_task_threads(name: &'static str, count: Option<usize>) -> Result<rayon::ThreadPool> {
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(count.unwrap_or(0))
        .stack_size(THREAD_STACK_BYTES);
    let threads = threads.thread_name(move |at| format!("{name}-{at}"));
    let threads = threads.start_handler(|_| crate::priority::step_back());
    Ok(threads.build().map_err(std::io::Error::other)?)
}

/// Dropping the future stops the work at its next check.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    aside_on(None, work).await
}

/// The same on so many threads.
pub async fn aside_on<T: Send + 'static>(
    threads: Option<usize>,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let awaited = Awaited(CancellationToken::new());
    let _cancel_on_drop = awaited.0.clone().drop_guard();
    let task = tokio::task::spawn_blocking(move || {
        long_task_threads("study", threads)?.install(|| work(&awaited))
    });
    task.await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => Error::from_panic(panic),
        Err(error) => std::io::Error::from(error).into(),
    })?
}
