//! `CREATE CUBE`, `ALTER CUBE`, `DROP CUBE` and `SHOW CREATE CUBE`.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::{find, find_own};
use crate::catalog::{Change, Cube, Relation, Snapshot, Table};
use crate::cube::{self, Model};
use crate::exec::access::Need;
use crate::exec::outcome::text_columns;
use crate::exec::{Context, Outcome, Rows, Session, shipping};
use crate::sql::statement::{Alteration, CreateCube, CubeTable, quote};
use crate::types::{Privilege, Result, ResultColumn, SqlState};

pub(super) fn define(context: &Context, definition: &CreateCube) -> Result<Cube> {
    let Context { database, zone, .. } = context;
    let tables = definition.tables().map(|named| find_table(context, named));
    let (tables, oid) = (
        tables.collect::<Result<Vec<_>>>()?,
        database.catalog.next_oid(),
    );
    context.check_cube(&tables.iter().map(|table| table.oid).collect::<Vec<_>>())?;
    block_in_place(|| cube::define(definition.clone(), oid, tables, &database.state, *zone))
}

fn find_table(context: &Context, CubeTable { table: name, .. }: &CubeTable) -> Result<Arc<Table>> {
    match context.require(name, Privilege::Select)? {
        Relation::View(_) => Err(SqlState::WRONG_OBJECT_TYPE
            .error(format!("\"{name}\" is a view"))
            .hint("Define the cube on the tables behind it; queries on the view will use it.")),
        Relation::Table(table) if Some(table.schema) == context.temporary_schema => {
            Err(SqlState::WRONG_OBJECT_TYPE
                .error(format!("a cube cannot use temporary table \"{name}\"")))
        }
        Relation::Table(table) => Ok(table.clone()),
    }
}

/// A cube's statement, with the names that its tables have now.
fn current_definition(context: &Context, cube: &Cube) -> Result<CreateCube> {
    let mut definition = Model::definition(cube)?;
    let lookups = definition.joins.iter_mut().map(|join| &mut join.lookup);
    let named = std::iter::once(&mut definition.fact).chain(lookups);
    for (named, table) in named.zip(context.snapshot.tables_of(cube)) {
        if named.table.name != table.name {
            named.alias = Some(named.label().to_owned());
        }
        named.table = context.full_name(&table);
        named.table.schema.take_if(|schema| schema == "public");
    }
    Ok(definition)
}

pub fn create(session: &mut Session, statement: &CreateCube) -> Result<Outcome> {
    session.check_writable("CREATE CUBE")?;
    let context = session.context();
    if statement.if_not_exists && context.snapshot.cube(&statement.name).is_some() {
        session.skip(format!("cube \"{}\" already exists", statement.name));
    } else {
        session.add_change(Change::CreateCube(define(&context, statement)?))?;
    }
    Ok(Outcome::done("CREATE CUBE"))
}

/// Changes the definition. The segments stay as they are, and serve what they have.
pub fn alter(
    session: &mut Session,
    name: &str,
    change: &Alteration,
    force: bool,
) -> Result<Outcome> {
    session.check_writable("ALTER CUBE")?;
    let context = session.context();
    let (database, snapshot) = (&context.database, &context.snapshot);
    let old = find_own(&context, name)?;
    if old.shipment.is_some() {
        session.add_change(Change::CreateCube(shipping::altered(old, change)?))?;
        return Ok(Outcome::done("ALTER CUBE"));
    }
    let mut altered = block_in_place(|| {
        let model = database.cubes.model(snapshot, old)?;
        cube::alter(&model, &snapshot.built(old.oid), change, &database.state)
    })?;
    if !force && (altered.is_lossy || !altered.keeps_segments) {
        check_unsealed(snapshot, old, "Add FORCE to give up what they hold of it.")?;
    }
    if !altered.keeps_segments {
        session.add_change(Change::Drop(old.oid))?;
        altered.record.oid = database.catalog.next_oid();
        let notice = format!(
            "queries read the raw tables until BUILD CUBE {} has run",
            quote(name)
        );
        session.notifier().notice(notice);
    }
    session.add_change(Change::CreateCube(altered.record))?;
    Ok(Outcome::done("ALTER CUBE"))
}

pub fn drop(session: &mut Session, name: &str, if_exists: bool, force: bool) -> Result<Outcome> {
    session.check_writable("DROP CUBE")?;
    let snapshot = session.context().snapshot;
    match find(&snapshot, name) {
        Ok(cube) => {
            session.context().check(Need::Ownership, cube.tables[0])?;
            if !force {
                check_unsealed(&snapshot, cube, "Add FORCE to drop it all the same.")?;
            }
            session.add_change(Change::Drop(cube.oid))?;
        }
        Err(missing) => session.skip_if(if_exists, missing)?,
    }
    Ok(Outcome::done("DROP CUBE"))
}

/// Refuses a statement on a table that would cost `cube` its sealed segments.
pub fn check_rebuildable(snapshot: &Snapshot, cube: &Cube) -> Result<()> {
    let hint = format!(
        "To give them up, first run DROP CUBE {} FORCE.",
        quote(&cube.name)
    );
    check_unsealed(snapshot, cube, &hint)
}

/// Refuses to take anything from a cube that is the only copy of some rows.
fn check_unsealed(snapshot: &Snapshot, cube: &Cube, hint: &str) -> Result<()> {
    if snapshot.built(cube.oid).has_sealed() {
        return Err(SqlState::DEPENDENT_OBJECTS
            .error(format!("cube \"{}\" has sealed segments", cube.name))
            .detail(
                "Their raw rows have expired or were not shipped, so they cannot be built again.",
            )
            .hint(hint));
    }
    Ok(())
}

pub fn show_columns() -> Arc<[ResultColumn]> {
    text_columns(&["statement"])
}

pub fn show(session: &mut Session, name: &str) -> Result<Outcome> {
    let context = session.context();
    let statement = current_definition(&context, find(&context.snapshot, name)?)?.to_string();
    Rows::of_text("SHOW", show_columns(), [[statement]]).map(Outcome::Rows)
}
