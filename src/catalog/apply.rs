//! What each change does to a snapshot.

use std::sync::Arc;

use super::snapshot::{Objects, unique};
use super::{Change, Cube, Oid, Snapshot, Table, View};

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
