//! The view of the server's last day. It holds only totals, so every role sees all of it.

use super::cell::{instant, milliseconds};
use super::view::{Definition, Row, Rows::Live};
use crate::exec::metrics::Period;

pub const VIEWS: &[Definition] = &[Definition(
    13_140,
    "history",
    "started_at timestamptz, cube_queries int8, hybrid_queries int8, raw_queries int8,
    cube_ms float8, hybrid_ms float8, raw_ms float8, cache_bytes int8, working_bytes int8",
    Live(|context| {
        Ok(context
            .database
            .metrics
            .history
            .periods()
            .iter()
            .map(period)
            .collect())
    }),
)];

fn period(period: &Period) -> Row {
    let [cube, hybrid, raw] =
        (period.routes).map(|(count, time)| (count, milliseconds(time.as_micros() as u64)));
    row![
        started_at = instant(period.start),
        cube_queries = cube.0,
        hybrid_queries = hybrid.0,
        raw_queries = raw.0,
        cube_ms = cube.1,
        hybrid_ms = hybrid.1,
        raw_ms = raw.1,
        cache_bytes = period.cache_bytes,
        working_bytes = period.working_bytes,
    ]
}
