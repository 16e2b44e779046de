//! Ties a data folder to the database on shared storage, founding that if there is none.

use std::fs::File;
use std::path::Path;

use foldhash::HashSet;

use super::Location;
use crate::backend::{Device, Shelf, create_private, sync_path, unwritable};
use crate::catalog::{
    Binding, CATALOG_FOLDER, FILES_FOLDER, FileName, Image, found, identity, lock,
};
use crate::storage::OpenFile;
use crate::storage::folder::Folder;
use crate::types::{Error, Result, SqlState};

const PROBES: &str = "probes";

/// Returns the database's identity, and the lock on `data`.
///
/// The folder is tied last, so a crash leaves a database that was in it whole and in use.
pub fn join(data: &Path, url: &str, location: &Location, may_found: bool) -> Result<(u64, File)> {
    if let Some(top) = location.local() {
        prepare(top, data, may_found)?;
    }
    let (shelf, bound) = (location.shelf(), Binding::read(data)?);
    let is_local = bound.is_none() && data.join(CATALOG_FOLDER).try_exists()?;
    let (stopped, locked) = match is_local {
        true => (Some(Image::of_stopped(data)?), None),
        false => (None, Some(lock(data)?)),
    };
    check_conditional_put(&*shelf, url)?;
    let database = match (identity(&*shelf)?, &bound, &stopped) {
        (there, Some(bound), _) if there != Some(bound.database) => {
            return Err(
                refusal(format!("data folder {data:?} belongs to other storage"))
                    .detail(format!(
                        "Its database was at {}, and {url} does not hold it.",
                        bound.url
                    ))
                    .hint("Correct --storage, or name an empty folder with --data."),
            );
        }
        (Some(database), _, None) => database,
        (Some(_), _, Some(_)) => return Err(two_databases(data, url)),
        (None, ..) if !may_found => return Err(no_database(url)),
        (None, _, Some((image, _))) => {
            move_up(data, image, location, url)?;
            found(&*shelf, image.clone())?.ok_or_else(|| two_databases(data, url))?
        }
        (None, _, None) => {
            let has_files = !location.files().list()?.is_empty();
            let founded = match has_files {
                true => None,
                false => found(&*shelf, Image::default().migrated(data)?)?,
            };
            // Another server may have been founding one meanwhile.
            founded
                .or(identity(&*shelf)?)
                .ok_or_else(|| stray_files(url))?
        }
    };
    let url = url.to_owned();
    let binding = Binding { url, database };
    if bound.as_ref() != Some(&binding) {
        binding.write(data)?;
    }
    drop(stopped);
    Ok((database, locked.map_or_else(|| lock(data), Ok)?))
}

fn prepare(top: &Path, data: &Path, may_found: bool) -> Result<()> {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path));
    if real(top)?.starts_with(real(data)?) || real(data)?.starts_with(real(top)?) {
        return Err(SqlState::CONFIG_FILE_ERROR
            .error("the storage and the data folder must be apart")
            .hint("Name a folder with --data that is neither inside the storage nor around it."));
    }
    let files = top.join(FILES_FOLDER);
    if files.try_exists()? {
        return Ok(());
    }
    if !may_found {
        return Err(no_database(&top.to_string_lossy()));
    }
    create_private(&files).map_err(|error| unwritable(top, error))?;
    Ok(real(top)?.ancestors().take(2).try_for_each(sync_path)?)
}

/// Some stores take the condition and ignore it, which would let two primaries commit.
fn check_conditional_put(shelf: &dyn Shelf, url: &str) -> Result<()> {
    let name = format!("{:016x}", rand::random::<u64>());
    let key = format!("{PROBES}/{name}");
    shelf.create(&key, "first".into())?;
    let is_honoured = !shelf.create(&key, "second".into())?
        && shelf.get(&key)?.is_some_and(|bytes| bytes == "first");
    shelf.remove(PROBES, &[name])?;
    match is_honoured {
        true => Ok(()),
        false => Err(refusal(format!("{url} does not honour a conditional put"))
            .detail("It let an object be created twice, so two servers could both commit.")
            .hint("Use a store that supports If-None-Match on PUT.")),
    }
}

/// Copies the files of a local database, checking each. Those of an earlier try are replaced.
fn move_up(data: &Path, image: &Image, location: &Location, url: &str) -> Result<()> {
    let names: HashSet<FileName> = image.snapshot()?.file_names().cloned().collect();
    let local = Folder::new(data.join(FILES_FOLDER), Device::default());
    let shared = location.files();
    let earlier = shared.list()?;
    if !earlier.is_subset(&names) {
        return Err(stray_files(url));
    }
    tracing::warn!("copying the database in {data:?} to {url}");
    shared.remove(&earlier)?;
    for name in &names {
        let file = OpenFile::open(local.label(name, None), None)?;
        let mut copy = shared.create(name)?;
        file.read_whole(|piece| Ok(copy.write(piece)?))?;
        copy.finish()?;
    }
    shared.sync(&Vec::from_iter(names))
}

fn refusal(message: String) -> Error {
    SqlState::NOT_IN_PREREQUISITE_STATE.error(message)
}

fn no_database(url: &str) -> Error {
    refusal(format!("{url} holds no database")).hint("Start the primary first.")
}

fn two_databases(data: &Path, url: &str) -> Error {
    refusal(format!("both data folder {data:?} and {url} hold a database"))
        .hint("To serve the one on the storage, name an empty folder with --data. To move the other up, name empty storage.")
}

fn stray_files(url: &str) -> Error {
    refusal(format!("{url} has data files but no catalog")).hint("Name empty storage.")
}
