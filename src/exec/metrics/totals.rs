//! The counters, and the gauges that are read at each scrape.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::history::{History, ROUTES};
use crate::catalog::JobState;
use crate::exec::Database;

type Label = [(&'static str, &'static str); 1];

/// The upper bounds of the buckets of a query's time, in seconds.
const BUCKETS: [f64; 13] = [
    0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0,
];

pub struct Metrics {
    pub(super) durations: Family<Label, Histogram>,
    pub(super) failures: Family<Label, Counter>,
    pub(super) ended_jobs: Family<Label, Counter>,
    pub refused_logins: Counter,
    pub history: History,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations: Family<Label, Histogram> =
            Family::new_with_constructor(|| Histogram::new(BUCKETS));
        let ended_jobs = Family::<Label, Counter>::default();
        // A series that starts at zero lets an alert see its first event.
        for route in ROUTES {
            drop(durations.get_or_create(&[("route", route)]));
        }
        for state in [JobState::Succeeded, JobState::Failed, JobState::Canceled] {
            drop(ended_jobs.get_or_create(&[("state", state.name())]));
        }
        Self {
            durations,
            failures: Family::default(),
            ended_jobs,
            refused_logins: Counter::default(),
            history: History::default(),
        }
    }
}

impl Database {
    /// Every metric as it stands now.
    pub fn metrics(&self) -> Registry {
        let (own, mut all) = (&self.metrics, Registry::with_prefix("orthant"));
        let help = "Time of the queries on tables, by route";
        all.register("query_duration_seconds", help, own.durations.clone());
        let help = "Statements that failed, by the class of their SQLSTATE";
        all.register("statement_errors", help, own.failures.clone());
        all.register("jobs_ended", "Jobs that have ended", own.ended_jobs.clone());
        let help = "Logins with a wrong user or password";
        all.register("logins_refused", help, own.refused_logins.clone());

        let (snapshot, (cached, working)) = (self.snapshot(), self.memory());
        let streams = || snapshot.streams().filter(|stream| !stream.paused);
        let failing = streams().filter(|stream| {
            let status = self.streams.status(stream);
            status.outage.is_some() || status.failure.is_some()
        });
        #[rustfmt::skip]
        let gauges = [
            ("sessions", "Open sessions, and HTTP requests under way", self.sessions.count()),
            ("primary", "1 if it takes writes, and 0 for a replica", self.catalog.is_primary().into()),
            ("cubes", "Cubes", snapshot.cubes().count()),
            ("jobs_unfinished", "Jobs that are waiting or running", self.jobs.unfinished().len()),
            ("streams", "Streams that are not paused", streams().count()),
            ("streams_failing", "Streams that are failing", failing.count()),
            ("cache_bytes", "Bytes in the cache", cached as usize),
            ("cache_limit_bytes", "The most that the cache may hold", self.config.cache_size),
            ("working_memory_bytes", "Bytes that statements and builds hold", working as usize),
            ("memory_limit_bytes", "The memory limit", self.config.memory_limit),
        ];
        for (name, help, value) in gauges {
            all.register(name, help, ConstGauge::new(value as i64));
        }
        let help = "How far it may be behind shared storage";
        all.register(
            "lag_seconds",
            help,
            ConstGauge::new(self.lag().as_secs_f64()),
        );
        all
    }

    /// Notes the use of memory in the history.
    pub(in crate::exec) fn sample_memory(&self) {
        let memory = self.memory();
        (self.metrics.history).add(|now| (now.cache_bytes, now.working_bytes) = memory);
    }

    /// The bytes in the cache, and those that running work holds.
    fn memory(&self) -> (u64, u64) {
        let working = self.tasks.memory_pool().reserved();
        (self.cubes.cache.bytes(), working as u64)
    }
}
