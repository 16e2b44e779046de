//! Reads PostgreSQL's text and binary forms. A spelling that is not supported is an error.

mod column;
mod datetime;
mod interval;
mod number;
mod scanner;
mod string;
mod value;

pub use column::ColumnParser;
pub use string::utf8;
pub use value::parse_value;
