//! The catalog at one moment.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;

use super::{CommitNumber, Cube, FileName, Oid, Segment, Table, TableFile, User, ValueFile, View};

/// Everything that existed at one commit, with a transaction's own changes if it has any.
///
/// The files that a snapshot names stay on disk for as long as it lives.
#[derive(Debug)]
pub struct Snapshot {
    pub(super) id: u64,
    pub(super) commit: CommitNumber,
    pub(super) definitions: u64,
    pub(super) objects: Arc<Objects>,
    pub(super) files: HashMap<Oid, Arc<Vec<TableFile>>>,
    pub(super) built: HashMap<Oid, Arc<Built>>,
}

/// The named things, which most commits leave alone.
#[derive(Clone, Debug, Default)]
pub(super) struct Objects {
    pub tables: BTreeMap<Oid, Arc<Table>>,
    pub views: BTreeMap<Oid, Arc<View>>,
    pub cubes: BTreeMap<Oid, Arc<Cube>>,
    /// Tables and views share their names. Cubes have names of their own.
    pub relation_names: HashMap<String, Oid>,
    pub cube_names: HashMap<String, Oid>,
    pub users: HashMap<String, User>,
}

/// What has been built for a cube.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// Sorted by range, and disjoint.
    pub segments: Vec<Arc<Segment>>,
    /// In the order of appending.
    pub values: Vec<ValueFile>,
}

/// A view or cube that reads a table or view.
#[derive(Clone, Copy, Debug)]
pub struct Dependent<'a> {
    pub oid: Oid,
    /// `view` or `cube`.
    pub kind: &'static str,
    pub name: &'a str,
}

/// A number that this process has not seen before.
pub(super) fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Snapshot {
    pub(super) fn empty(commit: CommitNumber) -> Self {
        Self {
            id: unique(),
            commit,
            definitions: unique(),
            objects: Arc::default(),
            files: HashMap::default(),
            built: HashMap::default(),
        }
    }

    /// A copy to apply changes to.
    pub(super) fn successor(&self) -> Self {
        Self {
            id: unique(),
            commit: self.commit,
            definitions: self.definitions,
            objects: self.objects.clone(),
            files: self.files.clone(),
            built: self.built.clone(),
        }
    }

    /// Tells this snapshot from every other one of this process.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The last commit that this snapshot includes.
    pub fn commit(&self) -> CommitNumber {
        self.commit
    }

    /// Equal for two snapshots of this process only if they differ in no more than tables' rows.
    pub fn definitions(&self) -> u64 {
        self.definitions
    }

    pub fn table(&self, name: &str) -> Option<&Arc<Table>> {
        self.table_by_oid(*self.objects.relation_names.get(name)?)
    }

    pub fn table_by_oid(&self, oid: Oid) -> Option<&Arc<Table>> {
        self.objects.tables.get(&oid)
    }

    /// Every table, oldest first.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.objects.tables.values()
    }

    /// A managed table's files, in the order of their commits.
    pub fn files(&self, table: Oid) -> &[TableFile] {
        self.shared_files(table)
    }

    /// [`Self::files`], behind a pointer that changes only when they do.
    pub fn shared_files(&self, table: Oid) -> &Arc<Vec<TableFile>> {
        static NONE: LazyLock<Arc<Vec<TableFile>>> = LazyLock::new(Arc::default);
        self.files.get(&table).unwrap_or(&NONE)
    }

    pub fn view(&self, name: &str) -> Option<&Arc<View>> {
        self.objects
            .views
            .get(self.objects.relation_names.get(name)?)
    }

    /// Every view, oldest first.
    pub fn views(&self) -> impl Iterator<Item = &Arc<View>> {
        self.objects.views.values()
    }

    /// The oid of the table or view with this name.
    pub fn relation(&self, name: &str) -> Option<Oid> {
        self.objects.relation_names.get(name).copied()
    }

    pub fn cube(&self, name: &str) -> Option<&Arc<Cube>> {
        self.cube_by_oid(*self.objects.cube_names.get(name)?)
    }

    pub fn cube_by_oid(&self, oid: Oid) -> Option<&Arc<Cube>> {
        self.objects.cubes.get(&oid)
    }

    /// Every cube, oldest first.
    pub fn cubes(&self) -> impl Iterator<Item = &Arc<Cube>> {
        self.objects.cubes.values()
    }

    /// A cube's segments, behind a pointer that changes only when they do.
    pub fn built(&self, cube: Oid) -> Arc<Built> {
        static NONE: LazyLock<Arc<Built>> = LazyLock::new(Arc::default);
        self.built.get(&cube).unwrap_or(&NONE).clone()
    }

    pub fn user(&self, name: &str) -> Option<&User> {
        self.objects.users.get(name)
    }

    /// The views and cubes that read `oid`, directly or not, each before anything that it reads.
    pub fn dependents(&self, oid: Oid) -> Vec<Dependent<'_>> {
        let mut found = Vec::new();
        self.collect_dependents(oid, &mut found);
        found
    }

    fn collect_dependents<'a>(&'a self, used: Oid, found: &mut Vec<Dependent<'a>>) {
        let views = self.views().map(|v| (v.oid, "view", &v.name, &v.uses));
        let cubes = self.cubes().map(|c| (c.oid, "cube", &c.name, &c.tables));
        for (oid, kind, name, uses) in views.chain(cubes) {
            if uses.contains(&used) && found.iter().all(|known| known.oid != oid) {
                self.collect_dependents(oid, found);
                found.push(Dependent { oid, kind, name });
            }
        }
    }

    /// Every file of the data folder that this snapshot needs.
    pub fn file_names(&self) -> impl Iterator<Item = &FileName> {
        let rows = self.files.values().flat_map(|files| files.iter());
        let values = self.built.values().flat_map(|built| &built.values);
        let segments = self.built.values().flat_map(|built| &built.segments);
        let segment_files = segments.flat_map(|segment| {
            let cuboids = segment.parts.iter().flat_map(|part| &part.cuboids);
            let keys = segment.lookups.iter().map(|lookup| &lookup.keys);
            cuboids.map(|cuboid| &cuboid.file).chain(keys)
        });
        rows.map(|rows| &rows.file)
            .chain(values.map(|values| &values.file))
            .chain(segment_files)
    }
}
