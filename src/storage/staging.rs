//! New files, between their creation and the commit that names them.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::file::properties::WriterProperties;
use parking_lot::Mutex;

use super::checksum::{NAME_PREFIX, Summer};
use super::damage::{Damage, Label, Own};
use super::{Chunk, Encoder};
use crate::catalog::{Device, FileName};
use crate::limits::FILE_BUFFER_BYTES;
use crate::types::Result;

/// The folder of data files.
pub(super) struct Folder {
    pub path: PathBuf,
    pub device: Device,
    pub damage: Arc<Damage>,
    /// Random for each start of the server, so that no name comes back.
    run: u64,
    created: AtomicU64,
    /// The files of every [`Staging`] that is alive.
    pub staged: Mutex<foldhash::HashSet<FileName>>,
    /// How many times files have stopped being staged.
    pub releases: AtomicU64,
}

impl Folder {
    pub fn new(path: PathBuf, device: Device) -> Self {
        Self {
            path,
            device,
            damage: Arc::default(),
            run: rand::random(),
            created: AtomicU64::new(0),
            staged: Mutex::default(),
            releases: AtomicU64::new(0),
        }
    }

    pub fn path_of(&self, name: &FileName) -> PathBuf {
        self.path.join(&*name.0)
    }

    /// The label of one of the files, which holds rows of `table` if there is one.
    pub fn label(&self, name: &FileName, table: Option<Arc<str>>) -> Label {
        Label {
            path: self.path_of(name),
            own: Some(Own {
                name: name.clone(),
                table,
                damage: self.damage.clone(),
            }),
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
    writer: Encoder<Sink>,
}

/// Takes a file's bytes, and sums them on their way to the disk.
struct Sink {
    file: File,
    path: PathBuf,
    device: Device,
    summer: Summer,
    pending: Vec<u8>,
    written: u64,
    /// Whether the footer is on its way. It is held back, since the checksums go before it.
    is_ending: bool,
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
        let name = FileName(format!("{NAME_PREFIX}{:016x}-{number}.parquet", folder.run).into());
        folder.staged.lock().insert(name.clone());
        self.files.lock().push(name.clone());
        let path = folder.path_of(&name);
        let sink = Sink {
            file: folder.device.create(&path)?,
            path,
            device: folder.device.clone(),
            summer: Summer::default(),
            pending: Vec::new(),
            written: 0,
            is_ending: false,
        };
        let writer = Encoder::new(sink, schema, properties)?;
        Ok(FileWriter { name, writer })
    }

    /// Makes the finished files and their names survive a loss of power.
    pub fn sync(&self) -> Result<()> {
        let files = self.files.lock().clone();
        for name in &files {
            self.folder.device.sync(&self.folder.path_of(name))?;
        }
        if !files.is_empty() {
            self.folder.device.sync(&self.folder.path)?;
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
        self.writer.write(batch)
    }

    pub fn write_group(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        self.writer.write_group(chunks)
    }

    /// Completes the file, without syncing it, and returns its name, rows and bytes.
    pub fn finish(mut self) -> Result<(FileName, u64, u64)> {
        self.writer.end_row_group()?;
        self.writer.file.inner_mut().is_ending = true;
        let rows = self.writer.finish()?;
        self.writer.file.flush()?;
        let sink = self.writer.file.inner_mut();
        sink.summer.finish(&self.name, &mut sink.pending)?;
        sink.write_pending()?;
        Ok((self.name, rows, sink.written))
    }
}

impl Sink {
    fn write_pending(&mut self) -> io::Result<()> {
        self.device.write(&self.path, &self.file, &self.pending)?;
        self.written += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }
}

impl Write for Sink {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<usize> {
        if !self.is_ending {
            if self.pending.len() == FILE_BUFFER_BYTES {
                self.summer.add(&self.pending);
                self.write_pending()?;
            }
            bytes = &bytes[..bytes.len().min(FILE_BUFFER_BYTES - self.pending.len())];
        }
        self.pending.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
