//! `EXPORT CUBE`. It ships the cube as the statement's snapshot has it, and commits nothing.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use futures::TryStreamExt;
use tokio::task::block_in_place;

use super::check_not_imported;
use super::statement::{Report, read_manifest};
use crate::catalog::{Change, Cube, Location, Origin, on_replica};
use crate::cube::ship::{Cargo, Manifest, Referred, Slice, referred_queries};
use crate::cube::{Model, Request, aside};
use crate::exec::access::denied;
use crate::exec::jobs::{build, in_transaction};
use crate::exec::{Context, Database, Routing, Session, cubes, query};
use crate::sql::statement::{parse_query, quote};
use crate::storage::Bundle;
use crate::types::{Result, SqlState};

pub async fn export(
    session: &mut Session,
    name: &str,
    slice: Option<&ast::Expr>,
    location: Location,
) -> Result<Report> {
    if session.has_changes() {
        let place = "a transaction with uncommitted changes";
        return Err(in_transaction("EXPORT CUBE", place));
    }
    let (mut context, notifier) = (session.context(), session.notifier());
    let record = cubes::find(&context.snapshot, name)?.clone();
    check_exportable(&context, &record)?;
    let database = context.database.clone();
    let edition = block_in_place(|| database.cubes.edition(&context.snapshot, &record))?;
    let model = edition.model.clone();
    let bind = |written| Slice::bind(&database.cubes, &model, written);
    let slice = block_in_place(|| slice.map(bind).transpose())?;
    (slice.iter()).try_for_each(|slice| slice.check_stored(&model))?;

    let (origin, snapshot) = (model.origin(slice.as_ref()), context.snapshot.clone());
    let opening = aside(move |progress| {
        let bundle = Bundle::open(&database.store, &location, true)?;
        let previous = previous(&database, &bundle, &origin)?;
        // Rows keep coming, so no earlier build could have left the cube exact for this snapshot.
        let mended = match edition.model.options.is_as_built {
            true => None,
            false => {
                let request = Request::mend(&edition);
                build(&database, &edition, &snapshot, request, progress)?
            }
        };
        Ok((bundle, previous, mended))
    });
    let (bundle, previous, mended) = opening.await?;
    if let Some(mended) = &mended {
        let catalog = &context.database.catalog;
        context.snapshot = catalog.preview(&context.snapshot, &mended.changes)?;
        notifier.notice(format!(
            "{}, for this bundle alone; BUILD CUBE {} would keep that work",
            mended.summary,
            quote(name)
        ));
    }
    let referred = match &slice {
        Some(slice) => referred_rows(&context, &model, slice).await?,
        None => Vec::new(),
    };

    let sending = aside(move |progress| {
        let (cubes, snapshot, _staged) = (&context.database.cubes, &context.snapshot, mended);
        let slice = slice.as_ref().map(|slice| (slice, &referred[..]));
        let edition = cubes.edition(snapshot, &record)?;
        let cargo = Cargo::gather(cubes, &edition, snapshot, slice, progress)?;
        cargo.send(cubes, &bundle, previous, progress)
    });
    let (manifest, moved, untidy) = sending.await?;
    if let Some(error) = untidy {
        let message = format!("the bundle is whole, but old files remain in it: {error}");
        notifier.warning(error.state, message);
    }
    Ok(Report {
        model,
        segments: manifest.segment_count(),
        missing: manifest.missing(),
        moved,
    })
}

fn check_exportable(context: &Context, cube: &Cube) -> Result<()> {
    // The primary's sweep would not spare the files that an export stages.
    if !context.database.catalog.is_primary() {
        return Err(on_replica("EXPORT CUBE"));
    }
    if let Some(&hidden) = cube.tables.iter().find(|&&table| !context.reveals(table)) {
        let table = &context.table(hidden)?.name;
        return Err(denied(format!("to export cube {}", cube.name)).detail(format!(
            "That takes the right to read every row of table {table}, with no policy in the way."
        )));
    }
    check_not_imported(cube).map_err(|error| error.hint("Copy its bundle instead."))?;
    if context.snapshot.built(cube.oid).segments.is_empty() {
        return Err(SqlState::NOT_IN_PREREQUISITE_STATE
            .error(format!("cube \"{}\" has not been built", cube.name))
            .hint(format!("Run BUILD CUBE {} first.", quote(&cube.name))));
    }
    Ok(())
}

/// The manifest that the folder has, which must be of the same cube and slice.
fn previous(database: &Database, bundle: &Bundle, origin: &Origin) -> Result<Option<Manifest>> {
    if bundle.manifest_bytes().is_none() {
        return Ok(None);
    }
    let (old, _) = read_manifest(database, bundle).map_err(|error| match error.state {
        SqlState::DATA_CORRUPTED => {
            bundle.taken("Its manifest is damaged, or not a bundle's.".into())
        }
        _ => error,
    })?;
    match old.origin.is_same(origin) {
        true => Ok(Some(old)),
        false if old.origin.facts == origin.facts => {
            Err(bundle.taken(format!("It holds the bundle of {}.", old.origin)))
        }
        false => Err(bundle.taken("It holds the bundle of a cube on another table.".into())),
    }
}

/// For each join, the lookup rows that the slice refers to, if they are of use and can be told.
async fn referred_rows(
    context: &Context,
    model: &Arc<Model>,
    slice: &Slice,
) -> Result<Vec<Option<Referred>>> {
    // Another cube could answer as built, and this one's segments may be older than the raw rows.
    let others = context.snapshot.cubes_on(model.tables[0].oid);
    let others = others.filter(|other| other.oid != model.record.oid);
    let mut changes: Vec<_> = others.map(|other| Change::Drop(other.oid)).collect();
    if model.record.disabled {
        changes.push(Change::CreateCube(Cube {
            disabled: false,
            ..Cube::clone(&model.record)
        }));
    }
    let context = Context {
        snapshot: (context.database.catalog).preview(&context.snapshot, &changes)?,
        zone: model.options.time_zone,
        routing: match model.options.is_as_built {
            true => Routing::Required,
            false => Routing::Auto,
        },
        ..context.clone()
    };
    let mut all = Vec::new();
    for relation in 1..model.tables.len() {
        all.push(referred_in(&context, model, slice, relation).await?);
    }
    Ok(all)
}

async fn referred_in(
    context: &Context,
    model: &Model,
    slice: &Slice,
    relation: usize,
) -> Result<Option<Referred>> {
    let unanswerable = [
        SqlState::SNAPSHOT_TOO_OLD,
        SqlState::NOT_IN_PREREQUISITE_STATE,
    ];
    let (cubes, mut referred) = (&context.database.cubes, None);
    let queries = || referred_queries(cubes, model, &context.snapshot, slice, relation);
    for text in block_in_place(queries)? {
        let planned = query::plan(context, parse_query(&text)?, &[])?;
        let mut rows = match query::run(context, planned, &[]) {
            // The importer could not answer such a query either.
            Err(error) if unanswerable.contains(&error.state) && referred.is_some() => continue,
            Err(error) if unanswerable.contains(&error.state) => return Ok(None),
            rows => rows?,
        };
        let referred = referred.get_or_insert_with(|| Referred::new(cubes, model, relation));
        while let Some(batch) = rows.batches.try_next().await? {
            referred.add(batch.columns())?;
            tokio::task::yield_now().await;
        }
    }
    Ok(referred)
}
