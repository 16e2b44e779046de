//! PostgreSQL's types on Arrow, their text and binary forms, and the one error type.

pub mod calendar;
mod error;
mod input;
mod library_error;
mod output;
mod pg_type;

pub use chrono_tz::Tz;
pub use error::{Error, Result, SqlState};
pub use input::{ColumnParser, parse_value, utf8};
pub use output::{ColumnPrinter, to_text};
pub use pg_type::{Format, Formats, PgType, ResultColumn};
