//! Writes a file that is not one of the store's, such as that of `COPY TO`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use tempfile::NamedTempFile;

use super::compression::{Compression, Compressor};
use crate::backend::{sync_path, unwritable};
use crate::types::Result;

/// A file that gets its name only once it is whole. Dropping it removes it, and a crash leaves it
/// under a name that starts with a dot.
pub struct NewFile {
    out: Box<dyn Compressor>,
    pub(super) hidden: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    pub fn create(path: PathBuf, compression: Compression) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(&path);
        let hidden = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        Ok(Self {
            out: compression.writer(hidden.as_file().try_clone()?)?,
            hidden,
            path,
        })
    }

    /// Syncs the file, and gives it its name.
    pub fn publish(mut self) -> Result<()> {
        let failed = |error| unwritable(&self.path, error);
        self.out.end().map_err(failed)?;
        self.hidden.as_file().sync_all().map_err(failed)?;
        self.hidden
            .persist(&self.path)
            .map_err(|error| failed(error.error))?;
        Ok(sync_path(self.path.parent().unwrap_or(&self.path))?)
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
