//! A disk that fails its Nth operation, and knows what a loss of power would leave on it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

use orthant::backend::{Interceptor, Operation};
use parking_lot::Mutex;

use super::{Contents, contents, files_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One operation reports an error. It has its effect all the same.
    Error,
    /// From that operation on only removals work, until [`FailingDisk::repair`].
    Full,
    /// From that operation on nothing works, and what was not synced is lost.
    Crash,
}

pub struct FailingDisk {
    data: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The fault to come, and how many operations succeed before it.
    armed: Option<(Fault, usize)>,
    /// The operation that it struck first.
    struck: Option<String>,
    has_failed_catalog: bool,
    /// The data files that their folder listed when it was last synced.
    listed: BTreeSet<PathBuf>,
    /// Each data file's length when it was last synced.
    lengths: BTreeMap<PathBuf, u64>,
    /// The catalog's folder when it was last synced.
    catalog: Contents,
}

impl FailingDisk {
    /// A disk on which all that is in `data` now has been synced.
    pub fn new(data: &Path) -> Self {
        let files = if data.join("files").exists() {
            files_in(data)
        } else {
            Vec::new()
        };
        let lengths = files
            .iter()
            .map(|file| (file.clone(), file.metadata().unwrap().len()));
        let state = State {
            lengths: lengths.collect(),
            listed: files.into_iter().collect(),
            catalog: contents(&data.join("catalog")),
            ..State::default()
        };
        Self {
            data: data.to_owned(),
            state: Mutex::new(state),
        }
    }

    /// Lets `count` more operations succeed, and then fails.
    pub fn arm(&self, fault: Fault, count: usize) {
        self.state.lock().armed = Some((fault, count));
    }

    /// Frees space, and calls off a fault that has not come.
    pub fn repair(&self) {
        self.state.lock().armed = None;
    }

    /// The operation that failed first, if one has.
    pub fn struck(&self) -> Option<String> {
        self.state.lock().struck.clone()
    }

    pub fn has_failed_catalog(&self) -> bool {
        self.state.lock().has_failed_catalog
    }

    /// What the next start would find, after `fault`. A crash spares only removals of what it drops.
    pub fn left_by(&self, fault: Fault) -> Contents {
        let state = self.state.lock();
        let mut left = contents(&self.data);
        if fault == Fault::Crash {
            left.retain(|path, bytes| {
                if !path.starts_with("files") {
                    return !path.starts_with("catalog");
                }
                let path = self.data.join(path);
                bytes.truncate(
                    state
                        .lengths
                        .get(&path)
                        .map_or(0, |length| *length as usize),
                );
                state.listed.contains(&path)
            });
            let catalog = state.catalog.iter();
            left.extend(
                catalog.map(|(path, bytes)| (Path::new("catalog").join(path), bytes.clone())),
            );
        }
        left
    }
}

impl State {
    /// The fault that strikes this operation, if one does.
    fn fault_of(&mut self, operation: Operation) -> Option<Fault> {
        let (fault, left) = self.armed.as_mut()?;
        let fault = *fault;
        if fault == Fault::Full && matches!(operation, Operation::Remove(_)) {
            return None;
        }
        if *left > 0 {
            *left -= 1;
            return None;
        }
        self.armed.take_if(|_| fault == Fault::Error);
        self.struck.get_or_insert_with(|| format!("{operation:?}"));
        self.has_failed_catalog |=
            matches!(operation, Operation::WriteCatalog | Operation::SyncCatalog);
        Some(fault)
    }
}

impl Interceptor for FailingDisk {
    fn intercept(
        &self,
        operation: Operation,
        perform: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        match (state.fault_of(operation), operation) {
            (Some(Fault::Error), _) => return perform().and(Err(Error::other("the disk failed"))),
            (Some(Fault::Full), _) => return Err(ErrorKind::StorageFull.into()),
            (Some(Fault::Crash), _) => return Err(Error::other("the power is off")),
            (None, Operation::Sync(path)) if path.is_dir() => {
                state.listed = files_in(&self.data).into_iter().collect();
            }
            (None, Operation::Sync(path)) => {
                state
                    .lengths
                    .insert(path.to_owned(), path.metadata()?.len());
            }
            (None, Operation::SyncCatalog) => {
                perform()?;
                state.catalog = contents(&self.data.join("catalog"));
            }
            (None, _) => perform()?,
        }
        Ok(())
    }
}
