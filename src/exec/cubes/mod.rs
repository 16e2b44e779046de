//! The statements on cubes.

mod define;
mod design;
mod follow;

pub(super) use define::{alter, check_rebuildable, create, drop, show, show_columns};
pub(super) use design::{advice_columns, estimate_columns, explain_create, recommend};
pub(super) use follow::follow_columns;

use std::sync::Arc;

use crate::catalog::{Cube, Snapshot};
use crate::exec::Context;
use crate::types::{Result, SqlState};

pub(super) fn find<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Arc<Cube>> {
    snapshot.cube(name).ok_or_else(|| {
        SqlState::UNDEFINED_OBJECT
            .error(format!("cube \"{name}\" does not exist"))
            .hint("The view orthant.cubes lists those that do.")
    })
}

/// The same, if the statement's role may alter and build it.
pub(super) fn find_own<'a>(context: &'a Context, name: &str) -> Result<&'a Arc<Cube>> {
    let cube = find(&context.snapshot, name)?;
    context.check_cube(&cube.tables).map(|()| cube)
}
