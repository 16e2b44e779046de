//! Delta tables. `delta_kernel` replays the log, and the files that it names are read like any other.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::schema::{ColumnMetadataKey, MetadataValue};
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{Snapshot, SnapshotRef};
use itertools::Itertools;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore};
use roaring::RoaringTreemap;
use url::Url;

use super::confined::Confined;
use super::engine::StoreEngine;
use super::folder::Site;
use super::names::DELTA_LOG;
use super::partitions;
use crate::backend::{Object, find_object, without_reply};
use crate::catalog::Column;
use crate::storage::file::Place;
use crate::storage::{DataFile, holds};
use crate::types::{Error, PgType, Result, SqlState, refuse_clauses};

/// The last commit that was read.
pub(super) struct DeltaLog {
    store: Arc<dyn ObjectStore>,
    root: Url,
    version: u64,
    commit: Option<ObjectMeta>,
}

/// One version of a table.
struct Replay {
    log: DeltaLog,
    engine: StoreEngine,
    snapshot: SnapshotRef,
}

impl DeltaLog {
    /// The table's columns, each with the name that its files use.
    pub fn columns(site: &Site) -> Result<Vec<(Field, String)>> {
        Replay::open(site)?.columns()
    }

    /// The table's files. Fails unless it still has `columns`.
    pub fn read(site: &Site, columns: &[Column]) -> Result<(Self, Vec<DataFile>)> {
        let replay = Replay::open(site)?;
        let typed = |(field, stored)| Some((stored, PgType::of_field(&field)?));
        let types = replay
            .columns()?
            .into_iter()
            .filter_map(typed)
            .collect_vec();
        for column in columns {
            if !types
                .iter()
                .any(|(stored, found)| *stored == column.stored && holds(column.pg_type, *found))
            {
                return Err(SqlState::DATATYPE_MISMATCH
                    .error(format!(
                        "the Delta table at {} has no column \"{}\" that {} can hold",
                        replay.log.root, column.name, column.pg_type
                    ))
                    .hint(
                        "Drop the column, and add it again if the table has it with another type.",
                    ));
            }
        }
        let files = replay
            .logged_files()
            .map_err(|error| failed(&replay.log.root, &error))?;
        let files = files
            .into_iter()
            .map(|file| replay.file(site, file, &types));
        let mut files: Vec<DataFile> = files.try_collect()?;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((replay.log, files))
    }

    /// Costs two requests, however large the table. The second shows one that was made afresh.
    pub fn is_current(&self) -> Result<bool> {
        Ok(self.commit.is_some()
            && self.find_commit(self.version + 1)?.is_none()
            && self.find_commit(self.version)? == self.commit)
    }

    fn find_commit(&self, version: u64) -> Result<Option<ObjectMeta>> {
        let url = self.root.join(&format!("{DELTA_LOG}/{version:020}.json"));
        let url = url.map_err(|error| failed(&self.root, &error))?;
        find_object(&self.store, &key_of(&url)?, url.as_str().into())
    }
}

impl Replay {
    fn open(site: &Site) -> Result<Self> {
        let invalid = || SqlState::INVALID_PARAMETER_VALUE.error("the location is not a valid URL");
        let (store, root): (Arc<dyn ObjectStore>, _) = match site {
            Site::Local(allowed, path) => {
                let root = Url::from_directory_path(allowed.resolve(path)?);
                (
                    Arc::new(Confined(allowed.clone(), LocalFileSystem::new())),
                    root.map_err(|()| invalid())?,
                )
            }
            Site::S3(bucket, key) => {
                let mut root =
                    Url::parse(&format!("s3://{}/", bucket.name)).map_err(|_| invalid())?;
                root.path_segments_mut()
                    .map_err(|()| invalid())?
                    .pop_if_empty()
                    .extend(key.split('/'));
                (bucket.store.clone(), root)
            }
        };
        let engine = StoreEngine::new(store.clone());
        let snapshot = Snapshot::builder_for(&root).build(&engine);
        let snapshot = snapshot.map_err(|error| failed(&root, &error))?;
        let mut log = DeltaLog {
            store,
            root,
            version: snapshot.version(),
            commit: None,
        };
        log.commit = log.find_commit(log.version)?;
        Ok(Self {
            log,
            engine,
            snapshot,
        })
    }

    fn columns(&self) -> Result<Vec<(Field, String)>> {
        let mode = self.snapshot.table_properties().column_mapping_mode;
        refuse_clauses(&[(
            mode == Some(ColumnMappingMode::Id),
            "a Delta table that maps its columns by id",
        )])?;
        let is_mapped = mode == Some(ColumnMappingMode::Name);
        let schema = self.snapshot.schema();
        let columns = schema.fields().map(|field| {
            let stored = match field.get_config_value(&ColumnMetadataKey::ColumnMappingPhysicalName)
            {
                Some(MetadataValue::String(physical)) if is_mapped => physical,
                _ => field.name(),
            };
            Ok((Field::try_from_kernel(field)?, stored.clone()))
        });
        columns.collect()
    }

    fn logged_files(&self) -> delta_kernel::KernelResult<Vec<ScanFile>> {
        let (scan, mut files) = (self.snapshot.clone().scan_builder().build()?, Vec::new());
        for some in scan.scan_metadata(&self.engine)? {
            files = some?.visit_scan_files(files, Vec::push)?;
        }
        Ok(files)
    }

    fn file(&self, site: &Site, logged: ScanFile, types: &[(String, PgType)]) -> Result<DataFile> {
        let (root, bytes) = (&self.log.root, logged.size as u64);
        let url = root
            .join(&logged.path)
            .map_err(|error| failed(root, &error))?;
        let (path, place): (PathBuf, _) = match (site, url.scheme(), url.to_file_path()) {
            (Site::Local(allowed, _), "file", Ok(path)) => {
                (allowed.resolve(&path)?, Place::Local(None))
            }
            (Site::S3(bucket, _), "s3" | "s3a", _) if url.host_str() == Some(&bucket.name) => {
                let (bucket, key) = (bucket.clone(), key_of(&url)?);
                (
                    bucket.path(&key),
                    Place::Object(Object {
                        bucket,
                        key,
                        bytes,
                        tag: None,
                    }),
                )
            }
            _ => {
                return Err(SqlState::FEATURE_NOT_SUPPORTED.error(format!(
                    "the Delta table at {root} has a file in another store: {url}"
                )));
            }
        };
        let deleted = logged.dv_info.get_row_indexes(&self.engine, root);
        let deleted = deleted.map_err(|error| failed(root, &error))?;
        let deleted: RoaringTreemap = deleted.into_iter().flatten().collect();
        let values = logged.partition_values.iter().sorted().collect_vec();
        let mut contents = format!("{bytes} {} {values:?}", logged.modification_time).into_bytes();
        contents.extend(deleted.iter().flat_map(u64::to_le_bytes));
        let mut file = DataFile::new(path, bytes, place, &contents);
        file.deleted = deleted;
        for (stored, pg_type) in types {
            if let Some(text) = logged.partition_values.get(stored) {
                let text = Some(text.as_str()).filter(|text| !text.is_empty());
                file.constants
                    .push((stored.clone(), partitions::value(text, *pg_type)?));
            }
        }
        Ok(file)
    }
}

fn key_of(url: &Url) -> Result<Key> {
    Key::from_url_path(url.path()).map_err(|error| failed(url, &error))
}

fn failed(root: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    SqlState::IO_ERROR.error(format!(
        "could not read the Delta table at {root}: {}",
        without_reply(error)
    ))
}
