//! Reads PostgreSQL's text and binary forms. A spelling that is not supported is an error.

mod array;
mod column;
mod datetime;
mod interval;
mod number;
mod plain;
mod scanner;
mod string;
mod value;

pub use array::{array_elements, lists, parse_column};
pub use column::ColumnParser;
pub use number::oid;
pub use string::{boolean, utf8};
pub use value::parse_value;
