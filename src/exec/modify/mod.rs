//! Changing and removing the rows of managed tables, and keeping their keys unique.
//!
//! A statement locks its table, and runs a query for the numbers of the rows to change. Each file
//! that has such a row is then replaced by an edited copy.

mod clauses;
mod conflict;
mod editor;
mod inserter;
mod key_index;
mod numbered;
mod returned;
mod rewrite;
mod rivals;
mod row_check;
mod row_number;
mod statement;
mod touch;
mod truncate;
mod unique;
mod update;

pub(super) use inserter::Inserter;
pub(super) use key_index::Digest;
pub(super) use numbered::is_edited_rows;
pub(super) use rewrite::fill_last_column;
pub(super) use rivals::repeated_keys;
pub(super) use statement::Modification;
pub(super) use truncate::{empty_table, truncate};
pub(super) use unique::{check_new_files, check_new_key};
