//! The threads that talk to object stores and other databases.

use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Runtime};
use tokio::task::block_in_place;

use crate::types::{Result, SqlState};

pub static NETWORK: LazyLock<Runtime> = LazyLock::new(|| {
    let mut threads = Builder::new_multi_thread();
    let threads = threads.thread_name("network").enable_all();
    threads.build().expect("threads can be started")
});

/// Runs `work` there, and blocks until it is done.
pub fn wait<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    NETWORK.spawn(async move { sender.send(work.await).is_ok() });
    block_in_place(|| receiver.recv())
        .unwrap_or_else(|_| Err(SqlState::INTERNAL.error("a request ended without a result")))
}

/// An error with its causes, each said once.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| match cause.to_string() {
        cause if text.contains(&cause) => text,
        cause => format!("{text}: {cause}"),
    })
}
