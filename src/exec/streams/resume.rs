//! Makes sure that a gap at the point where a partition is taken up again is a real one.
//!
//! Offsets have gaps where a topic is compacted or has transactions. But some brokers, asked for an
//! offset inside a batch, answer with the batch after it. So if the first message is a later one
//! than was asked for, the client asks from further back, until it gets one that is not.

use foldhash::HashMap;

use crate::limits::STREAM_REWIND_OFFSETS;

/// The partitions that have yet to give their first message.
#[derive(Default)]
pub struct Resumption(HashMap<i32, Wait>);

struct Wait {
    /// The first offset that the partition has.
    start: i64,
    wanted: i64,
    asked: i64,
}

impl Resumption {
    pub fn expect(&mut self, partition: i32, start: i64, wanted: i64) {
        let asked = wanted;
        self.0.insert(
            partition,
            Wait {
                start,
                wanted,
                asked,
            },
        );
    }

    /// Where to ask from instead, unless a message at `offset` shows that none was left out.
    pub fn rewind(&mut self, partition: i32, offset: i64) -> Option<i64> {
        let wait = self.0.get_mut(&partition)?;
        if offset <= wait.wanted || wait.asked <= wait.start {
            self.0.remove(&partition);
            return None;
        }
        let step = STREAM_REWIND_OFFSETS.max(wait.wanted - wait.asked);
        wait.asked = wait.start.max(wait.asked - step);
        Some(wait.asked)
    }
}
