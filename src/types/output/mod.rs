//! Writes Arrow values in PostgreSQL's text and binary forms.

mod array;
mod column;
mod datetime;
mod number;

pub use array::array_text;
pub use column::{ColumnPrinter, to_text, write_cells};
