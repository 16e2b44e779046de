//! The steps from one snapshot to the next, and the conditions for each.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::snapshot::unique;
use super::{Cube, Oid, Segment, Snapshot, Table, TableFile, TimeRange, User, ValueFile, View};
use crate::types::{Result, SqlState};

/// One thing that a transaction does to the catalog.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    CreateTable(Table),
    /// Adds rows. The commit writes its own number into each file's record.
    AddFiles {
        table: Oid,
        files: Vec<TableFile>,
    },
    /// Creates a view, or replaces the one with the same oid.
    CreateView(View),
    CreateCube(Cube),
    /// Drops a table, view or cube that nothing reads.
    Drop(Oid),
    /// Creates a user, or replaces the one with the same name.
    CreateUser(User),
    /// Takes away the segments with exactly the ranges in `remove`, then adds segments and values.
    Publish {
        cube: Oid,
        remove: Vec<TimeRange>,
        add: Vec<Segment>,
        values: Vec<ValueFile>,
    },
}

impl Snapshot {
    /// Refuses a change that would break this snapshot.
    pub(super) fn check(&self, change: &Change) -> Result<()> {
        match change {
            Change::CreateTable(table) => self.check_name(&table.name, table.oid),
            Change::AddFiles { table, .. } => self.check_exist(&[*table]),
            Change::CreateView(view) => {
                self.check_name(&view.name, view.oid)?;
                self.check_exist(&view.uses)?;
                let readers = self.dependents(view.oid);
                let mut readers = readers.iter().map(|reader| reader.oid).chain([view.oid]);
                if readers.any(|reader| view.uses.contains(&reader)) {
                    return Err(SqlState::INVALID_DEFINITION
                        .error(format!("view \"{}\" would read itself", view.name)));
                }
                Ok(())
            }
            Change::CreateCube(cube) => {
                if self.cube(&cube.name).is_some() {
                    return Err(SqlState::DUPLICATE_OBJECT
                        .error(format!("cube \"{}\" already exists", cube.name)));
                }
                self.check_exist(&cube.tables)
            }
            Change::Drop(oid) => {
                self.check_exist(&[*oid])?;
                match self.dependents(*oid).last() {
                    Some(reader) => Err(SqlState::DEPENDENT_OBJECTS.error(format!(
                        "{} \"{}\" reads what is being dropped",
                        reader.kind, reader.name
                    ))),
                    None => Ok(()),
                }
            }
            Change::CreateUser(_) => Ok(()),
            Change::Publish {
                cube, remove, add, ..
            } => {
                self.check_exist(&[*cube])?;
                self.check_ranges(*cube, remove, add)
            }
        }
    }

    fn check_name(&self, name: &str, oid: Oid) -> Result<()> {
        if self.relation(name).is_some_and(|holder| holder != oid) {
            return Err(
                SqlState::DUPLICATE_TABLE.error(format!("relation \"{name}\" already exists"))
            );
        }
        Ok(())
    }

    fn check_exist(&self, oids: &[Oid]) -> Result<()> {
        let objects = &self.objects;
        let exists = |oid| {
            objects.tables.contains_key(oid)
                || objects.views.contains_key(oid)
                || objects.cubes.contains_key(oid)
        };
        if !oids.iter().all(exists) {
            return Err(SqlState::UNDEFINED_OBJECT
                .error("a table, view or cube that the transaction uses has been dropped"));
        }
        Ok(())
    }

    fn check_ranges(&self, cube: Oid, remove: &[TimeRange], add: &[Segment]) -> Result<()> {
        let built = self.built(cube);
        let old = built.segments.iter().map(|segment| segment.range);
        let mut ranges: Vec<_> = old.filter(|range| !remove.contains(range)).collect();
        let all_removed = ranges.len() + remove.len() == built.segments.len();
        ranges.extend(add.iter().map(|segment| segment.range));
        ranges.sort_unstable();
        if !all_removed || ranges.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(SqlState::SERIALIZATION_FAILURE
                .error("the cube's segments changed during the build"));
        }
        Ok(())
    }

    /// Makes a change that has been checked.
    pub(super) fn apply(&mut self, change: Change) {
        if !matches!(change, Change::AddFiles { .. }) {
            self.definitions = unique();
        }
        match change {
            Change::CreateTable(table) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.relation_names.insert(table.name.clone(), table.oid);
                objects.tables.insert(table.oid, Arc::new(table));
            }
            Change::AddFiles { table, files } => {
                Arc::make_mut(self.files.entry(table).or_default()).extend(files);
            }
            Change::CreateView(view) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.relation_names.insert(view.name.clone(), view.oid);
                objects.views.insert(view.oid, Arc::new(view));
            }
            Change::CreateCube(cube) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.cube_names.insert(cube.name.clone(), cube.oid);
                objects.cubes.insert(cube.oid, Arc::new(cube));
            }
            Change::Drop(oid) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.relation_names.retain(|_, named| *named != oid);
                objects.cube_names.retain(|_, named| *named != oid);
                objects.tables.remove(&oid);
                objects.views.remove(&oid);
                objects.cubes.remove(&oid);
                self.files.remove(&oid);
                self.built.remove(&oid);
            }
            Change::CreateUser(user) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.users.insert(user.name.clone(), user);
            }
            Change::Publish {
                cube,
                remove,
                add,
                values,
            } => {
                let built = Arc::make_mut(self.built.entry(cube).or_default());
                built.segments.retain(|old| !remove.contains(&old.range));
                built.segments.extend(add.into_iter().map(Arc::new));
                built.segments.sort_by_key(|segment| segment.range);
                built.values.extend(values);
            }
        }
    }
}
