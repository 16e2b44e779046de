//! Seals the old segments of a table's cubes, and frees the rows that they hold, in one commit.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{filter_record_batch, not};
use itertools::Itertools;

use super::build::build;
use super::compact::Copier;
use super::queue::now;
use crate::catalog::{Change, Snapshot, Source, Table, TimeRange};
use crate::cube::{
    self, Age, Coverage, Edition, ExpiryColumn, Extents, Model, Progress, Publication, Request,
    counted,
};
use crate::exec::Database;
use crate::types::{Result, SqlState};

/// The models of every cube that reads a table.
pub(super) fn models(
    database: &Database,
    snapshot: &Snapshot,
    table: &Table,
) -> Result<Vec<Arc<Model>>> {
    let cubes = snapshot.cubes_reading(table.oid);
    cubes
        .map(|cube| database.cubes.model(snapshot, cube))
        .collect()
}

/// The time before which `keep_raw` now has rows expire, if the table has that option.
pub(super) fn oldest_kept(table: &Table, models: &[Arc<Model>]) -> Result<Option<i64>> {
    match table.keep_raw.as_deref().and_then(Age::parse) {
        Some(age) => Ok(ExpiryColumn::of(table, models)?.older_than(age, now())),
        None => Ok(None),
    }
}

pub(super) fn expire(
    database: &Database,
    snapshot: &Snapshot,
    table: &Table,
    before: Option<i64>,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let models = models(database, snapshot, table)?;
    let before = match before {
        Some(before) => before,
        None if let Some(oldest) = oldest_kept(table, &models)? => oldest,
        None => return Ok(None),
    };
    let before = table
        .expiry
        .map_or(before, |earlier| earlier.before.max(before));
    let expiry = ExpiryColumn::of(table, &models)?.expiry(before)?;
    let old = cube::times_before(&models[0], before);
    let files = &database.store.list(snapshot, table)?.files;
    let extents = files
        .iter()
        .map(|file| Ok(Extents::of(&database.cubes, &models[0], file)?.0.concat()));
    let extents: Vec<Vec<TimeRange>> = extents.collect::<Result<_>>()?;
    let reached = extents
        .iter()
        .positions(|times| times.iter().any(|range| range.overlaps(old)))
        .collect_vec();
    // With nothing to free, queries on those times need not be refused.
    if reached.is_empty() {
        return Ok(None);
    }

    let mut sealed = Vec::new();
    for model in &models {
        sealed.extend(seal(database, snapshot, model, before, progress)?);
    }

    let (mut copier, mut freed) = (Copier::new(database, snapshot, table, progress), 0);
    for place in reached
        .into_iter()
        .filter(|_| matches!(table.source, Source::Managed))
    {
        if extents[place].iter().all(|&range| old.covers(range)) {
            freed += snapshot.files(table.oid)[place].rows as usize;
            copier.remove(place..place + 1);
            continue;
        }
        copier.replace(place..place + 1, |batch: RecordBatch| {
            let expired = cube::expired_rows(table, expiry, batch.columns());
            freed += expired.true_count();
            Ok(filter_record_batch(&batch, &not(&expired)?)?)
        })?;
    }
    let mut done = copier.finish(format!(
        "sealed {} and freed {}",
        counted(models.len(), "cube"),
        counted(freed, "row")
    ));
    for cube in sealed {
        done.changes.extend(cube.changes);
        done.staged.extend(cube.staged);
    }
    if table.expiry != Some(expiry) {
        done.changes.push(Change::CreateTable(Table {
            expiry: Some(expiry),
            ..table.clone()
        }));
    }
    Ok((!done.changes.is_empty()).then_some(done))
}

/// Brings a cube up to date, and seals its segments of the rows that are before `before`.
fn seal(
    database: &Database,
    snapshot: &Snapshot,
    model: &Model,
    before: i64,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let edition = database.cubes.edition(snapshot, &model.record)?;
    check_rebuildable(database, snapshot, &edition, before)?;
    model.check_stores_all()?;
    let request = Request::seal(model, before, now());
    let sealed = build(database, &edition, snapshot, request, progress)?;
    if let Some(sealed) = &sealed {
        check_intact(database, &sealed.changes, progress)?;
    }
    Ok(sealed)
}

/// A stale segment of a cube that answers as built may be all that is left of some rows.
fn check_rebuildable(
    database: &Database,
    snapshot: &Snapshot,
    edition: &Edition,
    before: i64,
) -> Result<()> {
    let model = &edition.model;
    if !model.options.is_as_built {
        return Ok(());
    }
    let (old, coverage) = (
        cube::times_before(model, before),
        Coverage::whole(&database.cubes, edition, snapshot, |_| true)?,
    );
    let mut segments = edition.built.segments.iter().zip(&coverage.fresh);
    match segments.find(|(segment, fresh)| !**fresh && !segment.gap && segment.range.overlaps(old))
    {
        None => Ok(()),
        Some((stale, _)) => Err(SqlState::NOT_IN_PREREQUISITE_STATE
            .error(format!(
                "segment {} of cube \"{}\" is stale",
                model.range_text(stale.range)?,
                model.name()
            ))
            .detail("Expiry would build it again, and the cube answers as built.")
            .hint("If the table's rows are the ones to keep, run BUILD CUBE first.")),
    }
}

/// Reads back every file that is about to be the only copy of some rows.
fn check_intact(database: &Database, changes: &[Change], progress: &dyn Progress) -> Result<()> {
    for change in changes {
        let Change::Publish {
            cube,
            add,
            values,
            replaces_values,
            ..
        } = change
        else {
            continue;
        };
        let built = database.catalog.snapshot().built(*cube);
        let sealed = built.real().filter(|segment| segment.sealed);
        let known: foldhash::HashSet<_> = sealed.flat_map(|segment| segment.file_names()).collect();
        let files = add
            .iter()
            .filter(|segment| segment.sealed)
            .flat_map(|segment| segment.file_names());
        let values = built
            .values
            .iter()
            .filter(|_| !replaces_values)
            .chain(values);
        for file in files
            .chain(values.map(|values| &values.file))
            .filter(|file| !known.contains(file))
        {
            progress.check()?;
            database.store.verify(file)?;
        }
    }
    Ok(())
}
