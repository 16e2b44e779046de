//! What the server has been doing, as totals, as a history and as events in its log.
//!
//! The totals and the history name no user, table or cube, so anyone may see them.

mod events;
mod history;
mod totals;

pub(super) use history::Period;
pub(super) use totals::Metrics;
