//! The records of streams, and of how far each has read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::{Oid, Snapshot};

/// Fills a table from a Kafka topic. It belongs to the table's owner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    pub oid: Oid,
    pub name: String,
    pub table: Oid,
    /// The table of the messages that give no row.
    pub rejects: Oid,
    pub options: StreamOptions,
    /// The time zone of times that name none.
    pub zone: String,
    pub paused: bool,
    /// How many times it has been told to skip the messages that the brokers no longer have.
    pub skips: u32,
}

/// Lower-case names and their values, which may be passwords.
#[derive(Clone, Serialize, Deserialize)]
pub struct StreamOptions(pub Vec<(String, String)>);

impl StreamOptions {
    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }
}

impl fmt::Debug for StreamOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.0.iter().map(|(name, _)| name);
        f.debug_list().entries(names).finish()
    }
}

/// An offset for each partition of a topic.
pub type Offsets = BTreeMap<i32, i64>;

/// How far a stream has read. It commits with the rows that it accounts for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Of the next messages to read. Empty until the brokers have first answered.
    pub offsets: Offsets,
    /// By the option `brokers`, where partitions were seen to end before those. Whatever they gain
    /// from there on is new, though its offsets have been read.
    #[serde(default)]
    pub cuts: BTreeMap<String, Offsets>,
    pub rows: u64,
    pub rejected: u64,
    /// How many of [`Stream::skips`] it has carried out.
    pub skips: u32,
    /// When messages last landed, in microseconds since 1970.
    pub landed_at: Option<i64>,
}

impl Snapshot {
    pub fn stream(&self, name: &str) -> Option<&Arc<Stream>> {
        self.streams().find(|stream| stream.name == name)
    }

    pub fn stream_by_oid(&self, oid: Oid) -> Option<&Arc<Stream>> {
        self.objects.streams.get(&oid)
    }

    /// Every stream, oldest first.
    pub fn streams(&self) -> impl Iterator<Item = &Arc<Stream>> {
        self.objects.streams.values()
    }

    /// The streams that fill this table.
    pub fn streams_into(&self, table: Oid) -> impl Iterator<Item = &Arc<Stream>> {
        self.streams().filter(move |stream| stream.table == table)
    }

    /// A stream's position, behind a pointer that changes only when it does.
    pub fn position(&self, stream: Oid) -> &Arc<Position> {
        static START: LazyLock<Arc<Position>> = LazyLock::new(Arc::default);
        self.positions.get(&stream).unwrap_or(&START)
    }
}
