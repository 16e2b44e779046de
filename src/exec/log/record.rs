//! Times a query as its rows are taken, and logs it when they end or are given up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};

use super::{Provenance, Reads, Text};
use crate::catalog::Role;
use crate::exec::{Context, Database, Rows};

/// A query that was canceled for its slowness counts too, so this is logged when it is dropped.
struct Running {
    database: Arc<Database>,
    role: Arc<Role>,
    text: Arc<Text>,
    reads: Arc<Reads>,
    /// Only the time in which someone waits for rows counts, not that of a slow client.
    time: Duration,
    waiting_since: Option<Instant>,
    rows: u64,
}

impl Drop for Running {
    fn drop(&mut self) {
        let time = self.time
            + self
                .waiting_since
                .map_or(Duration::ZERO, |since| since.elapsed());
        let (text, reads, user) = (&self.text, &self.reads, &self.role.name);
        record(&self.database, text, reads, user, time, self.rows);
    }
}

fn record(
    database: &Database,
    text: &Arc<Text>,
    reads: &Arc<Reads>,
    user: &str,
    time: Duration,
    rows: u64,
) {
    database.log.record(text, reads, user, time, rows);
    database.metrics.query_ended(text, reads, user, time, rows);
}

/// `rows`, of a query that `began` then. `at_hand` is their count if they are all there already.
pub fn logged(
    context: &Context,
    text: &Arc<Text>,
    reads: Arc<Reads>,
    began: Instant,
    mut rows: Rows,
    at_hand: Option<usize>,
) -> Rows {
    let (database, time) = (&context.database, began.elapsed());
    rows.provenance = Some(Provenance::new(context, &reads));
    if let Some(count) = at_hand {
        record(
            database,
            text,
            &reads,
            &context.actor.role.name,
            time,
            count as u64,
        );
        return rows;
    }
    let mut running = Some(Running {
        database: database.clone(),
        role: context.actor.role.clone(),
        text: text.clone(),
        reads,
        time,
        waiting_since: None,
        rows: 0,
    });
    let mut batches = rows.batches;
    let timed = stream::poll_fn(move |task| {
        let Some(query) = &mut running else {
            return None.into();
        };
        let since = *query.waiting_since.get_or_insert_with(Instant::now);
        let next = std::task::ready!(batches.poll_next_unpin(task));
        (query.time, query.waiting_since) = (query.time + since.elapsed(), None);
        match &next {
            Some(Ok(batch)) => query.rows += batch.num_rows() as u64,
            _ => running = None,
        }
        next.into()
    });
    rows.batches = timed.boxed();
    rows
}
