//! The one gateway to data files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};

use super::external::{AllowedPaths, Listing};
use super::file::unreadable;
use super::staging::Folder;
use super::{DataFile, FileList, Staging};
use crate::catalog::{Catalog, FileName, Oid, Snapshot, Source, Table, TableFile, sync_path};
use crate::types::Result;

/// The files of the data folder, and those of external tables. Every method may block.
pub struct Store {
    folder: Arc<Folder>,
    allowed: AllowedPaths,
    managed: RwLock<HashMap<Oid, ManagedList>>,
    external: RwLock<HashMap<Oid, Arc<Listing>>>,
    /// The count of releases and the live snapshots' ids that the last sweep saw.
    swept: Mutex<Option<(u64, Vec<u64>)>>,
}

/// A managed table's latest list, and the records that it was made from.
struct ManagedList {
    records: Arc<Vec<TableFile>>,
    list: Arc<FileList>,
}

impl Store {
    /// Opens the store of a data folder, whose catalog the caller has already locked.
    pub fn open(data: &Path, allow_paths: &[PathBuf]) -> Result<Self> {
        let path = std::path::absolute(data.join("files"))?;
        fs::create_dir_all(&path)?;
        sync_path(data)?;
        Ok(Self {
            folder: Arc::new(Folder::new(path)),
            allowed: AllowedPaths::new(allow_paths)?,
            managed: RwLock::default(),
            external: RwLock::default(),
            swept: Mutex::default(),
        })
    }

    /// Opens a file that a live snapshot names, or that is staged.
    pub fn open_file(&self, name: &FileName) -> Result<File> {
        let path = self.folder.path.join(&*name.0);
        File::open(&path).map_err(|error| unreadable(&path, error))
    }

    /// Starts a set of new files.
    pub fn stage(&self) -> Staging {
        Staging::new(self.folder.clone())
    }

    /// A table's files now, behind a pointer that stays the same while they do.
    pub fn list(&self, snapshot: &Snapshot, table: &Table) -> Result<Arc<FileList>> {
        match &table.source {
            Source::Managed => Ok(self.list_managed(table.oid, snapshot.shared_files(table.oid))),
            Source::Parquet { location } => self.list_external(table.oid, location),
        }
    }

    /// The Parquet files at a location that no table need have yet.
    pub fn list_location(&self, location: &Path) -> Result<Arc<FileList>> {
        Ok(Listing::read(&self.allowed, location, None)?.list)
    }

    fn list_managed(&self, table: Oid, records: &Arc<Vec<TableFile>>) -> Arc<FileList> {
        let previous = match self.managed.read().get(&table) {
            Some(known) if Arc::ptr_eq(&known.records, records) => return known.list.clone(),
            known => known.map(|known| known.list.clone()),
        };
        let file = |record| DataFile::managed(&self.folder.path, record);
        let list = FileList::new(records.iter().map(file).collect(), previous.as_ref());
        let known = ManagedList {
            records: records.clone(),
            list: list.clone(),
        };
        self.managed.write().insert(table, known);
        list
    }

    fn list_external(&self, table: Oid, location: &Path) -> Result<Arc<FileList>> {
        let known = self.external.read().get(&table).cloned();
        let previous = match &known {
            Some(known) if known.is_current() => return Ok(known.list.clone()),
            known => known.as_ref().map(|known| &known.list),
        };
        let listing = Listing::read(&self.allowed, location, previous)?;
        let list = listing.list.clone();
        self.external.write().insert(table, Arc::new(listing));
        Ok(list)
    }

    /// Removes the files that are not staged and that no live snapshot names.
    ///
    /// A crash leaves some of them for the next sweep.
    pub fn sweep(&self, catalog: &Catalog) -> Result<()> {
        let ids = |live: &[Arc<Snapshot>]| live.iter().map(|snapshot| snapshot.id()).collect();
        let mut swept = self.swept.lock();
        let releases = self.folder.releases.load(Ordering::SeqCst);
        if *swept == Some((releases, ids(&catalog.live_snapshots()))) {
            return Ok(());
        }
        // A file is staged, then created, then named by a snapshot, then released. Looking in the
        // order folder, staged, snapshots therefore cannot miss one that is on its way.
        let mut garbage = HashSet::default();
        for entry in fs::read_dir(&self.folder.path)? {
            if let Some(name) = entry?.file_name().to_str() {
                garbage.insert(FileName(name.into()));
            }
        }
        garbage.retain(|name| name.0.ends_with(".parquet"));
        for name in self.folder.staged.lock().iter() {
            garbage.remove(name);
        }
        let live = catalog.live_snapshots();
        for name in live.iter().flat_map(|snapshot| snapshot.file_names()) {
            garbage.remove(name);
        }
        for name in garbage {
            fs::remove_file(self.folder.path.join(&*name.0))?;
        }
        let exists = |table: &Oid| live.iter().any(|s| s.table_by_oid(*table).is_some());
        self.managed.write().retain(|table, _| exists(table));
        self.external.write().retain(|table, _| exists(table));
        *swept = Some((releases, ids(&live)));
        Ok(())
    }
}
