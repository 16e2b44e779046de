//! The view of the servers that share storage.

use std::time::Duration;

use super::view::{Definition, Row, Rows::Live};
use crate::exec::{Context, ServerRole};
use crate::storage::Peer;
use crate::types::Result;

pub const VIEWS: &[Definition] = &[Definition(
    13_150,
    "servers",
    "is_self bool, role text, host text, pid int8, last_commit int8, pinned_commit int8,
    lag_seconds float8, silent_seconds float8",
    Live(servers),
)];

/// Only a superuser sees the others, and where each runs.
fn servers(context: &Context) -> Result<Vec<Row>> {
    let (database, sees_all) = (&context.database, context.actor.is_superuser());
    let seconds = |time: Duration| format!("{:.3}", time.as_secs_f64());
    let row = |is_self: bool, role: ServerRole, peer: &Peer, silence| {
        row![
            is_self = is_self,
            role = role.name(),
            host = sees_all.then_some(&peer.host),
            pid = sees_all.then_some(peer.process),
            last_commit = peer.commit,
            pinned_commit = peer.pinned,
            lag_seconds = seconds(peer.lag),
            silent_seconds = seconds(silence),
        ]
    };
    let own = Peer::of(Some(&database.catalog), database.lag());
    let mut rows = vec![row(true, database.role(), &own, Duration::ZERO)];
    let others = database
        .member()
        .filter(|_| sees_all)
        .map(|own| own.others());
    for (id, (peer, since)) in others.into_iter().flatten() {
        let role = match database.catalog.primary() == Some(id) {
            true => ServerRole::Primary,
            false => ServerRole::Replica,
        };
        rows.push(row(false, role, &peer, since.elapsed()));
    }
    Ok(rows)
}
