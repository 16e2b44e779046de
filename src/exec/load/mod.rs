//! Moving rows in and out: `INSERT` and `COPY`.

mod copy;
mod copy_binary;
mod copy_lines;
mod copy_options;
mod copy_out;
mod copy_parquet;
mod copy_rows;
mod insert;
mod plain_values;
mod target;
mod writer;

pub use copy::CopyIn;
pub(super) use copy::copy_in;
pub(super) use copy_options::local_path;
pub use copy_out::CopyOut;
pub(super) use copy_out::copy_out;
pub use copy_rows::RowWriter;
pub(super) use insert::{describe_insert, insert};
pub(super) use target::Target;
pub(super) use writer::{TableWriter, write_batch, write_rows};
