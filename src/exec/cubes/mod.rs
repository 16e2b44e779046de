//! The statements on cubes.

mod build;
mod define;
mod follow;

pub(super) use build::build;
pub(super) use define::{alter, create, drop, show, show_columns};
pub(super) use follow::follow_columns;

use std::sync::Arc;

use crate::catalog::{Cube, Snapshot};
use crate::types::{Result, SqlState};

fn find<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Arc<Cube>> {
    snapshot.cube(name).ok_or_else(|| {
        SqlState::UNDEFINED_OBJECT
            .error(format!("cube \"{name}\" does not exist"))
            .hint("The view orthant.cubes lists those that do.")
    })
}
