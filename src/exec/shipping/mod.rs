//! `EXPORT CUBE` and `IMPORT CUBE`, and what cannot be done to that which was imported.

mod export;
mod import;
mod refuse;
mod statement;
mod tables;

pub(super) use refuse::{CHANGE_AT_ORIGIN, altered, check_alterable, check_not_imported};
pub(super) use statement::{columns, run};
