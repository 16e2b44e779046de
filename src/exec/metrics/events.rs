//! Counts each event, and logs those that an operator would look for.

use std::time::Duration;

use super::Metrics;
use super::history::ROUTES;
use crate::catalog::{Job, JobState};
use crate::exec::log::{Reads, Text};
use crate::limits::{SLOW_QUERY_TEXT_BYTES, SLOW_QUERY_TIME};
use crate::types::Error;

impl Metrics {
    pub fn query_ended(&self, text: &Text, reads: &Reads, user: &str, time: Duration, rows: u64) {
        let Some(at) = ROUTES.iter().position(|route| *route == reads.route) else {
            return;
        };
        let label = [("route", ROUTES[at])];
        (self.durations.get_or_create(&label)).observe(time.as_secs_f64());
        self.history.add(|now| {
            let (count, total) = &mut now.routes[at];
            (*count, *total) = (*count + 1, *total + time);
        });
        if time >= SLOW_QUERY_TIME {
            let shape = &text.shape[..text.shape.floor_char_boundary(SLOW_QUERY_TEXT_BYTES)];
            let duration_ms = time.as_millis() as u64;
            tracing::info!(
                user,
                route = ROUTES[at],
                duration_ms,
                rows,
                shape,
                "slow query"
            );
        }
    }

    /// An error's message may quote a value or a password, so only the server's own faults give it.
    pub fn statement_failed(&self, user: &str, error: &Error) {
        let code = error.state.code();
        self.failures.get_or_create(&[("class", &code[..2])]).inc();
        match &code[..2] {
            "53" => tracing::info!(user, code, error = error.message, "statement failed"),
            "XX" => tracing::error!(user, code, error = error.message, "statement failed"),
            _ => tracing::info!(user, code, "statement failed"),
        }
    }

    /// A failure that a client `is_told` of needs no warning.
    pub fn job_ended(&self, job: &Job, is_told: bool) {
        let (id, kind, state) = (job.id, job.task.kind(), job.state.name());
        self.ended_jobs.get_or_create(&[("state", state)]).inc();
        let (name, outcome) = (job.name.as_str(), job.message.as_str());
        match job.state {
            JobState::Failed if !is_told => tracing::warn!(id, kind, name, outcome, "job failed"),
            _ => tracing::info!(id, kind, name, outcome, "job {state}"),
        }
    }
}
