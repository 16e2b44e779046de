//! `IMPORT CUBE`: changes of the session's transaction, which replace an earlier import at its commit.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::statement::{Report, read_manifest};
use super::tables::place_tables;
use crate::catalog::{Change, Cube, Location, Origin};
use crate::cube::Model;
use crate::cube::aside;
use crate::cube::ship::receive;
use crate::exec::access::Need;
use crate::exec::{Context, Session};
use crate::storage::Bundle;
use crate::types::{Result, SqlState};

/// `name` and `schema` stand in for those of the bundle's cube and tables.
pub async fn import(
    session: &mut Session,
    location: Location,
    name: Option<String>,
    schema: Option<String>,
) -> Result<Report> {
    session.check_writable("IMPORT CUBE")?;
    let before = session.context();
    let database = before.database.clone();
    let opening = aside(move |_| {
        let bundle = Bundle::open(&database.store, &location, false)?;
        let (manifest, memory) = read_manifest(&database, &bundle)?;
        Ok((manifest.definition(&bundle)?, bundle, manifest, memory))
    });
    let (mut definition, bundle, manifest, _memory) = opening.await?;

    let old = earlier_import(&before, &manifest.origin, name.as_deref()).cloned();
    let renamed = old.as_ref().filter(|old| {
        (old.shipment.as_ref()).is_some_and(|shipment| shipment.origin.name != old.name)
    });
    let name = name.or(renamed.map(|old| old.name.clone()));
    definition.name = name.unwrap_or(definition.name);
    if let Some(old) = &old {
        before.check(Need::Ownership, old.tables[0])?;
        session.add_change(Change::Drop(old.oid))?;
    }
    check_name(&session.context(), &definition.name)?;
    let old_tables = old.as_ref().map_or(&[][..], |old| &old.tables);
    let tables = place_tables(session, &manifest.tables, old_tables, schema.as_deref())?;

    let Context {
        database, snapshot, ..
    } = session.context();
    let mut record = manifest.record(&definition, database.catalog.next_oid(), tables)?;
    record.disabled = old.as_ref().is_some_and(|old| old.disabled);
    let model = block_in_place(|| {
        let model = Model::bind(Arc::new(record.clone()), &snapshot, &database.state)?;
        if model.states.len() != record.stored_states.len() {
            return Err(bundle.damaged("Its manifest has the wrong measures."));
        }
        // A column that a shared table has gained or lost may leave another cube's names unclear.
        let tables = record.tables.iter();
        for other in tables.flat_map(|&table| snapshot.cubes_reading(table)) {
            database.cubes.model(&snapshot, other).map_err(|error| {
                let detail = format!("Cube \"{}\" shares a table with the bundle.", other.name);
                error
                    .detail(detail)
                    .hint("Import it apart, WITH (schema = '...').")
            })?;
        }
        Ok(Arc::new(model))
    })?;

    let (segments, missing) = (manifest.segment_count(), manifest.missing());
    let receiving = aside(move |progress| {
        let old = old.as_deref().map(|old| (&*before.snapshot, old));
        receive(&database.cubes, &bundle, manifest, record, old, progress)
    });
    let (mut publication, moved) = receiving.await?;
    for change in publication.changes {
        session.add_staged(change, publication.staged.pop())?;
    }
    Ok(Report {
        model,
        segments,
        missing,
        moved,
    })
}

/// The cube that came from the same origin and has this `name`. With none, the role's latest will do.
fn earlier_import<'a>(
    context: &'a Context,
    origin: &Origin,
    name: Option<&str>,
) -> Option<&'a Arc<Cube>> {
    let same = context.snapshot.cubes().filter(|cube| {
        (cube.shipment.as_ref()).is_some_and(|shipment| shipment.origin.is_same(origin))
    });
    let is_named = |cube: &Cube| cube.name == name.unwrap_or(&origin.name);
    let owns = |cube: &Cube| context.check(Need::Ownership, cube.tables[0]).is_ok();
    same.filter(|cube| is_named(cube) || (name.is_none() && owns(cube)))
        .max_by_key(|cube| is_named(cube))
}

fn check_name(context: &Context, name: &str) -> Result<()> {
    if name.is_empty() || name.contains('\0') {
        return Err(SqlState::INVALID_PARAMETER_VALUE.error(format!("{name:?} cannot name a cube")));
    }
    match context.snapshot.cube(name) {
        Some(_) => Err(SqlState::DUPLICATE_OBJECT
            .error(format!("cube \"{name}\" already exists"))
            .detail("It is not an earlier import of the same cube and slice.")
            .hint("Give the new one another name, WITH (name = '...').")),
        None => Ok(()),
    }
}
