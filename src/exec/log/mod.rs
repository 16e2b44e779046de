//! The query log: the latest executions one by one, and totals for each shape of query.

mod entry;
mod record;
mod replan;
mod store;

pub use entry::Provenance;
pub(super) use entry::{Example, Reads, Text};
pub(super) use record::logged;
pub(super) use replan::asked;
pub(super) use store::{QueryLog, Totals};
