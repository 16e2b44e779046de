//! A job between its submission and its end: who waits for it, how far it is, and whether to stop.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::catalog::Job;
use crate::cube::Progress;
use crate::exec::Notifier;
use crate::types::{Result, SqlState};

pub(super) enum Origin {
    /// A statement that waits for the job, and ends it if the client goes.
    Client(Notifier),
    /// A statement that has returned. The job is on record from the start, and outlasts a restart.
    Background,
    Schedule,
}

/// A job that has not finished.
pub(super) struct Live {
    pub origin: Origin,
    pub record: Mutex<Job>,
    pub share: Mutex<f64>,
    pub canceled: CancellationToken,
    outcome: OnceLock<Result<()>>,
    finished: CancellationToken,
}

impl Live {
    pub fn new(record: Job, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            origin,
            record: Mutex::new(record),
            share: Mutex::default(),
            canceled: CancellationToken::new(),
            outcome: OnceLock::new(),
            finished: CancellationToken::new(),
        })
    }

    pub fn finish(&self, outcome: Result<()>) {
        self.outcome.get_or_init(|| outcome);
        self.finished.cancel();
    }

    pub async fn outcome(&self) -> Result<()> {
        self.finished.cancelled().await;
        self.outcome.get().cloned().expect("it has finished")
    }
}

impl Progress for Live {
    fn report(&self, message: String) {
        if let Origin::Client(notifier) = &self.origin {
            notifier.notice(message.clone());
        }
        self.record.lock().message = message;
    }

    fn advance(&self, share: f64) {
        *self.share.lock() = share;
    }

    fn check(&self) -> Result<()> {
        match self.canceled.is_cancelled() {
            true => Err(SqlState::QUERY_CANCELED.error("the job was canceled")),
            false => Ok(()),
        }
    }
}
