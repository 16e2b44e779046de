//! A cube's definition, checked and planned: its joins, dimensions and states as expressions.

mod alter;
mod bind;
mod binder;
mod bound;
mod chosen;
mod define;
mod during;
mod groups;
mod joins;
mod layout;
mod measures;
mod options;

pub use alter::alter;
pub use bound::{Dimension, Join, MATCHED, Model};
pub use define::define;
pub use layout::{Layout, StoredCuboid};
pub use options::Options;

use crate::types::{Error, SqlState};

fn invalid(message: impl Into<String>) -> Error {
    SqlState::INVALID_DEFINITION.error(message)
}
