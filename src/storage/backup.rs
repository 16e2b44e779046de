//! Copies a snapshot to a backup, and a backup to a new data folder.
//!
//! A backup is `files/` and a manifest: a line with a checksum, then JSON that holds the catalog
//! and a checksum of each whole file. The manifest comes last, as the catalog does in a restore,
//! so a crash leaves a folder that both `restore` and `serve` refuse.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::OpenFile;
use super::checksum::invalid;
use super::folder::Folder;
use super::shared::Location;
use crate::backend::{Device, create_private, sync_path, unreadable, unwritable};
use crate::catalog::{
    Binding, CATALOG_FOLDER, FILES_FOLDER, FileName, Image, LOCK_FILE, PASSWORD_FILE, Snapshot,
    lock,
};
use crate::types::{Result, SqlState};

const MANIFEST: &str = "manifest";

#[derive(Serialize, Deserialize)]
struct Manifest {
    catalog: Image,
    /// These cover the files of format 1 too, which have no checksums of their own.
    files: BTreeMap<FileName, u64>,
    /// The generated password, without which no one could log in to the restored server.
    password: Option<String>,
}

/// How much was copied.
#[derive(Default)]
pub struct Copied {
    pub commit: u64,
    pub files: usize,
    pub bytes: u64,
}

/// Writes a backup of `catalog`, whose files the server of `data` keeps, to the folder `out`.
/// `on_damage` hears of a file that is damaged, before the backup fails.
pub fn back_up(
    data: &Path,
    catalog: Image,
    out: &Path,
    on_damage: impl FnOnce(&FileName),
) -> Result<Copied> {
    let nearest = std::path::absolute(out)?
        .ancestors()
        .find_map(|part| part.canonicalize().ok());
    if nearest
        .unwrap_or_default()
        .starts_with(data.canonicalize()?)
    {
        return Err(SqlState::INVALID_PARAMETER_VALUE
            .error(format!("{out:?} is inside the data folder"))
            .hint("Name a folder elsewhere with --out."));
    }
    let snapshot = catalog.snapshot()?;
    let password = match fs::read_to_string(data.join(PASSWORD_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        password => Some(password?),
    };
    let source = match Binding::read(data)? {
        Some(bound) => Location::parse(&bound.url, Device::default())?.files(),
        None => Folder::new(data.join(FILES_FOLDER), Device::default()),
    };
    let target = Target::claim(out)?;
    let copies = copy_files(&snapshot, &source, out);
    source.damage.files.read().iter().next().map(on_damage);
    let (files, copied) = copies?;
    let manifest = Manifest {
        catalog,
        files,
        password,
    };
    let json = serde_json::to_vec(&manifest).map_err(io::Error::from)?;
    let partial = out.join(MANIFEST).with_extension("partial");
    write_private(&partial, &[checksum_line(&json).as_bytes(), &json].concat())?;
    sync_path(out)?;
    fs::rename(partial, out.join(MANIFEST))?;
    target.keep()?;
    Ok(copied)
}

/// Makes the data folder `data` from a backup, checking every byte of it.
pub fn restore(backup: &Path, data: &Path) -> Result<Copied> {
    let manifest = read_manifest(backup)?;
    let snapshot = manifest.catalog.snapshot()?;
    let source = Folder::new(backup.join(FILES_FOLDER), Device::default());
    let target = Target::claim(data)?;
    let _lock = lock(data)?;
    let copies = copy_files(&snapshot, &source, data).and_then(|(files, copied)| {
        let differs = |(name, sum): &(&FileName, &u64)| manifest.files.get(*name) != Some(*sum);
        match files.iter().find(differs) {
            Some((name, _)) => {
                let cause = invalid("it does not match its checksum in the manifest");
                Err(source.label(name, None).failed(cause))
            }
            None => Ok(copied),
        }
    });
    let copied = copies.map_err(|error| match error.state {
        SqlState::DATA_CORRUPTED => error.hint("Restore another backup."),
        _ => error,
    })?;
    if let Some(password) = &manifest.password {
        write_private(&data.join(PASSWORD_FILE), password.as_bytes())?;
    }
    manifest.catalog.install(data)?;
    target.keep()?;
    Ok(copied)
}

fn read_manifest(backup: &Path) -> Result<Manifest> {
    let path = backup.join(MANIFEST);
    let text = fs::read(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => SqlState::UNDEFINED_FILE
            .error(format!("{backup:?} is not a whole backup"))
            .detail("It has no manifest, which a backup writes last."),
        _ => unreadable(&path, error),
    })?;
    let damaged = || SqlState::DATA_CORRUPTED.error(format!("file {path:?} is damaged"));
    match text.split_at_checked(checksum_line(&[]).len()) {
        Some((line, json)) if line == checksum_line(json).as_bytes() => {
            serde_json::from_slice(json).map_err(|error| damaged().detail(format!("{error}.")))
        }
        _ => Err(damaged().detail("It does not match its checksum.")),
    }
}

fn checksum_line(json: &[u8]) -> String {
    format!("{:016x}\n", xxh3_64(json))
}

/// Copies, checks and syncs each file that `snapshot` names. Returns a checksum of each.
fn copy_files(
    snapshot: &Snapshot,
    source: &Folder,
    to: &Path,
) -> Result<(BTreeMap<FileName, u64>, Copied)> {
    let mut tables: BTreeMap<_, Option<Arc<str>>> =
        snapshot.file_names().map(|name| (name, None)).collect();
    for table in snapshot.tables() {
        let name: Arc<str> = table.name.as_str().into();
        let files = snapshot.files(table.oid).iter();
        tables.extend(files.map(|file| (&file.file, Some(name.clone()))));
    }
    let (folder, mut sums, mut bytes) = (to.join(FILES_FOLDER), BTreeMap::new(), 0);
    for (name, table) in tables {
        if name.0.contains('/') {
            let message = format!("the catalog names a file outside its folder: {:?}", name.0);
            return Err(SqlState::DATA_CORRUPTED.error(message));
        }
        let file = OpenFile::open(source.label(name, table), None)?;
        let path = folder.join(&*name.0);
        let failed = |error| unwritable(&path, error);
        let (mut copy, mut digest) = (File::create_new(&path).map_err(failed)?, Xxh3::new());
        file.read_whole(|piece| {
            digest.update(piece);
            bytes += piece.len() as u64;
            copy.write_all(piece).map_err(failed)
        })?;
        copy.sync_all().map_err(failed)?;
        sums.insert(name.clone(), digest.digest());
    }
    sync_path(&folder)?;
    let copied = Copied {
        commit: snapshot.commit().0,
        files: sums.len(),
        bytes,
    };
    Ok((sums, copied))
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut options = OpenOptions::new();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    write().map_err(|error| unwritable(path, error))
}

/// A folder that was new or empty. Unless it is kept, a drop leaves it as it was found.
struct Target {
    path: PathBuf,
    is_new: bool,
    is_kept: bool,
}

impl Target {
    /// Also creates `files/`, which only one process can do, and which keeps a server out.
    fn claim(path: &Path) -> Result<Self> {
        let failed = |error| unwritable(path, error);
        let is_new = !path.try_exists().map_err(failed)?;
        create_private(path).map_err(failed)?;
        for entry in fs::read_dir(path).map_err(failed)? {
            // The top of a new file system has this.
            if entry?.file_name() != "lost+found" {
                return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                    .error(format!("folder {path:?} is not empty"))
                    .hint("Name a new or empty folder. Nothing is ever overwritten."));
            }
        }
        let files = fs::DirBuilder::new()
            .mode(0o700)
            .create(path.join(FILES_FOLDER));
        files.map_err(failed)?;
        Ok(Self {
            path: std::path::absolute(path)?,
            is_new,
            is_kept: false,
        })
    }

    fn keep(mut self) -> Result<()> {
        sync_path(&self.path)?;
        if let Some(parent) = self.path.parent().filter(|_| self.is_new) {
            sync_path(parent)?;
        }
        self.is_kept = true;
        Ok(())
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        // What makes the folder look whole goes first. Whatever cannot be removed is refused later.
        for name in [
            MANIFEST,
            CATALOG_FOLDER,
            PASSWORD_FILE,
            FILES_FOLDER,
            LOCK_FILE,
        ] {
            let path = self.path.join(name);
            for path in [&path, &path.with_extension("partial")] {
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
            }
        }
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}
