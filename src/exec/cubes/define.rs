//! `CREATE CUBE`, `ALTER CUBE`, `DROP CUBE` and `SHOW CREATE CUBE`.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::find;
use crate::catalog::{Change, Cube};
use crate::cube::{self, Model};
use crate::exec::outcome::text_columns;
use crate::exec::{Context, Outcome, Rows, Session};
use crate::sql::statement::{Addition, CreateCube, quote};
use crate::types::{Result, ResultColumn};

fn define(context: &Context, definition: CreateCube) -> Result<Cube> {
    let Context {
        database,
        snapshot,
        zone,
        ..
    } = context;
    block_in_place(|| {
        cube::define(
            definition,
            database.catalog.next_oid(),
            snapshot,
            &database.state,
            *zone,
        )
    })
}

pub fn create(session: &mut Session, statement: &CreateCube) -> Result<Outcome> {
    session.check_writable("CREATE CUBE")?;
    let context = session.context();
    if statement.if_not_exists && context.snapshot.cube(&statement.name).is_some() {
        session.notifier().notice(format!(
            "cube \"{}\" already exists, skipping",
            statement.name
        ));
    } else {
        session.add_change(
            Change::CreateCube(define(&context, statement.clone())?),
            None,
        )?;
    }
    Ok(Outcome::done("CREATE CUBE"))
}

/// Replaces the cube by one with the addition, which has no segments yet.
pub fn alter(session: &mut Session, name: &str, addition: &Addition) -> Result<Outcome> {
    session.check_writable("ALTER CUBE")?;
    let context = session.context();
    let old = find(&context.snapshot, name)?;
    let mut definition = Model::definition(old)?;
    match addition.clone() {
        Addition::Dimension(dimension) => {
            if !Model::bind(old.clone(), &context.snapshot, &context.database.state)?
                .options
                .base_cuboid
            {
                definition
                    .groups
                    .iter_mut()
                    .for_each(|group| group.includes.push(dimension.expr.clone()));
            }
            definition.dimensions.push(dimension);
        }
        Addition::Measure(measure) => definition.measures.push(measure),
        Addition::Group(group) => definition.groups.push(group),
    }
    let new = define(&context, definition)?;
    session.add_change(Change::Drop(old.oid), None)?;
    session.add_change(Change::CreateCube(new), None)?;
    if !context.snapshot.built(old.oid).segments.is_empty() {
        session.notifier().notice(format!(
            "queries read the raw tables until BUILD CUBE {} has run",
            quote(name)
        ));
    }
    Ok(Outcome::done("ALTER CUBE"))
}

pub fn drop(session: &mut Session, name: &str, if_exists: bool) -> Result<Outcome> {
    session.check_writable("DROP CUBE")?;
    match find(&session.context().snapshot, name) {
        Ok(cube) => session.add_change(Change::Drop(cube.oid), None)?,
        Err(missing) if if_exists => session.notifier().notice(format!("{missing}, skipping")),
        Err(missing) => return Err(missing),
    }
    Ok(Outcome::done("DROP CUBE"))
}

pub fn show_columns() -> Arc<[ResultColumn]> {
    text_columns(&["statement"])
}

pub fn show(session: &mut Session, name: &str) -> Result<Outcome> {
    let snapshot = session.context().snapshot;
    Rows::of_text(
        "SHOW",
        show_columns(),
        [[&find(&snapshot, name)?.statement]],
    )
    .map(Outcome::Rows)
}
