//! The messages that a stream has read since its last commit.

use std::sync::Arc;
use std::time::Instant;

use datafusion::execution::memory_pool::MemoryReservation;

use super::kafka::Client;
use crate::catalog::{Offsets, Position, Stream};
use crate::exec::Database;
use crate::limits::{
    MAX_STREAM_MESSAGE_BYTES, STREAM_BATCH_BYTES, STREAM_COMMIT_INTERVAL, STREAM_COPIES,
    STREAM_MEMORY_SHARE, STREAM_MESSAGE_OVERHEAD_BYTES, STREAM_STEP_BYTES,
};
use crate::sql::statement::quote;
use crate::storage::text::{Faults, Messages, bad_format};
use crate::types::{Error, Result, SqlState};

pub struct Batch {
    /// What the catalog has.
    pub from: Arc<Position>,
    /// The same with the offsets after these messages.
    pub to: Position,
    pub messages: Messages,
    /// Each message's partition and offset.
    pub origins: Vec<(i32, i64)>,
    /// Those that are known before the messages are parsed.
    pub faults: Faults,
    /// The most bytes that the messages may count for.
    most: usize,
    memory: MemoryReservation,
}

/// The bytes of a batch, and those that a client may fetch ahead.
pub fn sizes(database: &Database) -> (usize, usize) {
    let batch = STREAM_BATCH_BYTES.min(database.config.memory_limit / STREAM_MEMORY_SHARE);
    (batch, batch / 2)
}

impl Batch {
    pub fn new(database: &Database, from: Arc<Position>) -> Result<Self> {
        Ok(Self {
            to: Position::clone(&from),
            from,
            messages: Messages::default(),
            origins: Vec::new(),
            faults: Faults::new(),
            most: sizes(database).0,
            memory: database.reserve("a stream", STREAM_STEP_BYTES * STREAM_COPIES)?,
        })
    }

    /// Starts afresh, once this batch has been committed as `position`.
    pub fn clear(&mut self, position: Position) {
        (self.from, self.to) = (Arc::new(position.clone()), position);
        (self.messages, self.origins, self.faults) = Default::default();
        self.memory.resize(STREAM_STEP_BYTES * STREAM_COPIES);
    }

    pub fn has_news(&self) -> bool {
        self.messages.count() > 0 || self.to != *self.from
    }

    /// Whether nothing can be read before the brokers have said which offsets they have.
    pub fn needs_bounds(&self, stream: &Stream) -> bool {
        self.to.offsets.is_empty() || self.to.skips != stream.skips || !self.to.cuts.is_empty()
    }

    /// Refuses to go on from an offset that the brokers do not have, unless told to skip.
    ///
    /// Some brokers name too early an end. So that counts only once a fetch `was_refused`.
    pub fn fit(
        &mut self,
        stream: &Stream,
        [starts, ends]: &[Offsets; 2],
        was_refused: bool,
    ) -> Result<()> {
        let may_skip = self.to.skips != stream.skips;
        if self.to.offsets.is_empty() {
            self.to.offsets.clone_from(starts);
        }
        self.adopt(starts);
        let brokers = stream.options.get("brokers").unwrap_or_default();
        let (mut cuts, mut refusal) = (self.to.cuts.remove(brokers).unwrap_or_default(), None);
        self.to.cuts.clear();
        for (partition, next) in self.to.offsets.clone() {
            let Some((&start, &end)) = starts.get(&partition).zip(ends.get(&partition)) else {
                return Err(SqlState::SNAPSHOT_TOO_OLD
                    .error(format!("the topic no longer has partition {partition}"))
                    .hint("If the topic was made anew, drop the stream and create it again."));
            };
            let end = if was_refused || may_skip { end } else { next };
            let end = cuts.get(&partition).map_or(end, |&cut| cut.min(end));
            let nearest = next.min(end).max(start);
            if nearest == next {
                continue;
            }
            let missing = missing(stream, partition, next, nearest);
            if !may_skip {
                cuts.extend((nearest < next).then_some((partition, nearest)));
                refusal.get_or_insert(missing);
                continue;
            }
            self.push(partition, next, &[], Some(missing));
            self.to.offsets.insert(partition, nearest);
        }
        self.to.skips = stream.skips;
        if refusal.is_some() && !cuts.is_empty() {
            self.to.cuts.insert(brokers.to_owned(), cuts);
        }
        refusal.map_or(Ok(()), Err)
    }

    /// Takes in those of the `partitions` that are new, and returns where they start. That is 0, so
    /// that what was deleted before the stream learned of one does not go unseen.
    pub fn adopt(&mut self, partitions: &Offsets) -> Offsets {
        let new = partitions
            .keys()
            .filter(|id| !self.to.offsets.contains_key(id));
        let new: Offsets = new.map(|&id| (id, 0)).collect();
        self.to.offsets.extend(&new);
        new
    }

    /// Reads until a commit is due, or memory is short. After an error the batch is still sound.
    /// A row of the table takes `row_bytes`, whatever its message has.
    pub fn gather(&mut self, client: &Client, row_bytes: usize) -> Result<()> {
        let (due, mut bytes) = (Instant::now() + STREAM_COMMIT_INTERVAL, 0);
        while let Some(patience) = due.checked_duration_since(Instant::now()) {
            client.poll(patience, |partition, offset, value| {
                bytes +=
                    self.add(partition, offset, value) + row_bytes + STREAM_MESSAGE_OVERHEAD_BYTES;
            })?;
            let charge = bytes.next_multiple_of(STREAM_STEP_BYTES) * STREAM_COPIES;
            if charge > self.memory.size() && self.memory.try_resize(charge).is_err() {
                // The last message is here already.
                self.memory.resize(charge);
                break;
            }
            if bytes >= self.most {
                break;
            }
        }
        for (partition, position) in client.positions()? {
            let next = self.to.offsets.entry(partition).or_default();
            *next = position.max(*next);
        }
        Ok(())
    }

    /// Returns how many of its bytes are kept.
    fn add(&mut self, partition: i32, offset: i64, value: Option<&[u8]>) -> usize {
        let next = self.to.offsets.entry(partition).or_default();
        if offset < *next {
            return 0;
        }
        *next = offset + 1;
        let (kept, fault) = match value {
            None => (&[][..], Some(bad_format("the message has no value"))),
            Some(value) if value.len() > MAX_STREAM_MESSAGE_BYTES => {
                let fault = SqlState::LIMIT_EXCEEDED
                    .error(format!(
                        "the message is longer than {MAX_STREAM_MESSAGE_BYTES} bytes"
                    ))
                    .detail("Only its start is kept.");
                (&value[..MAX_STREAM_MESSAGE_BYTES], Some(fault))
            }
            Some(value) => (value, None),
        };
        self.push(partition, offset, kept, fault);
        kept.len()
    }

    fn push(&mut self, partition: i32, offset: i64, value: &[u8], fault: Option<Error>) {
        if let Some(fault) = fault {
            self.faults.insert(self.messages.count(), fault);
        }
        self.messages.push(value);
        self.origins.push((partition, offset));
    }
}

fn missing(stream: &Stream, partition: i32, next: i64, nearest: i64) -> Error {
    let skip = format!("ALTER STREAM {} SKIP MISSING", quote(&stream.name));
    let (message, hint) = match next < nearest {
        true => (
            format!(
                "offsets {next} to {} of partition {partition} were deleted before they were read",
                nearest - 1
            ),
            format!("To go on without them, run {skip}."),
        ),
        false => (
            format!(
                "partition {partition} ends at offset {nearest}, but the stream has read up to {next}"
            ),
            format!(
                "If the topic was made anew, drop the stream and create it again. To go on from its end, run {skip}."
            ),
        ),
    };
    SqlState::SNAPSHOT_TOO_OLD.error(message).hint(hint)
}
