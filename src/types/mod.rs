//! PostgreSQL's types on Arrow, their text and binary forms, and the one error type.

pub mod calendar;
mod error;
mod input;
mod known;
mod library_error;
mod output;
mod pg_type;
mod privilege;
mod reg;

pub use chrono_tz::Tz;
pub use error::{Error, Result, SqlState, refuse_clauses, unsupported};
pub use input::{
    ColumnParser, array_elements, boolean, lists, oid, parse_column, parse_value, utf8,
};
pub use known::Element;
pub use output::{ColumnPrinter, array_text, to_text, write_cells};
pub use pg_type::{Format, Formats, PgType, ResultColumn};
pub use privilege::Privilege;
pub use reg::Reg;
