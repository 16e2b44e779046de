//! PostgreSQL's types on Arrow, their text and binary forms, and the one error type.

mod error;
mod pg_type;

pub use error::{Error, Result, SqlState};
pub use pg_type::PgType;
