//! Messages for the client that are not errors.

use tokio::sync::mpsc::UnboundedSender;

use crate::types::SqlState;

/// How much a notice matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Notice,
    Warning,
}

impl Severity {
    /// The word that the protocol uses.
    fn name(self) -> &'static str {
        match self {
            Self::Notice => "NOTICE",
            Self::Warning => "WARNING",
        }
    }
}

/// A message that leaves the statement running.
#[derive(Clone, Debug)]
pub struct Notice {
    /// `NOTICE` or `WARNING`.
    pub severity: &'static str,
    pub state: SqlState,
    pub message: String,
}

/// Sends notices to one session's client, from any thread.
#[derive(Clone)]
pub struct Notifier {
    pub(super) sender: UnboundedSender<Notice>,
    /// The least severity that the client wants, if it wants any.
    pub(super) least: Option<Severity>,
}

impl Notifier {
    pub fn notice(&self, message: impl Into<String>) {
        self.send(Severity::Notice, SqlState::SUCCESS, message.into());
    }

    pub fn warning(&self, state: SqlState, message: impl Into<String>) {
        self.send(Severity::Warning, state, message.into());
    }

    fn send(&self, severity: Severity, state: SqlState, message: String) {
        if self.least.is_some_and(|least| severity >= least) {
            // Sending fails only when the client has gone.
            let _ = self.sender.send(Notice {
                severity: severity.name(),
                state,
                message,
            });
        }
    }
}
