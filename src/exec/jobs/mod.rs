//! Work on cubes and tables that runs outside any transaction: builds, merges, expiry, compaction.
//!
//! Jobs come from statements and from `schedule`, and wait in one `queue`. One `worker` runs them
//! in turn, each on the latest commit, and commits a job's changes together with its record. So no
//! two of them race for a segment, a dictionary or a table's files.

mod build;
mod compact;
mod control;
mod expire;
mod live;
mod queue;
mod schedule;
mod statements;
mod table_statements;
mod tasks;
mod worker;

pub(super) use build::build;
pub(super) use control::in_transaction;
pub(super) use queue::Jobs;
pub(super) use statements::{columns, run};
pub(super) use table_statements::{expire_rows, set_table_options};
pub(super) use worker::start;
