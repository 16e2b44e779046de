//! Planning and running queries.

mod execute;
mod explain;

pub(super) use execute::{plan, run};
pub(super) use explain::Explain;
