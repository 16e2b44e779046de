//! Whether changes that were worked out from one snapshot still hold on a later one.

use std::sync::Arc;

use super::{Access, Change, Column, Oid, Role, Schema, Snapshot, Table, View};
use crate::types::{Error, Result, SqlState};

/// Refuses changes that rest on something that differs between `base` and `latest`.
pub(super) fn check_no_rival(base: &Snapshot, latest: &Snapshot, changes: &[Change]) -> Result<()> {
    if base.id == latest.id {
        return Ok(());
    }
    if base.era != latest.era && !changes.is_empty() {
        return Err(serialization_failure(
            "the server lost its hold on the shared storage",
        ));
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
    let has_new_key = |table: &Table| {
        let known = base
            .table_by_oid(table.oid)
            .map_or(&[][..], |table| &table.keys);
        let mut enforced = table.keys.iter().filter(|key| key.enforced);
        enforced.any(|key| known.iter().all(|old| old.oid != key.oid))
    };
    let has_expired = |table| {
        let expiry = |snapshot| Snapshot::table_by_oid(snapshot, table).map(|table| table.expiry);
        expiry(base)
            .zip(expiry(latest))
            .is_some_and(|(a, b)| a != b)
    };
    let has_same_cubes = |table| {
        latest.cubes_on(table).all(|cube| {
            let old = base.cube_by_oid(cube.oid);
            old.is_some_and(|old| {
                old.layout == cube.layout
                    || (&old.statement, &old.retired) == (&cube.statement, &cube.retired)
            })
        })
    };
    const ALTERED_CUBE: &str = "a cube on the table was defined or altered";
    const EXPIRED: &str = "rows of the table have expired";
    const REDEFINED: &str = "a definition that it relies on has changed";
    const NEW_CUBE: &str = "a cube was defined on the table";
    match change {
        // Two builds that start from one dictionary would give the same ids to different values.
        Change::Publish { cube, .. } => {
            let is_same = Arc::ptr_eq(&base.built(*cube), &latest.built(*cube));
            (!is_same).then_some("the cube was built or dropped")
        }
        Change::AddFiles { table, .. } => {
            let is_same = demands(columns(base, *table)).eq(demands(columns(latest, *table)))
                && !latest
                    .table_by_oid(*table)
                    .is_some_and(|table| has_new_key(table));
            (!is_same).then_some("the table was altered or dropped")
        }
        Change::RemoveFiles { table, .. } if has_expired(*table) => Some(EXPIRED),
        // Which segments go stale was worked out for the columns that each cube read then.
        Change::RemoveFiles { table, .. } => (!has_same_cubes(*table)).then_some(ALTERED_CUBE),
        Change::CreateTable(table) => {
            let before = columns(base, table.oid);
            let has_same_rows =
                Arc::ptr_eq(base.shared_files(table.oid), latest.shared_files(table.oid));
            if is_redefined(table.oid) {
                Some(REDEFINED)
            } else if base
                .table_by_oid(table.oid)
                .is_some_and(|old| old.expiry != table.expiry)
                && (has_new_cube(table.oid) || !has_same_cubes(table.oid))
            {
                Some(ALTERED_CUBE)
            } else if !has_same_rows
                && (has_new_key(table)
                    || demands(&table.columns).any(|new| demands(before).all(|old| old != new)))
            {
                Some("the table's rows have changed")
            } else {
                (has_new_cube(table.oid) && !names(before).eq(names(&table.columns)))
                    .then_some(NEW_CUBE)
            }
        }
        Change::CreateCube(cube) if cube.tables.iter().any(|&table| has_expired(table)) => {
            Some(EXPIRED)
        }
        Change::CreateCube(cube) => {
            let is_altered =
                |&table: &Oid| !names(columns(base, table)).eq(names(columns(latest, table)));
            (is_redefined(cube.oid) || cube.tables.iter().any(is_altered)).then_some(REDEFINED)
        }
        Change::CreateView(View { oid, .. }) | Change::CreateSchema(Schema { oid, .. }) => {
            is_redefined(*oid).then_some(REDEFINED)
        }
        Change::CreateStream(stream) => is_redefined(stream.oid).then_some(REDEFINED),
        // Two commits from one position would land the same messages twice.
        Change::Advance { stream, .. } => {
            let has_moved = !Arc::ptr_eq(base.position(*stream), latest.position(*stream));
            (has_moved || is_redefined(*stream)).then_some("the stream has moved or was altered")
        }
        // A cube that was free to drop may since have become the only copy of some rows.
        Change::Drop(oid) => has_expired(base.cube_by_oid(*oid)?.tables[0]).then_some(EXPIRED),
        Change::Settle { cube, touches } => {
            let last = |snapshot: &Snapshot, key| snapshot.touched.get(cube)?.get(key).copied();
            let is_same = touches
                .iter()
                .all(|key| last(base, key) == last(latest, key));
            (!is_same).then_some("the table's rows have changed")
        }
        Change::CreateRole(Role { name, .. }) | Change::DropRole(name) => {
            let record = |snapshot: &Snapshot| snapshot.role(name).map(Arc::as_ptr);
            (record(base) != record(latest)).then_some("the role has changed")
        }
        Change::SetAccess(Access { object, .. }) => {
            let record = |snapshot: &Snapshot| snapshot.rights.objects.get(object).map(Arc::as_ptr);
            (record(base) != record(latest)).then_some("the object's privileges have changed")
        }
        Change::Touch { .. } | Change::Job { .. } => None,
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
        .or(of(objects.streams.get(&oid)))
        .or(of(objects.schemas.get(&oid)))
}

pub fn serialization_failure(cause: &str) -> Error {
    SqlState::SERIALIZATION_FAILURE
        .error("could not serialize access due to a concurrent change")
        .detail(format!("Since the transaction began: {cause}."))
        .hint("Run the transaction again.")
}
