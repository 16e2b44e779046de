//! A session's settings. Each accepts only the values that Orthant honours.

mod known;
mod scopes;
mod statements;
mod values;

pub(super) use scopes::{Scopes, Settings};
pub(super) use statements::{assign, joined_values, reset, set, set_modes, show, show_columns};
pub use values::Routing;
pub(super) use values::{Assignments, Values};
