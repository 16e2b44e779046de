//! Tells damage from other failures to read, and remembers it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use object_store::path::Path as Key;
use parking_lot::RwLock;

use super::shared::Pin;
use crate::backend::{Bucket, unreadable};
use crate::catalog::FileName;
use crate::types::{Error, SqlState};

/// `EIO`, with which a disk answers for a sector that it has lost.
const LOST_SECTOR: i32 = 5;

/// The files that reads have found damaged or missing.
#[derive(Debug, Default)]
pub(super) struct Damage {
    pub files: RwLock<foldhash::HashSet<FileName>>,
    /// Grows after each addition to `files`.
    pub finds: AtomicU64,
    /// On shared storage.
    pub pin: OnceLock<Arc<Pin>>,
}

/// Which file is being read, for the errors.
#[derive(Clone, Debug)]
pub(super) struct Label {
    pub path: PathBuf,
    /// Where it is, if it is one of shared storage on S3.
    pub object: Option<Arc<(Bucket, Key)>>,
    /// None for an external file.
    pub own: Option<Own>,
}

/// A file that Orthant wrote.
#[derive(Clone, Debug)]
pub(super) struct Own {
    pub name: FileName,
    /// The name of the table whose rows it holds, if it holds any.
    pub table: Option<Arc<str>>,
    pub damage: Arc<Damage>,
}

impl Label {
    /// The error for a failed read. A passing cause, such as too many open files, is not damage.
    pub fn failed(&self, cause: io::Error) -> Error {
        let request = cause
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<Error>());
        match (cause.kind(), &self.own) {
            (kind, own)
                if let Some(error) = request
                    && (own.is_none() || kind == ErrorKind::Other) =>
            {
                error.clone()
            }
            (ErrorKind::InvalidData, _) => self.damaged("damaged", cause),
            (ErrorKind::UnexpectedEof, _) => self.damaged("damaged", "it has been cut short"),
            (ErrorKind::NotFound, Some(own)) if self.is_unmounted(own) => SqlState::IO_ERROR
                .error(format!("could not read {:?}", self.path))
                .detail("Its folder on the shared storage is not there."),
            (ErrorKind::NotFound, Some(own))
                if own.damage.pin.get().is_some_and(|pin| pin.has_lapsed()) =>
            {
                SqlState::SNAPSHOT_TOO_OLD
                    .error("snapshot too old")
                    .detail(format!(
                        "File {:?} was removed while this server was out of touch.",
                        self.path
                    ))
                    .hint("Run the transaction again.")
            }
            (ErrorKind::NotFound, Some(_)) => self.damaged("missing", cause),
            (_, Some(_)) if cause.raw_os_error() == Some(LOST_SECTOR) => {
                self.damaged("damaged", cause)
            }
            _ => unreadable(&self.path, cause),
        }
    }

    /// A shared file system can go away and come back with all its files.
    fn is_unmounted(&self, own: &Own) -> bool {
        let is_shared_folder = own.damage.pin.get().is_some() && self.object.is_none();
        is_shared_folder && self.path.parent().is_some_and(|folder| !folder.exists())
    }

    fn damaged(&self, state: &str, why: impl std::fmt::Display) -> Error {
        let (path, detail) = (&self.path, format!("It cannot be read: {why}."));
        let Some(own) = &self.own else {
            return SqlState::DATA_CORRUPTED
                .error(format!("file {path:?} is damaged, or of another format"))
                .detail(detail);
        };
        let error = match &own.table {
            Some(table) => SqlState::DATA_CORRUPTED
                .error(format!("file {path:?} of table \"{table}\" is {state}"))
                .hint("Copy the file from a backup, or drop the table and load it again."),
            None => SqlState::DATA_CORRUPTED.error(format!("file {path:?} is {state}")),
        };
        if own.damage.files.write().insert(own.name.clone()) {
            own.damage.finds.fetch_add(1, Ordering::SeqCst);
            tracing::error!("{error}: {why}");
        }
        error.detail(detail)
    }
}
