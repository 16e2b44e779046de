//! The one path of every operation that changes the stored data.

use std::fs::{self, File};
use std::io::{Result, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

/// One change to the data folder.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    Create(&'a Path),
    Write(&'a Path),
    /// Of a file's bytes, or of a folder's list of names.
    Sync(&'a Path),
    Remove(&'a Path),
    /// One batch of records.
    WriteCatalog,
    SyncCatalog,
}

/// Stands between a database and its disk, so that a test can fail any operation.
pub trait Interceptor: Send + Sync {
    /// Calls `perform` at most once. An operation that creates or writes succeeds only through it.
    fn intercept(
        &self,
        operation: Operation,
        perform: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()>;
}

/// The disk. No setting of a server gives it an [`Interceptor`].
#[derive(Clone, Default)]
pub struct Device(Option<Arc<dyn Interceptor>>);

impl Device {
    pub fn intercepted(interceptor: Arc<dyn Interceptor>) -> Self {
        Self(Some(interceptor))
    }

    pub fn run(&self, operation: Operation, mut perform: impl FnMut() -> Result<()>) -> Result<()> {
        match &self.0 {
            Some(interceptor) => interceptor.intercept(operation, &mut perform),
            None => perform(),
        }
    }

    /// Creates a file that must not exist.
    pub fn create(&self, path: &Path) -> Result<File> {
        let mut file = None;
        self.run(Operation::Create(path), || {
            file = Some(File::create_new(path)?);
            Ok(())
        })?;
        file.ok_or_else(|| std::io::Error::other("the file was not created"))
    }

    /// Appends to `file`, which is at `path`.
    pub fn write(&self, path: &Path, mut file: &File, bytes: &[u8]) -> Result<()> {
        self.run(Operation::Write(path), || file.write_all(bytes))
    }

    /// As [`sync_path`].
    pub fn sync(&self, path: &Path) -> Result<()> {
        self.run(Operation::Sync(path), || sync_path(path))
    }

    pub fn remove(&self, path: &Path) -> Result<()> {
        self.run(Operation::Remove(path), || fs::remove_file(path))
    }
}

/// Makes a file's bytes, or a folder's list of names, survive a loss of power.
pub fn sync_path(path: &Path) -> Result<()> {
    File::open(path)?.sync_all()
}

/// Creates a folder and its missing parents, for their owner alone.
pub fn create_private(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(true).mode(0o700).create(folder)
}
