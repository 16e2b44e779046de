//! One topic, through librdkafka. Every call blocks.
//!
//! The client is told its partitions and offsets. It joins no consumer group and commits nothing to
//! the brokers.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::listener::{Listener, code_of, is_about_connection};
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

impl Client {
    /// It holds about `prefetch` bytes of messages that have not been asked for yet.
    pub fn new(Source { topic, properties }: Source, prefetch: usize) -> Result<Self> {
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
        let consumer = config
            .create_with_context(Listener::new(&properties))
            .map_err(|error| {
                SqlState::INVALID_PARAMETER_VALUE
                    .error("the options of the stream cannot be used")
                    .detail(Listener::new(&properties).censor(&format!("{error}.")))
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
        assigned.map_err(|error| self.unreadable(error))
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
                    .map_err(|error| self.unreadable(error))?,
                    None => take(partition, offset, message.payload()),
                }
            }
            // The client looks for its group's coordinator, but never needs it.
            Some(Err(error)) if code_of(&error) == Code::GroupAuthorizationFailed => {}
            Some(Err(error)) if !is_about_connection(code_of(&error)) => {
                return Err(self.unreadable(error));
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
            .map_err(|error| self.unreadable(error))?;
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

    fn unreachable(&self, code: Code) -> Error {
        self.consumer.context().unreachable(&self.topic, code)
    }

    fn unreadable(&self, error: KafkaError) -> Error {
        self.consumer
            .context()
            .unreadable(&self.topic, code_of(&error))
    }
}

/// A question is lost if librdkafka retires its first connection for those to the real brokers.
fn persist<T>(ask: impl Fn() -> Result<T, Code>) -> Result<T, Code> {
    match ask() {
        Err(Code::DestroyBroker) => ask(),
        answer => answer,
    }
}

fn check_count(partitions: Offsets) -> Result<Offsets> {
    match partitions.len() <= MAX_STREAM_PARTITIONS {
        true => Ok(partitions),
        false => Err(SqlState::LIMIT_EXCEEDED.error(format!(
            "a stream can read at most {MAX_STREAM_PARTITIONS} partitions"
        ))),
    }
}
