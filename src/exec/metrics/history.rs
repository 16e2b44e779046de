//! The queries and the memory of the last day, in short periods.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;

use crate::limits::{HISTORY_STEP, HISTORY_TIME};

/// The routes, in the order of [`Period::routes`].
pub const ROUTES: [&str; 3] = ["cube", "hybrid", "raw"];

#[derive(Clone, Copy, Default)]
pub struct Period {
    /// In microseconds since 1970.
    pub start: i64,
    /// The number and the time of the queries that ended in it, by their route.
    pub routes: [(u64, Duration); 3],
    pub cache_bytes: u64,
    pub working_bytes: u64,
}

/// Oldest first.
#[derive(Default)]
pub struct History(Mutex<VecDeque<Period>>);

impl History {
    /// Changes the present period.
    pub fn add(&self, change: impl FnOnce(&mut Period)) {
        let now = chrono::Utc::now().timestamp_micros();
        let start = now - now % HISTORY_STEP.as_micros() as i64;
        let mut periods = self.0.lock();
        let last = periods.back().copied().unwrap_or_default();
        if last.start < start {
            if periods.len() as u64 >= HISTORY_TIME.as_secs() / HISTORY_STEP.as_secs() {
                periods.pop_front();
            }
            periods.push_back(Period {
                start,
                routes: Default::default(),
                ..last
            });
        }
        if let Some(period) = periods.back_mut() {
            change(period);
        }
    }

    pub fn periods(&self) -> VecDeque<Period> {
        self.0.lock().clone()
    }
}
