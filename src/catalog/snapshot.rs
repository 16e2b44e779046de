//! The catalog at one moment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;

use super::rights::Rights;
use super::{
    Built, CommitNumber, Cube, FileName, Job, Oid, Position, Relation, Schema, Stream, Table,
    TableFile, TimeRange, View,
};

/// Everything that existed at one commit, with a transaction's own changes if it has any.
///
/// The files that a snapshot names stay on disk for as long as it lives.
#[derive(Debug)]
pub struct Snapshot {
    pub(super) id: u64,
    pub(super) commit: CommitNumber,
    /// The last commit that did more than upkeep, which changes no answer.
    pub(super) written: CommitNumber,
    /// Grows when the server's role changes, or a commit that had failed turns out to be there.
    /// No lock and no staging has held across that, so no change may cross it.
    pub(super) era: u64,
    pub(super) definitions: u64,
    pub(super) objects: Arc<Objects>,
    pub(super) rights: Arc<Rights>,
    pub(super) files: HashMap<Oid, Arc<Vec<TableFile>>>,
    pub(super) built: HashMap<Oid, Arc<Built>>,
    /// For each cube.
    pub(super) touched: HashMap<Oid, Arc<Touched>>,
    /// For each stream.
    pub(super) positions: HashMap<Oid, Arc<Position>>,
    pub(super) jobs: Arc<BTreeMap<u64, Arc<Job>>>,
}

/// By a range of time and the first commit that added the fact rows in question: the last commit
/// that changed or removed them.
type Touched = BTreeMap<(TimeRange, CommitNumber), CommitNumber>;

/// The named things, which most commits leave alone.
#[derive(Clone, Debug, Default)]
pub(super) struct Objects {
    pub schemas: BTreeMap<Oid, Arc<Schema>>,
    pub tables: BTreeMap<Oid, Arc<Table>>,
    pub views: BTreeMap<Oid, Arc<View>>,
    pub cubes: BTreeMap<Oid, Arc<Cube>>,
    pub streams: BTreeMap<Oid, Arc<Stream>>,
    /// For each schema. Tables and views share their names. Cubes have names of their own.
    pub relation_names: HashMap<Oid, HashMap<String, Oid>>,
    /// For each temporary schema, a number that changes with the definitions in it.
    pub private_definitions: HashMap<Oid, u64>,
    pub cube_names: HashMap<String, Oid>,
}

impl Objects {
    /// The tables and views that `later` has too, with another record.
    pub fn redefined_in(&self, later: &Self) -> Vec<Oid> {
        fn changed<T>(old: &BTreeMap<Oid, Arc<T>>, new: &BTreeMap<Oid, Arc<T>>) -> Vec<Oid> {
            let differs = |oid: &Oid| new.get(oid).is_some_and(|own| !Arc::ptr_eq(own, &old[oid]));
            old.keys().copied().filter(differs).collect()
        }
        let tables = changed(&self.tables, &later.tables);
        [tables, changed(&self.views, &later.views)].concat()
    }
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
            written: commit,
            era: 0,
            definitions: unique(),
            objects: Arc::default(),
            rights: Arc::default(),
            files: HashMap::default(),
            built: HashMap::default(),
            touched: HashMap::default(),
            positions: HashMap::default(),
            jobs: Arc::default(),
        }
    }

    /// A copy to apply changes to.
    pub(super) fn successor(&self) -> Self {
        Self {
            id: unique(),
            commit: self.commit,
            written: self.written,
            era: self.era,
            definitions: self.definitions,
            objects: self.objects.clone(),
            rights: self.rights.clone(),
            files: self.files.clone(),
            built: self.built.clone(),
            touched: self.touched.clone(),
            positions: self.positions.clone(),
            jobs: self.jobs.clone(),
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

    /// Equal for two snapshots only if the server has kept its role and its order of commits.
    pub fn era(&self) -> u64 {
        self.era
    }

    /// Equal for two snapshots of this process only if they differ in no more than tables' rows
    /// and temporary schemas.
    pub fn definitions(&self) -> u64 {
        self.definitions
    }

    /// As [`Self::definitions`], for what is in one temporary schema.
    pub fn private_definitions(&self, schema: Oid) -> u64 {
        self.objects
            .private_definitions
            .get(&schema)
            .map_or(0, |number| *number)
    }

    pub fn schema_by_oid(&self, oid: Oid) -> Option<&Arc<Schema>> {
        self.objects.schemas.get(&oid)
    }

    /// Every schema, oldest first, with the temporary ones of all sessions.
    pub fn schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        self.objects.schemas.values()
    }

    /// The temporary schema that has this oid, or that holds the table or view that does.
    pub fn temporary_schema_of(&self, oid: Oid) -> Option<Oid> {
        let schema = self.relation_by_oid(oid).map_or(oid, Relation::schema);
        self.schema_by_oid(schema)?.temporary.then_some(schema)
    }

    pub fn relation(&self, schema: Oid, name: &str) -> Option<Relation<'_>> {
        self.relation_by_oid(*self.objects.relation_names.get(&schema)?.get(name)?)
    }

    pub fn relation_by_oid(&self, oid: Oid) -> Option<Relation<'_>> {
        let table = self.table_by_oid(oid).map(Relation::Table);
        table.or_else(|| self.objects.views.get(&oid).map(Relation::View))
    }

    /// The tables of a schema, then its views.
    pub fn relations_in(&self, schema: Oid) -> impl Iterator<Item = Relation<'_>> {
        let all = self
            .tables()
            .map(Relation::Table)
            .chain(self.views().map(Relation::View));
        all.filter(move |relation| relation.schema() == schema)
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

    /// Every view, oldest first.
    pub fn views(&self) -> impl Iterator<Item = &Arc<View>> {
        self.objects.views.values()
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

    /// The cubes whose fact table this is.
    pub fn cubes_on(&self, table: Oid) -> impl Iterator<Item = &Arc<Cube>> {
        self.cubes().filter(move |cube| cube.tables[0] == table)
    }

    /// The cubes that have this table as their facts or as a lookup.
    pub fn cubes_reading(&self, table: Oid) -> impl Iterator<Item = &Arc<Cube>> {
        self.cubes()
            .filter(move |cube| cube.tables.contains(&table))
    }

    /// A cube's fact table, then its lookups.
    pub fn tables_of(&self, cube: &Cube) -> Vec<Arc<Table>> {
        cube.tables
            .iter()
            .filter_map(|oid| self.table_by_oid(*oid))
            .cloned()
            .collect()
    }

    /// A cube's segments, behind a pointer that changes only when they do.
    pub fn built(&self, cube: Oid) -> Arc<Built> {
        static NONE: LazyLock<Arc<Built>> = LazyLock::new(Arc::default);
        self.built.get(&cube).unwrap_or(&NONE).clone()
    }

    /// Whether any fact row that a cube had in `range` at `commit` has been changed or removed since.
    pub fn is_touched(&self, cube: Oid, range: TimeRange, commit: CommitNumber) -> bool {
        self.touches(cube)
            .any(|(times, commits)| commits.contains(&commit) && times.overlaps(range))
    }

    /// The times at which a cube's fact rows were changed, each with the commits that saw the old rows.
    pub fn touches(&self, cube: Oid) -> impl Iterator<Item = (TimeRange, Range<CommitNumber>)> {
        let all = self
            .touched
            .get(&cube)
            .into_iter()
            .flat_map(|all| all.iter());
        all.map(|(&(range, since), &last)| (range, since..last))
    }

    /// The jobs on record, by id.
    pub fn jobs(&self) -> &BTreeMap<u64, Arc<Job>> {
        &self.jobs
    }

    /// Every file of the data folder that this snapshot needs.
    pub fn file_names(&self) -> impl Iterator<Item = &FileName> {
        let rows = self.files.values().flat_map(|files| files.iter());
        let values = self.built.values().flat_map(|built| &built.values);
        let segments = self.built.values().flat_map(|built| &built.segments);
        let segment_files = segments.flat_map(|segment| segment.file_names());
        let shipments = self.cubes().filter_map(|cube| cube.shipment.as_ref());
        let copies = shipments.flat_map(|shipment| shipment.lookups.iter().flatten());
        rows.map(|rows| &rows.file)
            .chain(copies.map(|copy| &copy.file.file))
            .chain(values.map(|values| &values.file))
            .chain(segment_files)
    }
}
