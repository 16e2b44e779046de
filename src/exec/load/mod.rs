//! Adding rows to managed tables: `INSERT` and `COPY FROM STDIN`.

mod copy;
mod copy_binary;
mod copy_options;
mod copy_text;
mod insert;
mod plain_values;
mod target;
mod writer;

pub use copy::CopyIn;
pub(super) use copy::copy;
pub(super) use insert::{insert, insert_parameters};
pub(super) use target::Target;
pub(super) use writer::{TableWriter, write_rows};
