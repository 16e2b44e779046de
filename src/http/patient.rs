//! A socket that gives up on a client which has stopped taking its response.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use crate::limits::HTTP_HEAD_TIMEOUT;

/// How long a write may stall, if not for ever. Each request's session sets it.
#[derive(Clone)]
pub struct Patience(Arc<Mutex<Option<Duration>>>);

impl Default for Patience {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(HTTP_HEAD_TIMEOUT))))
    }
}

impl Patience {
    pub fn set(&self, time: Option<Duration>) {
        *self.0.lock() = time;
    }

    /// Goes back to what a client gets that has not logged in.
    pub fn reset(&self) {
        self.set(Some(HTTP_HEAD_TIMEOUT));
    }
}

pub struct Patient {
    stream: TcpStream,
    patience: Patience,
    stall: Option<Pin<Box<Sleep>>>,
}

impl Patient {
    pub fn new(stream: TcpStream, patience: Patience) -> Self {
        Self {
            stream,
            patience,
            stall: None,
        }
    }
}

impl AsyncRead for Patient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(task, buffer)
    }
}

impl AsyncWrite for Patient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(task, bytes);
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        let Some(time) = *self.patience.0.lock() else {
            return Poll::Pending;
        };
        let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(time)));
        stall
            .as_mut()
            .poll(task)
            .map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
