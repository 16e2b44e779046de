//! A cube's definition, checked and planned: its joins, dimensions and states as expressions.

mod bind;
mod bound;
mod groups;
mod joins;
mod measures;
mod options;

pub use bind::define;
pub use bound::{Dimension, Join, MATCHED, Model};
pub use options::Options;

use crate::types::{Error, SqlState};

fn invalid(message: impl Into<String>) -> Error {
    SqlState::INVALID_DEFINITION.error(message)
}
