//! The steps from one snapshot to the next, and the conditions for each.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::snapshot::{Objects, unique};
use super::{
    Access, CommitNumber, Cube, Job, Oid, Position, Role, Schema, Segment, Snapshot, Stream, Table,
    TableFile, TimeRange, ValueFile, View,
};

/// One thing that a transaction does to the catalog.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Creates a schema, or replaces the one with the same oid.
    CreateSchema(Schema),
    /// Creates a table, or replaces the definition of the one with the same oid.
    CreateTable(Table),
    /// Adds rows.
    AddFiles {
        table: Oid,
        files: Vec<TableFile>,
    },
    /// Removes rows. Each cube that they fed needs a [`Change::Touch`].
    RemoveFiles {
        table: Oid,
        files: Vec<TableFile>,
    },
    /// Says that fact rows in these ranges changed, so that segments built before are stale.
    Touch {
        cube: Oid,
        ranges: Vec<TimeRange>,
        /// The first commit that added any of those rows. A segment built before it holds none.
        #[serde(default)]
        since: CommitNumber,
        commit: CommitNumber,
    },
    /// Forgets touches that make no segment stale, each given by its range and its `since`.
    Settle {
        cube: Oid,
        touches: Vec<(TimeRange, CommitNumber)>,
    },
    /// Creates a view, or replaces the one with the same oid.
    CreateView(View),
    /// Creates a cube, or replaces the record of the one with the same oid and keeps its segments.
    CreateCube(Cube),
    /// Creates a stream, or replaces the record of the one with the same oid and keeps its position.
    CreateStream(Stream),
    /// Moves a stream past the messages whose rows the same commit adds.
    Advance {
        stream: Oid,
        position: Position,
    },
    /// Drops an empty schema, a stream, or a table, view or cube that nothing depends on.
    Drop(Oid),
    /// Creates a role, or replaces the one with the same name.
    #[serde(alias = "create_user")]
    CreateRole(Role),
    /// Drops the role with this name. A record that still has its oid gives no one anything.
    DropRole(String),
    SetAccess(Access),
    /// Takes away the segments with exactly the ranges in `remove`, then adds segments and values.
    Publish {
        cube: Oid,
        remove: Vec<TimeRange>,
        add: Vec<Segment>,
        values: Vec<ValueFile>,
        /// Whether `values` take the place of all that the cube had.
        #[serde(default)]
        replaces_values: bool,
    },
    /// Records a job, in place of any with the same id, and forgets old ones.
    Job {
        job: Job,
        forget: Vec<u64>,
    },
}

impl Change {
    /// Writes a commit's own number wherever the change has [`CommitNumber::PENDING`].
    pub(super) fn stamp(&mut self, number: CommitNumber) {
        match self {
            Self::AddFiles { files, .. } | Self::RemoveFiles { files, .. } => {
                files
                    .iter_mut()
                    .for_each(|file| file.commit = file.commit.min(number));
            }
            Self::Touch { commit, .. } => *commit = number,
            _ => {}
        }
    }
}

impl Snapshot {
    /// The temporary schema that a change stays within, if there is one.
    pub fn confines(&self, change: &Change) -> Option<Oid> {
        match change {
            Change::CreateSchema(schema) => schema.temporary.then_some(schema.oid),
            Change::CreateTable(Table { schema: oid, .. })
            | Change::CreateView(View { schema: oid, .. })
            | Change::AddFiles { table: oid, .. }
            | Change::RemoveFiles { table: oid, .. }
            | Change::Drop(oid) => self.temporary_schema_of(*oid),
            _ => None,
        }
    }

    /// Makes a change that has been checked.
    pub(super) fn apply(&mut self, change: Change) {
        if !matches!(
            change,
            Change::AddFiles { .. }
                | Change::RemoveFiles { .. }
                | Change::Touch { .. }
                | Change::Settle { .. }
                | Change::Advance { .. }
                | Change::Job { .. }
        ) {
            match self.confines(&change) {
                Some(schema) => {
                    let objects = Arc::make_mut(&mut self.objects);
                    objects.private_definitions.insert(schema, unique());
                }
                None => self.definitions = unique(),
            }
        }
        match change {
            Change::CreateSchema(schema) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.schemas.insert(schema.oid, Arc::new(schema));
            }
            Change::CreateTable(table) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.name(table.oid, table.schema, &table.name);
                // A planned cube is kept by its record's address, and holds its tables' records.
                for cube in objects.cubes.values_mut() {
                    if cube.tables.contains(&table.oid) {
                        *cube = Arc::new(Cube::clone(cube));
                    }
                }
                objects.tables.insert(table.oid, Arc::new(table));
            }
            Change::AddFiles { table, files } => {
                let held = Arc::make_mut(self.files.entry(table).or_default());
                for file in files {
                    held.insert(
                        held.partition_point(|other| other.commit <= file.commit),
                        file,
                    );
                }
            }
            Change::RemoveFiles { table, files } => {
                let gone: foldhash::HashSet<_> = files.iter().map(|file| &file.file).collect();
                Arc::make_mut(self.files.entry(table).or_default())
                    .retain(|file| !gone.contains(&file.file));
            }
            Change::Touch {
                cube,
                ranges,
                since,
                commit,
            } => {
                let touched = Arc::make_mut(self.touched.entry(cube).or_default());
                touched.extend(ranges.into_iter().map(|range| ((range, since), commit)));
            }
            Change::Settle { cube, touches } => {
                let touched = Arc::make_mut(self.touched.entry(cube).or_default());
                for key in &touches {
                    touched.remove(key);
                }
            }
            Change::CreateView(view) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.name(view.oid, view.schema, &view.name);
                objects.views.insert(view.oid, Arc::new(view));
            }
            Change::CreateCube(cube) => {
                let objects = Arc::make_mut(&mut self.objects);
                if let Some(old) = objects.cubes.get(&cube.oid) {
                    objects.cube_names.remove(&old.name);
                }
                objects.cube_names.insert(cube.name.clone(), cube.oid);
                objects.cubes.insert(cube.oid, Arc::new(cube));
            }
            Change::CreateStream(stream) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.streams.insert(stream.oid, Arc::new(stream));
            }
            Change::Advance { stream, position } => {
                self.positions.insert(stream, Arc::new(position));
            }
            Change::Drop(oid) => {
                let objects = Arc::make_mut(&mut self.objects);
                objects.forget_name(oid);
                objects.schemas.remove(&oid);
                objects.relation_names.remove(&oid);
                objects.private_definitions.remove(&oid);
                objects.cube_names.retain(|_, named| *named != oid);
                objects.tables.remove(&oid);
                objects.views.remove(&oid);
                objects.cubes.remove(&oid);
                objects.streams.remove(&oid);
                self.positions.remove(&oid);
                self.files.remove(&oid);
                self.built.remove(&oid);
                self.touched.remove(&oid);
                if self.rights.objects.contains_key(&oid) {
                    self.rights_mut().objects.remove(&oid);
                }
            }
            Change::CreateRole(role) => {
                let rights = self.rights_mut();
                rights.role_names.insert(role.name.clone(), role.oid);
                rights.roles.insert(role.oid, Arc::new(role));
            }
            Change::DropRole(name) => {
                let rights = self.rights_mut();
                if let Some(oid) = rights.role_names.remove(&name) {
                    rights.roles.remove(&oid);
                }
            }
            Change::SetAccess(access) => {
                let rights = self.rights_mut();
                rights.objects.insert(access.object, Arc::new(access));
            }
            Change::Publish {
                cube,
                remove,
                add,
                values,
                replaces_values,
            } => {
                let built = Arc::make_mut(self.built.entry(cube).or_default());
                built.segments.retain(|old| !remove.contains(&old.range));
                built.segments.extend(add.into_iter().map(Arc::new));
                built.segments.sort_by_key(|segment| segment.range);
                if replaces_values {
                    built.values.clear();
                }
                built.values.extend(values);
            }
            Change::Job { job, forget } => {
                let jobs = Arc::make_mut(&mut self.jobs);
                for id in &forget {
                    jobs.remove(id);
                }
                jobs.insert(job.id, Arc::new(job));
            }
        }
    }
}

impl Objects {
    /// Gives a table or view a name, in place of any that it had.
    fn name(&mut self, oid: Oid, schema: Oid, name: &str) {
        self.forget_name(oid);
        self.relation_names
            .entry(schema)
            .or_default()
            .insert(name.to_owned(), oid);
    }

    fn forget_name(&mut self, oid: Oid) {
        let table = self
            .tables
            .get(&oid)
            .map(|table| (table.schema, &table.name));
        let view = self.views.get(&oid).map(|view| (view.schema, &view.name));
        if let Some((schema, name)) = table.or(view)
            && let Some(names) = self.relation_names.get_mut(&schema)
        {
            names.remove(name);
        }
    }
}
