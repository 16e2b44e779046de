//! Splits a connection's input into messages, and buffers its output.

use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use datafusion::execution::memory_pool::MemoryReservation;
use pgwire::messages::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::limits::{MAX_LOGIN_MESSAGE_BYTES, SOCKET_BUFFER_BYTES, UNCHARGED_INPUT_BYTES};
use crate::types::{Error, SqlState};

/// A refused client that is silent for this long has finished sending.
const SENDING_PAUSE: Duration = Duration::from_millis(250);

/// Why handling a message stopped.
pub enum Failure {
    /// The client is told, and the session goes on.
    Statement(Error),
    /// The client is told, and the connection is closed.
    Fatal(Error),
    /// There is nobody left to tell.
    Closed,
}

/// The result of a step that talks to the client.
pub type Step<T = ()> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Statement(error)
    }
}

impl Failure {
    /// The client broke the protocol so that its later bytes cannot be trusted.
    pub fn violation(message: impl Into<String>) -> Self {
        Self::Fatal(SqlState::PROTOCOL_VIOLATION.error(message))
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Socket {
    stream: Box<dyn Stream>,
    /// How long the client may stall in the middle of a message or a result.
    pub patience: Option<Duration>,
    /// For a long message, from its first bytes until the next is asked for.
    memory: MemoryReservation,
    input: BytesMut,
    output: Vec<u8>,
    /// The length of the whole messages in `output`. A panic can leave part of another after them.
    complete: usize,
    /// `pgwire` encodes only into its own kind of buffer.
    scratch: BytesMut,
}

impl Socket {
    pub fn new(stream: TcpStream, memory: MemoryReservation) -> Self {
        Self {
            stream: Box::new(stream),
            patience: None,
            memory,
            input: BytesMut::new(),
            output: Vec::new(),
            complete: 0,
            scratch: BytesMut::new(),
        }
    }

    /// Reads a message's tag and body. Dropping the future loses no input.
    pub async fn read(&mut self, limit: usize) -> Step<(u8, BytesMut)> {
        let mut message = self.read_frame(1, limit).await?;
        let tag = message[0];
        message.advance(5);
        Ok((tag, message))
    }

    /// Reads one of the untagged packets that open a connection, with its length.
    pub async fn read_packet(&mut self) -> Step<BytesMut> {
        self.read_frame(0, MAX_LOGIN_MESSAGE_BYTES).await
    }

    async fn read_frame(&mut self, tag_bytes: usize, limit: usize) -> Step<BytesMut> {
        if self.input.len() <= UNCHARGED_INPUT_BYTES {
            self.memory.free();
        }
        loop {
            if let Some(mut header) = self.input.get(tag_bytes..tag_bytes + 4) {
                let length = header.get_u32() as usize;
                if !(4..=limit).contains(&length) {
                    let detail = format!("The message has {length} bytes; the limit is {limit}.");
                    return Err(Failure::Fatal(
                        SqlState::PROTOCOL_VIOLATION
                            .error("invalid message length")
                            .detail(detail),
                    ));
                }
                if self.input.len() >= tag_bytes + length {
                    let frame = self.input.split_to(tag_bytes + length);
                    if length > 2 * SOCKET_BUFFER_BYTES {
                        // Let the large allocation go with the message.
                        self.input = BytesMut::from(&self.input[..]);
                    }
                    return Ok(frame);
                }
            }
            if self.input.len() > UNCHARGED_INPUT_BYTES {
                let charged = self
                    .memory
                    .try_resize(self.input.len() + self.input.len() / 2);
                charged.map_err(|error| Failure::Fatal(error.into()))?;
            }
            within(
                self.patience.filter(|_| !self.input.is_empty()),
                self.fill(),
            )
            .await??;
        }
    }

    /// The buffer grows with the bytes that arrive, never with the length that a header claims.
    async fn fill(&mut self) -> Step {
        if self.input.capacity() - self.input.len() < SOCKET_BUFFER_BYTES / 16 {
            self.input.reserve(SOCKET_BUFFER_BYTES);
        }
        match self.stream.read_buf(&mut self.input).await {
            Ok(1..) => Ok(()),
            _ => Err(Failure::Closed),
        }
    }

    /// Finishes if the client hangs up without having sent anything more.
    pub async fn abandoned(&mut self) {
        if !self.input.is_empty() || self.fill().await.is_ok() {
            std::future::pending().await
        }
    }

    /// Queues a message.
    pub fn send<M: Message>(&mut self, message: M) {
        self.output.truncate(self.complete);
        self.scratch.clear();
        message
            .encode_body(&mut self.scratch)
            .expect("only a malformed cancel key fails to encode");
        self.output.extend(M::message_type());
        self.output.put_u32(self.scratch.len() as u32 + 4);
        self.output.extend_from_slice(&self.scratch);
        self.complete = self.output.len();
    }

    /// Answers a request for encryption, and takes it up if there is an `acceptor`.
    pub async fn encrypt(&mut self, acceptor: Option<&TlsAcceptor>) -> Step {
        // Anyone on the way could have added it, and it would pass for encrypted.
        if acceptor.is_some() && !self.input.is_empty() {
            return Err(Failure::violation(
                "received unencrypted data after SSL request",
            ));
        }
        self.output
            .push(if acceptor.is_some() { b'S' } else { b'N' });
        self.complete = self.output.len();
        self.flush().await?;
        if let Some(acceptor) = acceptor {
            let plain = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
            self.stream = Box::new(acceptor.accept(plain).await.map_err(|_| Failure::Closed)?);
        }
        Ok(())
    }

    /// Queues a message whose body `write` appends.
    #[inline]
    pub fn send_with(&mut self, tag: u8, write: impl FnOnce(&mut Vec<u8>)) -> Step {
        self.output.truncate(self.complete);
        self.output.extend_from_slice(&[tag, 0, 0, 0, 0]);
        write(&mut self.output);
        let message = &mut self.output[self.complete + 1..];
        let length = i32::try_from(message.len())
            .map_err(|_| SqlState::LIMIT_EXCEEDED.error("a row of over 2 GiB cannot be sent"))?;
        message[..4].copy_from_slice(&length.to_be_bytes());
        self.complete = self.output.len();
        Ok(())
    }

    /// Whether enough output is queued that it should be flushed before more is added.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.complete >= SOCKET_BUFFER_BYTES
    }

    /// Writes everything queued, waiting for a client that is slow but has not stopped.
    pub async fn flush(&mut self) -> Step {
        let complete = std::mem::take(&mut self.complete);
        for piece in self.output[..complete].chunks(4 * SOCKET_BUFFER_BYTES) {
            let write = async {
                self.stream.write_all(piece).await?;
                self.stream.flush().await
            };
            within(self.patience, write)
                .await?
                .map_err(|_| Failure::Closed)?;
        }
        self.output.clear();
        self.output.shrink_to(4 * SOCKET_BUFFER_BYTES);
        Ok(())
    }

    /// Flushes and hangs up. A client that is still sending is heard out, since a reset would
    /// take the last message from it.
    pub async fn close(mut self) -> Step {
        self.flush().await?;
        self.memory.free();
        while !self.input.is_empty() {
            self.input.clear();
            within(Some(SENDING_PAUSE), self.fill()).await??;
        }
        self.stream.shutdown().await.map_err(|_| Failure::Closed)
    }
}

async fn within<T>(patience: Option<Duration>, work: impl Future<Output = T>) -> Step<T> {
    match patience {
        Some(patience) => timeout(patience, work).await.map_err(|_| Failure::Closed),
        None => Ok(work.await),
    }
}
