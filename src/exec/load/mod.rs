//! Moving rows in and out: `INSERT` and `COPY`.

mod copy;
mod copy_binary;
mod copy_options;
mod copy_out;
mod copy_text;
mod insert;
mod plain_values;
mod target;
mod writer;

pub use copy::CopyIn;
pub(super) use copy::copy_in;
pub use copy_binary::HEADER as BINARY_COPY_HEADER;
pub use copy_options::Dialect;
pub use copy_out::CopyOut;
pub(super) use copy_out::copy_out;
pub(super) use insert::{insert, insert_parameters};
pub(super) use target::Target;
pub(super) use writer::{TableWriter, write_rows};
