//! Whether changes that were worked out from one snapshot still hold on a later one.

use std::sync::Arc;

use super::{Change, Column, Oid, Schema, Snapshot, View};
use crate::types::{Error, Result, SqlState};

/// Refuses changes that rest on something that differs between `base` and `latest`.
pub(super) fn check_no_rival(base: &Snapshot, latest: &Snapshot, changes: &[Change]) -> Result<()> {
    if base.id == latest.id {
        return Ok(());
    }
    match changes
        .iter()
        .find_map(|change| rival(base, latest, change))
    {
        Some(cause) => Err(serialization_failure(cause)),
        None => Ok(()),
    }
}

fn rival(base: &Snapshot, latest: &Snapshot, change: &Change) -> Option<&'static str> {
    let is_redefined = |oid| address(base, oid) != address(latest, oid);
    let has_new_cube = |table| {
        let mut readers = latest.cubes_reading(table);
        readers.any(|cube| base.cube_by_oid(cube.oid).is_none())
    };
    let columns = |snapshot, table| {
        Snapshot::table_by_oid(snapshot, table).map_or(&[][..], |table| &table.columns)
    };
    const REDEFINED: &str = "a definition that it relies on has changed";
    const NEW_CUBE: &str = "a cube was defined on the table";
    match change {
        // Two builds that start from one dictionary would give the same ids to different values.
        Change::Publish { cube, .. } => {
            let is_same = Arc::ptr_eq(&base.built(*cube), &latest.built(*cube));
            (!is_same).then_some("the cube was built or dropped")
        }
        Change::AddFiles { table, .. } => {
            let is_same = demands(columns(base, *table)).eq(demands(columns(latest, *table)));
            (!is_same).then_some("the table was altered or dropped")
        }
        Change::RemoveFiles { table, .. } => has_new_cube(*table).then_some(NEW_CUBE),
        Change::CreateTable(table) => {
            let before = columns(base, table.oid);
            let has_same_rows =
                Arc::ptr_eq(base.shared_files(table.oid), latest.shared_files(table.oid));
            if is_redefined(table.oid) {
                Some(REDEFINED)
            } else if !has_same_rows && !demands(before).eq(demands(&table.columns)) {
                Some("the table's rows have changed")
            } else {
                (has_new_cube(table.oid) && !names(before).eq(names(&table.columns)))
                    .then_some(NEW_CUBE)
            }
        }
        Change::CreateCube(cube) => {
            let is_altered =
                |&table: &Oid| !names(columns(base, table)).eq(names(columns(latest, table)));
            (is_redefined(cube.oid) || cube.tables.iter().any(is_altered)).then_some(REDEFINED)
        }
        Change::CreateView(View { oid, .. }) | Change::CreateSchema(Schema { oid, .. }) => {
            is_redefined(*oid).then_some(REDEFINED)
        }
        Change::Touch { .. } | Change::Drop(_) | Change::CreateUser(_) => None,
    }
}

/// What columns ask of new rows.
fn demands(columns: &[Column]) -> impl Iterator<Item = (i16, bool, &Option<String>)> {
    let demanding = columns
        .iter()
        .filter(|column| column.not_null || column.default.is_some());
    demanding.map(|column| (column.number, column.not_null, &column.default))
}

fn names(columns: &[Column]) -> impl Iterator<Item = (i16, &String)> {
    columns.iter().map(|column| (column.number, &column.name))
}

/// Where a definition is held, which changes whenever the definition does.
fn address(snapshot: &Snapshot, oid: Oid) -> Option<usize> {
    fn of<T>(record: Option<&Arc<T>>) -> Option<usize> {
        record.map(|record| Arc::as_ptr(record).addr())
    }
    let objects = &snapshot.objects;
    of(objects.tables.get(&oid))
        .or(of(objects.views.get(&oid)))
        .or(of(objects.cubes.get(&oid)))
        .or(of(objects.schemas.get(&oid)))
}

pub(super) fn serialization_failure(cause: &str) -> Error {
    SqlState::SERIALIZATION_FAILURE
        .error("could not serialize access due to a concurrent change")
        .detail(format!("Since the transaction began: {cause}."))
        .hint("Run the transaction again.")
}
