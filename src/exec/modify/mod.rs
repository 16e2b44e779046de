//! Changing and removing the rows of managed tables.

mod rewrite;
mod truncate;

pub(super) use rewrite::fill_last_column;
pub(super) use truncate::{empty_table, truncate};
