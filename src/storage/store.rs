//! The one gateway to data files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::folder::Folder;
use super::lake::LakeTables;
use super::shared::{Location, Member, Reprieve};
use super::{
    AllowedPaths, Blocks, DataFile, FileFormat, FileList, OpenFile, RemoteTable, Staging, Survey,
    Ticket,
};
use crate::backend::{Device, create_private, sync_path};
use crate::catalog::{
    DatabaseSource, FILES_FOLDER, FileName, FileSource, LookupCopy, Oid, Refresh, Snapshot, Source,
    Table, TableFile,
};
use crate::limits::WORKER_FILES;
use crate::types::Result;

/// The files of the data folder, and those of external tables. Every method may block.
pub struct Store {
    pub(super) folder: Arc<Folder>,
    pub allowed: AllowedPaths,
    managed: RwLock<HashMap<Oid, ManagedList>>,
    pub(super) external: LakeTables,
    /// On a worker, the managed files that tasks have named lately.
    pub(super) addressed: quick_cache::sync::Cache<FileName, Arc<DataFile>>,
    /// The lists that stand for tables of other databases.
    remote: RwLock<HashMap<Oid, Arc<FileList>>>,
    /// The count of releases and the live snapshots' ids that the last sweep saw.
    pub(super) swept: Mutex<Option<(u64, Vec<u64>)>>,
    /// Only on shared storage.
    pub(super) reprieve: Option<Mutex<Reprieve>>,
}

/// A managed table's latest list, and the records that it was made from.
struct ManagedList {
    /// What the files' errors call the table.
    name: Arc<str>,
    records: Arc<Vec<TableFile>>,
    list: Arc<FileList>,
}

impl Store {
    /// Opens the store of a data folder, whose catalog the caller has already locked.
    pub fn open(data: &Path, allow_paths: &[PathBuf], device: Device) -> Result<Self> {
        let path = std::path::absolute(data.join(FILES_FOLDER))?;
        fs::create_dir_all(&path)?;
        sync_path(data)?;
        Self::over(Folder::new(path, device), data, None, allow_paths)
    }

    /// Opens the shared storage at `url` for a worker, which has no catalog and must never sweep.
    /// `scratch` is a folder of its own.
    pub fn attach(url: &str, scratch: &Path) -> Result<Self> {
        create_private(scratch)?;
        let location = Location::parse(url, Device::default())?;
        Self::over(location.files(), scratch, None, &[])
    }

    /// Opens the store of a server on shared storage.
    pub fn open_shared(member: &Arc<Member>, data: &Path, allow_paths: &[PathBuf]) -> Result<Self> {
        let folder = member.location.files();
        folder.damage.pin.get_or_init(|| member.pin.clone());
        Ok(Self {
            reprieve: Some(Mutex::new(Reprieve::new(member.clone()))),
            ..Self::over(folder, data, member.location.local(), allow_paths)?
        })
    }

    fn over(
        folder: Folder,
        data: &Path,
        shared: Option<&Path>,
        allow_paths: &[PathBuf],
    ) -> Result<Self> {
        Ok(Self {
            folder: Arc::new(folder),
            allowed: AllowedPaths::new(allow_paths, [data].into_iter().chain(shared))?,
            addressed: quick_cache::sync::Cache::new(WORKER_FILES),
            managed: RwLock::default(),
            external: LakeTables::open(data)?,
            remote: RwLock::default(),
            swept: Mutex::default(),
            reprieve: None,
        })
    }

    /// Reads the footer of a file that a live snapshot names, or that is staged.
    pub fn blocks(&self, name: &FileName) -> Result<Blocks> {
        Blocks::open(self.folder.label(name, None))
    }

    /// Reads all of such a file, and fails if any of it is damaged.
    pub fn verify(&self, name: &FileName) -> Result<()> {
        self.open_own(name)?.read_whole(|_| Ok(()))
    }

    pub(super) fn open_own(&self, name: &FileName) -> Result<OpenFile> {
        OpenFile::open(self.folder.label(name, None), None)
    }

    /// The rows of `table` that came with an imported cube.
    pub fn list_copy(&self, table: &Table, copy: &LookupCopy) -> Arc<FileList> {
        let record = TableFile {
            file: copy.file.file.clone(),
            rows: copy.file.rows,
            bytes: copy.file.bytes,
            commit: Default::default(),
        };
        let file = DataFile::managed(&self.folder, &table.name.as_str().into(), &record);
        FileList::of(vec![Arc::new(file)])
    }

    /// Whether a read since the start has found the file damaged or missing.
    pub fn is_damaged(&self, name: &FileName) -> bool {
        self.folder.damage.files.read().contains(name)
    }

    /// A number that grows each time [`Self::is_damaged`] has become true of another file.
    pub fn damage_count(&self) -> u64 {
        self.folder.damage.finds.load(Ordering::SeqCst)
    }

    /// Starts a set of new files.
    pub fn stage(&self) -> Staging {
        Staging::new(self.folder.clone(), None)
    }

    /// Starts a worker's new files for the primary's [`Staging::ticket`]. No two calls give the same
    /// name, and the files are durable after [`Staging::sync`].
    pub fn stage_under(&self, ticket: Ticket) -> Staging {
        Staging::new(self.folder.clone(), Some(ticket))
    }

    /// A table's files now, behind a pointer that stays the same while they do.
    pub fn list(&self, snapshot: &Snapshot, table: &Table) -> Result<Arc<FileList>> {
        self.list_as(snapshot, table, None)
    }

    /// Looks at an external table's location now, however seldom the table asks for that.
    pub fn refresh(&self, snapshot: &Snapshot, table: &Table) -> Result<()> {
        self.list_as(snapshot, table, Some(Refresh::Always))
            .map(drop)
    }

    fn list_as(
        &self,
        snapshot: &Snapshot,
        table: &Table,
        refresh: Option<Refresh>,
    ) -> Result<Arc<FileList>> {
        match &table.source {
            Source::Managed => Ok(self.list_managed(table, snapshot.shared_files(table.oid))),
            Source::Shipped => Ok(FileList::of(Vec::new())),
            Source::Files(source) => {
                let refresh = refresh.unwrap_or(source.refresh);
                self.external.list(&self.allowed, table, source, refresh)
            }
            Source::Database(source) => Ok(self.list_remote(table.oid, source)),
        }
    }

    fn list_remote(&self, table: Oid, source: &DatabaseSource) -> Arc<FileList> {
        let is_same = |list: &&Arc<FileList>| {
            let known = list.files[0].remote_table();
            known.is_some_and(|known| known.source == *source)
        };
        if let Some(known) = self.remote.read().get(&table).filter(is_same) {
            return known.clone();
        }
        let list = RemoteTable::new(source.clone()).into_list();
        self.remote.write().insert(table, list.clone());
        list
    }

    /// Marks the start of a statement, for which no earlier answer of an object store will do.
    pub fn begin_statement(&self) {
        self.external.begin_statement();
    }

    /// What is at a location that no table need have yet.
    pub fn survey(&self, source: &mut FileSource, format: FileFormat) -> Result<Survey> {
        Survey::of(&self.allowed, source, format)
    }

    fn list_managed(&self, table: &Table, records: &Arc<Vec<TableFile>>) -> Arc<FileList> {
        let previous = match self.managed.read().get(&table.oid) {
            Some(known) if *known.name != table.name => None,
            Some(known) if Arc::ptr_eq(&known.records, records) => return known.list.clone(),
            known => known.map(|known| known.list.clone()),
        };
        let name = table.name.as_str().into();
        let file = |record| DataFile::managed(&self.folder, &name, record);
        let list = FileList::new(records.iter().map(file).collect(), previous.as_ref());
        let known = ManagedList {
            name,
            records: records.clone(),
            list: list.clone(),
        };
        self.managed.write().insert(table.oid, known);
        list
    }

    /// Forgets the lists of the tables that are gone.
    pub(super) fn forget_tables(&self, exists: impl Fn(Oid) -> bool) {
        self.external.sweep(&exists);
        self.managed.write().retain(|table, _| exists(*table));
        self.remote.write().retain(|table, _| exists(*table));
    }
}
