//! A logged-in client, and what can interrupt work done for it.

use std::pin::pin;

use bytes::BytesMut;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::cancel::Registration;
use super::reply;
use super::socket::{Failure, Socket, Step};
use crate::exec::Notice;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::types::{Result, SqlState};

pub struct Client {
    pub socket: Socket,
    pub registration: Registration,
    pub notices: UnboundedReceiver<Notice>,
    pub shutdown: CancellationToken,
}

impl Client {
    /// Reads the next message between statements. A cancel request that came before it is void.
    pub async fn read(&mut self) -> Step<(u8, BytesMut)> {
        let message = tokio::select! {
            biased;
            message = self.socket.read(MAX_MESSAGE_BYTES) => message,
            () = self.shutdown.cancelled() => Err(shutting_down()),
        };
        let _ = self.registration.requests.try_recv();
        message
    }

    /// Reads a message that a running statement waits for.
    pub async fn read_in_statement(&mut self) -> Step<(u8, BytesMut)> {
        tokio::select! {
            biased;
            message = self.socket.read(MAX_MESSAGE_BYTES) => message,
            Some(()) = self.registration.requests.recv() => Err(canceled()),
            () = self.shutdown.cancelled() => Err(shutting_down()),
        }
    }

    /// Runs `work` and forwards its notices, or drops it on a cancel request, hang-up or shutdown.
    pub async fn watch<T>(&mut self, work: impl Future<Output = Result<T>>) -> Step<T> {
        let mut work = pin!(work);
        loop {
            // Work that is always ready would never reach the later branches.
            self.check_interrupts()?;
            tokio::select! {
                biased;
                result = &mut work => {
                    self.queue_notices();
                    return Ok(result?);
                }
                Some(()) = self.registration.requests.recv() => return Err(canceled()),
                () = self.shutdown.cancelled() => return Err(shutting_down()),
                Some(notice) = self.notices.recv() => self.socket.send(reply::notice(notice)),
                () = self.socket.abandoned() => return Err(Failure::Closed),
            }
            self.socket.flush().await?;
        }
    }

    pub fn check_interrupts(&mut self) -> Step {
        if self.shutdown.is_cancelled() {
            return Err(shutting_down());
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
