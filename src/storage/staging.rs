//! New files, between their creation and the commit that names them.

use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::file::properties::WriterProperties;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::checksum::{NAME_PREFIX, Summer};
use super::folder::{Folder, Output};
use super::{Chunk, DataFile, Encoder};
use crate::catalog::FileName;
use crate::limits::FILE_BUFFER_BYTES;
use crate::types::Result;

/// Some new files, which the sweep leaves alone for as long as this lives.
///
/// A crash or a drop leaves files that no commit names, and the next sweep removes them.
pub struct Staging {
    folder: Arc<Folder>,
    files: Mutex<Vec<FileName>>,
    /// The one that it has given out.
    given: OnceLock<Ticket>,
    /// The one that its files are named under.
    under: Option<Ticket>,
}

/// The start of the names of files that another process writes for a [`Staging`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket(u64, u64);

impl Ticket {
    pub(super) fn prefix(self) -> String {
        format!("{NAME_PREFIX}{:016x}-{}-", self.0, self.1)
    }
}

/// A Parquet file that is being written.
pub struct FileWriter {
    name: FileName,
    writer: Encoder<Sink>,
}

/// Takes a file's bytes, and sums them on their way to the disk.
pub(super) struct Sink {
    output: Output,
    summer: Summer,
    pending: Vec<u8>,
    written: u64,
    /// Whether the footer is on its way. It is held back, since the checksums go before it.
    is_ending: bool,
}

impl Staging {
    pub(super) fn new(folder: Arc<Folder>, under: Option<Ticket>) -> Self {
        Self {
            folder,
            files: Mutex::default(),
            given: OnceLock::new(),
            under,
        }
    }

    /// What a worker gives to [`super::Store::stage_under`]. The sweep spares the files that are
    /// written under it for as long as this lives.
    pub fn ticket(&self) -> Ticket {
        *self.given.get_or_init(|| {
            let folder = &self.folder;
            let ticket = Ticket(folder.run, folder.created.fetch_add(1, Ordering::Relaxed));
            folder.tickets.lock().insert(ticket);
            ticket
        })
    }

    /// Starts a file.
    pub fn writer(&self, schema: SchemaRef, properties: WriterProperties) -> Result<FileWriter> {
        let (name, sink) = self.sink()?;
        let writer = Encoder::new(sink, schema, properties)?;
        Ok(FileWriter { name, writer })
    }

    /// Starts a file whose bytes are already encoded.
    pub(super) fn sink(&self) -> Result<(FileName, Sink)> {
        let folder = &self.folder;
        let number = folder.created.fetch_add(1, Ordering::Relaxed);
        let prefix = self.under.map_or(NAME_PREFIX.into(), Ticket::prefix);
        let name = FileName(format!("{prefix}{:016x}-{number}.parquet", folder.run).into());
        folder.staged.lock().insert(name.clone());
        self.files.lock().push(name.clone());
        let sink = Sink {
            output: folder.create(&name)?,
            summer: Summer::default(),
            pending: Vec::new(),
            written: 0,
            is_ending: false,
        };
        Ok((name, sink))
    }

    /// Makes the finished files and their names survive a loss of power.
    pub fn sync(&self) -> Result<()> {
        let files = self.files.lock().clone();
        self.folder.sync(&files)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut staged = self.folder.staged.lock();
        for name in self.files.get_mut() {
            staged.remove(name);
        }
        if let Some(ticket) = self.given.get() {
            self.folder.tickets.lock().remove(ticket);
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

    /// As [`Encoder::copy_group`].
    pub fn copy_group(&mut self, source: &DataFile, index: usize) -> Result<bool> {
        self.writer.copy_group(source, index)
    }

    /// Completes the file, without syncing it, and returns its name, rows and bytes.
    pub fn finish(mut self) -> Result<(FileName, u64, u64)> {
        self.writer.end_row_group()?;
        self.writer.file.inner_mut().is_ending = true;
        let rows = self.writer.finish()?;
        self.writer.file.flush()?;
        let bytes = self.writer.file.inner_mut().end_with(&self.name, &[])?;
        Ok((self.name, rows, bytes))
    }
}

impl Sink {
    /// Adds what is left of the footer, completes the file, and returns its size.
    pub(super) fn end_with(&mut self, name: &FileName, footer: &[u8]) -> Result<u64> {
        self.pending.extend_from_slice(footer);
        self.summer.finish(name, &mut self.pending)?;
        self.write_pending()?;
        self.output.finish()?;
        Ok(self.written)
    }

    fn write_pending(&mut self) -> io::Result<()> {
        self.output.write(&self.pending)?;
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
