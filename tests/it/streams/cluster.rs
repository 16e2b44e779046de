//! A topic to produce to.

use std::ffi::CString;
use std::ops::Range;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::bindings;
use rdkafka::client::DefaultClientContext;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::RDKafkaRespErr;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Cluster {
    pub producer: BaseProducer,
    pub address: String,
    pub topic: String,
    partitions: i32,
}

pub fn producer_config() -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("enable.idempotence", "true");
    config.set("reconnect.backoff.max.ms", "100");
    config.set("message.max.bytes", "10000000");
    config
}

impl Cluster {
    pub fn new(brokers: i32, partitions: i32) -> Self {
        Self::with(producer_config(), brokers, partitions)
    }

    /// The mock keeps the last 5 MiB of each partition.
    pub fn with(mut config: ClientConfig, brokers: i32, partitions: i32) -> Self {
        config.set("test.mock.num.brokers", brokers.to_string());
        let mut cluster = Self {
            producer: config.create().unwrap(),
            address: String::new(),
            topic: "events".into(),
            partitions,
        };
        let address = cluster.mock().bootstrap_servers();
        cluster.address = address;
        cluster
            .mock()
            .create_topic("events", partitions, 1)
            .unwrap();
        cluster
    }

    /// A new topic on brokers that are running already.
    pub async fn at(mut config: ClientConfig, address: &str, partitions: i32) -> Self {
        let topic = format!("orthant-test-{:08x}", rand::random::<u32>());
        let admin: AdminClient<DefaultClientContext> = ClientConfig::new()
            .set("bootstrap.servers", address)
            .create()
            .unwrap();
        let new = NewTopic::new(&topic, partitions, TopicReplication::Fixed(1));
        let made = admin.create_topics([&new], &AdminOptions::new()).await;
        made.unwrap().remove(0).unwrap();
        Self {
            producer: config.set("bootstrap.servers", address).create().unwrap(),
            address: address.to_owned(),
            topic,
            partitions,
        }
    }

    pub fn mock(&self) -> MockCluster<'_, DefaultProducerContext> {
        self.producer.client().mock_cluster().unwrap()
    }

    /// `FROM KAFKA (...)`, where `more` starts with a comma.
    pub fn source(&self, more: &str) -> String {
        let Self { address, topic, .. } = self;
        format!("FROM KAFKA (brokers = '{address}', topic = '{topic}', format = 'json'{more})")
    }

    pub fn create(&self, more: &str) -> String {
        format!("CREATE STREAM s INTO events {}", self.source(more))
    }

    /// Sends messages to partition 0.
    pub fn send(&self, messages: &[impl AsRef<[u8]>]) {
        self.send_all(messages.iter().map(|message| (0, Some(message))));
    }

    /// Sends a message for each id, to each partition in turn.
    pub fn send_ids(&self, ids: Range<u64>) {
        self.send_each(ids, |id| format!(r#"{{"id":{id},"note":"n{}"}}"#, id % 7));
    }

    pub fn send_each(&self, ids: Range<u64>, message: impl Fn(u64) -> String) {
        self.send_all(ids.map(|id| ((id % self.partitions as u64) as i32, Some(message(id)))));
    }

    pub fn send_all(&self, messages: impl Iterator<Item = (i32, Option<impl AsRef<[u8]>>)>) {
        for (count, (partition, message)) in (1..).zip(messages) {
            let mut record = BaseRecord::<(), [u8]>::to(&self.topic).partition(partition);
            record.payload = message.as_ref().map(AsRef::as_ref);
            self.producer
                .send(record)
                .map_err(|(error, _)| error)
                .unwrap();
            if count % 50_000 == 0 {
                self.flush();
            }
        }
        self.flush();
    }

    /// The library's own `flush` looks only ten times a second.
    fn flush(&self) {
        let began = std::time::Instant::now();
        while self.producer.in_flight_count() > 0 {
            assert!(
                began.elapsed() < PATIENCE,
                "the messages were not delivered"
            );
            self.producer.poll(Duration::from_millis(2));
        }
    }

    /// Deletes the messages of partition 0 before `offset`, as retention would.
    pub fn delete_before(&self, offset: i64) {
        let topic = CString::new(&*self.topic).unwrap();
        // SAFETY: the producer owns the cluster, and the name outlives the call.
        let error = unsafe {
            bindings::rd_kafka_mock_partition_delete_records(self.raw(), topic.as_ptr(), 0, offset)
        };
        assert_eq!(error, RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
    }

    /// Makes the first broker tell its clients that it is at another port.
    pub fn advertise(&self, port: u16) {
        // SAFETY: the producer owns the cluster, and the name is copied.
        unsafe {
            bindings::rd_kafka_mock_broker_set_host_port(
                self.raw(),
                1,
                c"127.0.0.1".as_ptr(),
                port.into(),
            );
        }
    }

    fn raw(&self) -> *mut bindings::rd_kafka_mock_cluster_t {
        // SAFETY: the producer is alive.
        unsafe { bindings::rd_kafka_handle_mock_cluster(self.producer.client().native_ptr()) }
    }
}
