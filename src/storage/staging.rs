//! New files, between their creation and the commit that names them.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use parking_lot::Mutex;

use crate::catalog::{FileName, sync_path};
use crate::types::Result;

/// The folder of data files.
pub(super) struct Folder {
    pub path: PathBuf,
    /// Random for each start of the server, so that no name comes back.
    run: u64,
    created: AtomicU64,
    /// The files of every [`Staging`] that is alive.
    pub staged: Mutex<foldhash::HashSet<FileName>>,
    /// How many times files have stopped being staged.
    pub releases: AtomicU64,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            run: rand::random(),
            created: AtomicU64::new(0),
            staged: Mutex::default(),
            releases: AtomicU64::new(0),
        }
    }
}

/// Some new files, which the sweep leaves alone for as long as this lives.
///
/// A crash or a drop leaves files that no commit names, and the next sweep removes them.
pub struct Staging {
    folder: Arc<Folder>,
    files: Mutex<Vec<FileName>>,
}

/// A Parquet file that is being written.
pub struct FileWriter {
    name: FileName,
    writer: ArrowWriter<File>,
}

impl Staging {
    pub(super) fn new(folder: Arc<Folder>) -> Self {
        Self {
            folder,
            files: Mutex::default(),
        }
    }

    /// Starts a file.
    pub fn writer(&self, schema: SchemaRef, properties: WriterProperties) -> Result<FileWriter> {
        let folder = &self.folder;
        let number = folder.created.fetch_add(1, Ordering::Relaxed);
        let name = FileName(format!("{:016x}-{number}.parquet", folder.run).into());
        folder.staged.lock().insert(name.clone());
        self.files.lock().push(name.clone());
        let file = File::create_new(folder.path.join(&*name.0))?;
        let writer = ArrowWriter::try_new(file, schema, Some(properties))?;
        Ok(FileWriter { name, writer })
    }

    /// Makes the finished files and their names survive a loss of power.
    pub fn sync(&self) -> Result<()> {
        let files = self.files.lock().clone();
        for name in &files {
            sync_path(&self.folder.path.join(&*name.0))?;
        }
        if !files.is_empty() {
            sync_path(&self.folder.path)?;
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut staged = self.folder.staged.lock();
        for name in self.files.get_mut() {
            staged.remove(name);
        }
        self.folder.releases.fetch_add(1, Ordering::SeqCst);
    }
}

impl FileWriter {
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.writer.write(batch)?)
    }

    /// Completes the file, without syncing it, and returns its name, rows and bytes.
    pub fn finish(mut self) -> Result<(FileName, u64, u64)> {
        let rows = self.writer.finish()?.file_metadata().num_rows();
        Ok((self.name, rows as u64, self.writer.bytes_written() as u64))
    }
}
