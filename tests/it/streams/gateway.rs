//! Stands before a mock broker, and adds what that lacks: TLS, SASL PLAIN, new partitions, aborted
//! transactions, and faults.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use rdkafka::types::RDKafkaApiKey;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::Cluster;

const FETCH: u8 = 1;
const METADATA: u8 = 3;
const SASL_HANDSHAKE: u8 = 17;
const API_VERSIONS: u8 = 18;
const SASL_AUTHENTICATE: u8 = 36;

/// Of a partition with one replica, in version 4 of the answer to `METADATA`.
const PARTITION_BYTES: usize = 26;

/// In version 11 of a `FETCH` of one partition: the offset in the request's body, and the count of
/// aborted transactions and the one batch in the answer.
const ASKED_AT: usize = 49;
const ABORTED_AT: usize = 60;
const BATCH_AT: usize = 72;

#[derive(Default)]
pub struct Gateway {
    pub tls: Option<TlsAcceptor>,
    /// The user and the password that a client must give, each after a zero byte.
    pub login: Option<&'static str>,
    /// Whether a topic of two partitions is said to have one.
    pub hides_partition: AtomicBool,
    /// Whether the message with id 5 is changed on its way.
    pub damages: AtomicBool,
    /// The offsets of a transaction that was aborted, if the topic has transactions.
    pub aborted: Option<Range<i64>>,
    /// Whether a fetch from inside a batch gets the next one.
    pub skips_batches: bool,
    /// The fetches that asked for uncommitted messages too, and the others.
    pub fetches: [AtomicUsize; 2],
}

impl Gateway {
    /// Becomes the cluster's address. Its own producer must have sent all that it is to send.
    pub async fn open(self, cluster: &mut Cluster) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (own, gateway) = (listener.local_addr().unwrap(), Arc::new(self));
        // These versions have fields of fixed sizes.
        for (key, last) in [(RDKafkaApiKey::Metadata, 4), (RDKafkaApiKey::Fetch, 11)] {
            cluster.mock().apiversion(key, Some(0), Some(last)).unwrap();
        }
        cluster.advertise(own.port());
        let (broker, shared) = (
            std::mem::replace(&mut cluster.address, own.to_string()),
            gateway.clone(),
        );
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (gateway, broker) = (shared.clone(), broker.clone());
                tokio::spawn(async move {
                    let broker = TcpStream::connect(broker).await?;
                    broker.set_nodelay(true)?;
                    match &gateway.tls {
                        Some(tls) => gateway.relay(tls.accept(client).await?, broker).await,
                        None => gateway.relay(client, broker).await,
                    }
                });
            }
        });
        gateway
    }

    async fn relay(
        &self,
        mut client: impl AsyncRead + AsyncWrite + Unpin,
        mut broker: TcpStream,
    ) -> io::Result<()> {
        let mut is_admitted = self.login.is_none();
        loop {
            let request = receive(&mut client).await?;
            let (key, id) = (request[1], &request[4..8]);
            let body = &request[10 + usize::from(request[9])..];
            let answer = match key {
                SASL_HANDSHAKE => [id, b"\0\0\0\0\0\x01\0\x05PLAIN"].concat(),
                SASL_AUTHENTICATE => {
                    let given = &body[4..];
                    is_admitted = self.login.is_some_and(|login| login.as_bytes() == given);
                    // A careless broker, which quotes the password.
                    let quoted = given.rsplit(|byte| *byte == 0).next().unwrap();
                    let code = if is_admitted { 0 } else { 58 };
                    [id, &[0, code, 0, quoted.len() as u8], quoted, &[0; 4]].concat()
                }
                _ if !is_admitted && key != API_VERSIONS => return Ok(()),
                FETCH => {
                    self.fetches[usize::from(body[16])].fetch_add(1, SeqCst);
                    let asked_at = request.len() - body.len() + ASKED_AT;
                    self.fetch(&mut broker, request, asked_at).await?
                }
                _ => {
                    send(&mut broker, &request).await?;
                    self.edit(key, receive(&mut broker).await?)
                }
            };
            send(&mut client, &answer).await?;
        }
    }

    async fn fetch(
        &self,
        broker: &mut TcpStream,
        mut request: Vec<u8>,
        asked_at: usize,
    ) -> io::Result<Vec<u8>> {
        let offset =
            |bytes: &[u8], at: usize| Some(i64::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
        send(broker, &request).await?;
        let mut answer = receive(broker).await?;
        while self.skips_batches
            && let Some((first, asked)) = offset(&answer, BATCH_AT).zip(offset(&request, asked_at))
            && first < asked
        {
            request[asked_at..][..8].copy_from_slice(&(asked + 1).to_be_bytes());
            send(broker, &request).await?;
            answer = receive(broker).await?;
        }
        if self.damages.load(SeqCst)
            && let Some(at) = answer.windows(5).position(|text| text == b"d\":5,")
        {
            answer[at + 3] = b'6';
        }
        if let Some((aborted, first)) = self.aborted.as_ref().zip(offset(&answer, BATCH_AT)) {
            // The mock's markers have no checksum, and its answers name no aborted transaction.
            let batch = &mut answer[BATCH_AT..];
            let (checksum, producer) = (crc32c(&batch[21..]), batch[43..51].to_vec());
            batch[17..21].copy_from_slice(&checksum.to_be_bytes());
            if aborted.contains(&first) {
                let list = [
                    &1_i32.to_be_bytes()[..],
                    &producer,
                    &aborted.start.to_be_bytes(),
                ];
                answer.splice(ABORTED_AT..ABORTED_AT + 4, list.concat());
            }
        }
        Ok(answer)
    }

    fn edit(&self, key: u8, mut answer: Vec<u8>) -> Vec<u8> {
        if key == API_VERSIONS && answer[4..6] == [0, 0] {
            answer[9] += 2;
            answer.splice(
                10..10,
                [
                    0,
                    SASL_HANDSHAKE,
                    0,
                    0,
                    0,
                    1,
                    0,
                    SASL_AUTHENTICATE,
                    0,
                    0,
                    0,
                    0,
                ],
            );
        }
        let has_topic = answer.windows(6).any(|name| name == b"events");
        if key == METADATA && has_topic && self.hides_partition.load(SeqCst) {
            answer.truncate(answer.len() - PARTITION_BYTES);
            let count = answer.len() - PARTITION_BYTES - 1;
            answer[count] = 1;
        }
        answer
    }
}

fn crc32c(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82f6_3b78);
    !(bytes.iter()).fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
}

async fn receive(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    let mut frame = Vec::new();
    from.take(length.into()).read_to_end(&mut frame).await?;
    match frame.len() == length as usize {
        true => Ok(frame),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

async fn send(to: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
    to.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
        .await?;
    to.flush().await
}
