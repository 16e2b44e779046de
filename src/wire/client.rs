//! A logged-in client, and what can interrupt work done for it.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::BytesMut;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::reply;
use super::socket::{Failure, Socket, Step};
use crate::exec::{Notice, Registration, statement_timed_out};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::types::{Result, SqlState};

pub struct Client {
    pub socket: Socket,
    pub registration: Registration,
    pub notices: UnboundedReceiver<Notice>,
    pub shutdown: CancellationToken,
    /// When the statement under way has to stop.
    pub deadline: Option<Instant>,
}

impl Client {
    /// Reads the next message between statements. A cancel request that came before it is void.
    pub async fn read(&mut self, patience: Option<Duration>) -> Step<(u8, BytesMut)> {
        let message = tokio::select! {
            biased;
            message = self.socket.read(MAX_MESSAGE_BYTES) => message,
            () = self.shutdown.cancelled() => Err(shutting_down()),
            () = reached(after(patience)) => Err(idle()),
        };
        let _ = self.registration.requests.try_recv();
        message
    }

    pub fn start_statement(&mut self, timeout: Option<Duration>) {
        self.deadline = after(timeout);
    }

    /// Reads a message that a running statement waits for.
    pub async fn read_in_statement(&mut self, patience: Option<Duration>) -> Step<(u8, BytesMut)> {
        tokio::select! {
            biased;
            message = self.socket.read(MAX_MESSAGE_BYTES) => message,
            Some(()) = self.registration.requests.recv() => Err(canceled()),
            () = reached(self.deadline) => Err(timed_out()),
            () = reached(after(patience)) => Err(idle()),
            () = self.shutdown.cancelled() => Err(shutting_down()),
        }
    }

    /// Runs `work` and forwards its notices. A cancel request, a timeout, a hang-up or a shutdown
    /// drops it.
    pub async fn watch<T>(&mut self, work: impl Future<Output = Result<T>>) -> Step<T> {
        let mut work = pin!(work);
        self.check_interrupts()?;
        let mut polled = futures::poll!(&mut work);
        loop {
            if let Poll::Ready(result) = polled {
                self.queue_notices();
                return Ok(result?);
            }
            // The work comes last: once it has spent the task's budget, nothing else is ready.
            tokio::select! {
                biased;
                Some(()) = self.registration.requests.recv() => return Err(canceled()),
                () = reached(self.deadline) => return Err(timed_out()),
                () = self.shutdown.cancelled() => return Err(shutting_down()),
                () = self.socket.abandoned() => return Err(Failure::Closed),
                Some(notice) = self.notices.recv() => {
                    self.socket.send(reply::notice(notice));
                    self.socket.flush().await?;
                }
                result = &mut work => polled = Poll::Ready(result),
            }
        }
    }

    pub fn check_interrupts(&mut self) -> Step {
        if self.shutdown.is_cancelled() {
            return Err(shutting_down());
        }
        if self
            .deadline
            .is_some_and(|deadline| deadline <= Instant::now())
        {
            return Err(timed_out());
        }
        self.registration
            .requests
            .try_recv()
            .map_or(Ok(()), |()| Err(canceled()))
    }

    pub fn queue_notices(&mut self) {
        while let Ok(notice) = self.notices.try_recv() {
            self.socket.send(reply::notice(notice));
        }
    }
}

fn after(timeout: Option<Duration>) -> Option<Instant> {
    timeout.map(|timeout| Instant::now() + timeout)
}

async fn reached(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

fn idle() -> Failure {
    Failure::Fatal(
        SqlState::IDLE_IN_TRANSACTION
            .error("terminating connection due to idle-in-transaction timeout")
            .hint(
                "The setting idle_in_transaction_session_timeout says how long a session may wait.",
            ),
    )
}

fn timed_out() -> Failure {
    statement_timed_out().into()
}

fn canceled() -> Failure {
    SqlState::QUERY_CANCELED
        .error("canceling statement due to user request")
        .into()
}

pub fn shutting_down() -> Failure {
    Failure::Fatal(
        SqlState::ADMIN_SHUTDOWN.error("terminating connection because the server is stopping"),
    )
}
