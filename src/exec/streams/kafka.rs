//! One topic, through librdkafka. Every call blocks.
//!
//! The client is told its partitions and offsets. It joins no consumer group and commits nothing to
//! the brokers.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::options::Source;
use super::resume::Resumption;
use crate::catalog::Offsets;
use crate::limits::{BROKER_TIMEOUT, MAX_STREAM_PARTITIONS, STREAM_MESSAGE_OVERHEAD_BYTES};
use crate::types::{Error, Result, SqlState};

const PROPERTIES: [(&str, &str); 15] = [
    ("client.id", "orthant"),
    // Partitions cannot be assigned without the name of a group.
    ("group.id", "orthant"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("check.crcs", "true"),
    ("allow.auto.create.topics", "false"),
    ("enable.metrics.push", "false"),
    ("socket.keepalive.enable", "true"),
    ("reconnect.backoff.max.ms", "1000"),
    // Questions about offsets wait behind a fetch on the same connection.
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "100"),
    // The default rests for a second whenever the queue has been full.
    ("fetch.queue.backoff.ms", "5"),
    ("topic.metadata.propagation.max.ms", "0"),
];

/// The least that librdkafka takes for a size.
const LEAST_BYTES: usize = 1024;

pub struct Client {
    consumer: BaseConsumer<Listener>,
    topic: String,
    resumption: Mutex<Resumption>,
}

/// Keeps what librdkafka says of its errors, since its calls return only a code.
struct Listener {
    passwords: Vec<String>,
    last: Mutex<Option<(Code, String)>>,
}

impl Listener {
    /// A broker's own words could quote a password.
    fn censor(&self, text: &str) -> String {
        let hide = |text: String, password: &String| text.replace(password, "***");
        self.passwords.iter().fold(text.to_owned(), hide)
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility} {}", self.censor(message));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (code, mut last) = (code_of(&error), self.last.lock());
        // That all brokers are down says less than why the last of them is.
        if code != Code::AllBrokersDown || last.is_none() {
            *last = Some((code, self.censor(reason)));
        }
    }
}

impl ConsumerContext for Listener {}

impl Client {
    /// It holds about `prefetch` bytes of messages that have not been asked for yet.
    pub fn new(Source { topic, properties }: Source, prefetch: usize) -> Result<Self> {
        let passwords = properties
            .iter()
            .filter(|(name, _)| name.ends_with(".password"));
        let listener = || Listener {
            passwords: passwords.clone().map(|(_, value)| value.clone()).collect(),
            last: Mutex::default(),
        };
        let (queued, fetched) = (
            (prefetch / 4).max(LEAST_BYTES),
            (prefetch / 8).max(LEAST_BYTES),
        );
        let sizes = [
            ("queued.max.messages.kbytes", queued >> 10),
            (
                "queued.min.messages",
                queued / STREAM_MESSAGE_OVERHEAD_BYTES,
            ),
            ("fetch.max.bytes", fetched),
            ("message.max.bytes", fetched),
        ];
        let mut config = ClientConfig::new();
        for (name, value) in PROPERTIES {
            config.set(name, value);
        }
        for (name, size) in sizes {
            config.set(name, size.to_string());
        }
        for (name, value) in &properties {
            config.set(*name, value);
        }
        let consumer = config.create_with_context(listener()).map_err(|error| {
            SqlState::INVALID_PARAMETER_VALUE
                .error("the options of the stream cannot be used")
                .detail(listener().censor(&format!("{error}.")))
        })?;
        Ok(Self {
            consumer,
            topic,
            resumption: Mutex::default(),
        })
    }

    /// For each partition, the offset after its last message that is in no open transaction.
    pub fn ends(&self) -> Result<Offsets> {
        let found = persist(|| self.offsets(&self.partitions()?, Offset::End));
        found
            .map_err(|code| self.unreachable(code))
            .and_then(check_count)
    }

    /// The first offsets that the brokers have, and [`Self::ends`]. Nothing may be assigned yet.
    pub fn bounds(&self) -> Result<[Offsets; 2]> {
        let found = persist(|| {
            let all = self.partitions()?;
            Ok([
                self.offsets(&all, Offset::Beginning)?,
                self.offsets(&all, Offset::End)?,
            ])
        });
        let [starts, ends] = found.map_err(|code| {
            // The listener hears only while someone polls.
            let began = Instant::now();
            while self.consumer.poll(Duration::from_millis(10)).is_some()
                && began.elapsed() < BROKER_TIMEOUT
            {}
            self.unreachable(code)
        })?;
        Ok([starts, check_count(ends)?])
    }

    /// Starts to read more partitions. It may give earlier messages too, back to their `starts`.
    pub fn assign(&self, offsets: &Offsets, starts: &Offsets) -> Result<()> {
        for (&partition, &next) in offsets {
            let start = starts.get(&partition).copied().unwrap_or(0);
            self.resumption.lock().expect(partition, start, next);
        }
        let offsets = offsets
            .iter()
            .map(|(&id, &next)| (id, Offset::Offset(next)));
        let assigned = self
            .list(offsets)
            .and_then(|all| self.consumer.incremental_assign(&all));
        assigned.map_err(|error| self.unreadable(code_of(&error)))
    }

    /// Passes on a message's partition, offset and value, if one comes in time. After an error
    /// nothing more may be read, since librdkafka steps over what it cannot decode.
    pub fn poll(
        &self,
        patience: Duration,
        take: impl FnOnce(i32, i64, Option<&[u8]>),
    ) -> Result<()> {
        match self.consumer.poll(patience) {
            Some(Ok(message)) => {
                let (partition, offset) = (message.partition(), message.offset());
                let earlier = self.resumption.lock().rewind(partition, offset);
                match earlier.map(Offset::Offset) {
                    // This also drops what has been fetched ahead, and forgets the position.
                    Some(to) => (self
                        .consumer
                        .seek(&self.topic, partition, to, BROKER_TIMEOUT))
                    .map_err(|error| self.unreadable(code_of(&error)))?,
                    None => take(partition, offset, message.payload()),
                }
            }
            // The client looks for its group's coordinator, but never needs it.
            Some(Err(error)) if code_of(&error) == Code::GroupAuthorizationFailed => {}
            Some(Err(error)) if !is_about_connection(code_of(&error)) => {
                return Err(self.unreadable(code_of(&error)));
            }
            _ => {}
        }
        Ok(())
    }

    /// The offsets after what has been polled, and after the markers of transactions.
    pub fn positions(&self) -> Result<Offsets> {
        let list = self
            .consumer
            .position()
            .map_err(|error| self.unreadable(code_of(&error)))?;
        let known = list
            .elements()
            .into_iter()
            .filter_map(|own| match own.offset() {
                Offset::Offset(next) => Some((own.partition(), next)),
                _ => None,
            });
        Ok(known.collect())
    }

    fn partitions(&self) -> Result<Vec<i32>, Code> {
        let metadata = self
            .consumer
            .fetch_metadata(Some(&self.topic), BROKER_TIMEOUT);
        let metadata = metadata.map_err(|error| code_of(&error))?;
        let topic = metadata
            .topics()
            .first()
            .ok_or(Code::UnknownTopicOrPartition)?;
        match (topic.error(), topic.partitions()) {
            (Some(error), _) => Err(error.into()),
            (None, []) => Err(Code::UnknownTopicOrPartition),
            (None, all) => Ok(all.iter().map(|partition| partition.id()).collect()),
        }
    }

    /// Kafka takes the codes of the beginning and the end in place of times.
    fn offsets(&self, partitions: &[i32], edge: Offset) -> Result<Offsets, Code> {
        let asked = self.list(partitions.iter().map(|&id| (id, edge)));
        let list = asked.and_then(|asked| self.consumer.offsets_for_times(asked, BROKER_TIMEOUT));
        let list = list.map_err(|error| code_of(&error))?;
        let offsets = list
            .elements()
            .into_iter()
            .map(|own| match (own.error(), own.offset()) {
                (Ok(()), Offset::Offset(offset)) => Ok((own.partition(), offset)),
                (Ok(()), _) => Err(Code::OffsetNotAvailable),
                (Err(error), _) => Err(code_of(&error)),
            });
        offsets.collect()
    }

    fn list(
        &self,
        offsets: impl Iterator<Item = (i32, Offset)>,
    ) -> Result<TopicPartitionList, KafkaError> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition(&self.topic, partition)
                .set_offset(offset)?;
        }
        Ok(list)
    }

    /// The error of a question that got no answer. The last failure of a connection tells why.
    fn unreachable(&self, code: Code) -> Error {
        let last = self.consumer.context().last.lock().clone();
        match last.filter(|(cause, _)| is_about_connection(code) && is_about_connection(*cause)) {
            Some((cause, reason)) => self.error(cause, &reason),
            None => self.error(code, &code.to_string()),
        }
    }

    fn unreadable(&self, code: Code) -> Error {
        let last = self.consumer.context().last.lock().take();
        let reason = last
            .filter(|(cause, _)| *cause == code)
            .map(|(_, reason)| reason);
        self.error(code, &reason.unwrap_or_else(|| code.to_string()))
    }

    fn error(&self, code: Code, reason: &str) -> Error {
        let topic = &self.topic;
        let error =
            match code {
                Code::UnknownTopic | Code::UnknownTopicOrPartition => SqlState::UNDEFINED_OBJECT
                    .error(format!("the brokers have no topic \"{topic}\"")),
                Code::Authentication | Code::SaslAuthenticationFailed => {
                    SqlState::INVALID_AUTHORIZATION.error("the brokers refuse the stream's login")
                }
                Code::TopicAuthorizationFailed => SqlState::INSUFFICIENT_PRIVILEGE
                    .error(format!("the brokers refuse access to topic \"{topic}\"")),
                Code::AutoOffsetReset => SqlState::SNAPSHOT_TOO_OLD.error(format!(
                    "topic \"{topic}\" does not have the stream's next message"
                )),
                Code::BadMessage | Code::BadCompression => SqlState::DATA_CORRUPTED
                    .error(format!("messages of topic \"{topic}\" are damaged")),
                _ if is_about_connection(code) => SqlState::IO_ERROR.error(format!(
                    "the brokers of topic \"{topic}\" cannot be reached"
                )),
                _ => SqlState::IO_ERROR.error(format!("topic \"{topic}\" cannot be read")),
            };
        error.detail(format!("{}.", reason.trim_end_matches('.')))
    }
}

/// A question is lost if librdkafka retires its first connection for those to the real brokers.
fn persist<T>(ask: impl Fn() -> Result<T, Code>) -> Result<T, Code> {
    match ask() {
        Err(Code::DestroyBroker) => ask(),
        answer => answer,
    }
}

/// Whether the client loses no message by it, and connects again by itself.
fn is_about_connection(code: Code) -> bool {
    matches!(
        code,
        Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::LeaderNotAvailable
            | Code::DestroyBroker
            | Code::Resolve
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::SSL
            | Code::Authentication
    )
}

fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Fail)
}

fn check_count(partitions: Offsets) -> Result<Offsets> {
    match partitions.len() <= MAX_STREAM_PARTITIONS {
        true => Ok(partitions),
        false => Err(SqlState::LIMIT_EXCEEDED.error(format!(
            "a stream can read at most {MAX_STREAM_PARTITIONS} partitions"
        ))),
    }
}
