//! Streams, which fill tables from Kafka topics.
//!
//! The `supervisor` keeps one `runner` thread for each stream in the catalog. A runner gathers a
//! `batch` of messages, and `land` commits its rows, its rejects and the offsets after it as one
//! transaction. The catalog is the only place where offsets are kept, and a runner starts from them
//! after any failure. So each message lands once.
//!
//! That transaction fails if the stream's record or its position has changed meanwhile. So nothing
//! lands after a `PAUSE` or `DROP` has committed, and no statement waits for a thread to end.

mod batch;
#[cfg_attr(not(feature = "kafka"), path = "no_kafka.rs")]
mod kafka;
mod land;
#[cfg(feature = "kafka")]
mod listener;
mod options;
mod rejects;
#[cfg(feature = "kafka")]
mod resume;
mod runner;
mod statements;
mod supervisor;

pub(super) use statements::run;
pub(super) use supervisor::{Status, Streams, start};
