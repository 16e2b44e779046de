//! An open Parquet file, of which no byte reaches a decoder before its checksum is checked.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use datafusion::parquet::errors::{ParquetError, Result as ParquetResult};
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use datafusion::parquet::file::reader::{ChunkReader, Length};

use super::checksum::{Checksums, invalid, read_range};
use super::damage::Label;
use crate::limits::{CHECKSUM_BLOCK_BYTES, FILE_BUFFER_BYTES};
use crate::types::{Error, Result, SqlState};

/// A file to read from. An external one, or one of format 1, has no checksums.
#[derive(Clone)]
pub struct OpenFile(Arc<Shared>);

struct Shared {
    file: File,
    label: Label,
    /// Where the part that can be read by offset ends.
    end: u64,
    checksums: Option<Arc<Checksums>>,
    /// The first failed read. Parquet's decoder hands on only an error's text.
    failure: OnceLock<Error>,
}

impl OpenFile {
    /// Opens the file. `known` has its checksums if an earlier call has read them.
    pub(super) fn open(label: Label, known: Option<Arc<Checksums>>) -> Result<Self> {
        let open = || {
            let file = File::open(&label.path)?;
            let (end, checksums) = match known {
                Some(known) => (known.body, Some(known)),
                None => {
                    let length = file.metadata()?.len();
                    let own = label.own.as_ref();
                    let loaded = own.map(|own| Checksums::load(&file, &own.name, length));
                    let loaded = loaded.transpose()?.flatten().map(Arc::new);
                    (loaded.as_ref().map_or(length, |sums| sums.body), loaded)
                }
            };
            Ok((file, end, checksums))
        };
        let (file, end, checksums) = open().map_err(|cause| label.failed(cause))?;
        Ok(Self(Arc::new(Shared {
            file,
            label,
            end,
            checksums,
            failure: OnceLock::new(),
        })))
    }

    pub(super) fn file(&self) -> &File {
        &self.0.file
    }

    pub(super) fn checksums(&self) -> Option<&Arc<Checksums>> {
        self.0.checksums.as_ref()
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let Shared { file, label, .. } = &*self.0;
        let bytes = match self.checksums() {
            _ if range.start > range.end || range.end > self.0.end => {
                Err(invalid("it refers to bytes past its end"))
            }
            Some(checksums) => checksums.read(file, range),
            None => read_range(file, range),
        };
        bytes.map_err(|cause| self.0.failure.get_or_init(|| label.failed(cause)).clone())
    }

    /// Checks the whole file, as far as it has checksums, and hands it to `take` in pieces.
    pub(super) fn read_whole(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.footer()?;
        for start in (0..self.0.end).step_by(FILE_BUFFER_BYTES) {
            take(&self.read(start..self.0.end.min(start + FILE_BUFFER_BYTES as u64))?)?;
        }
        self.checksums().map_or(Ok(()), |sums| take(&sums.tail))
    }

    /// Parquet's metadata.
    pub fn footer(&self) -> Result<ParquetMetaData> {
        let footer = match self.checksums() {
            Some(checksums) => ParquetMetaDataReader::decode_metadata(checksums.metadata()),
            None => ParquetMetaDataReader::new().parse_and_finish(self),
        };
        footer.map_err(|error| self.explain(SqlState::DATA_CORRUPTED.error(error.to_string())))
    }

    /// What lies behind an error of a decoder that was reading this file.
    pub fn explain(&self, error: impl Into<Error>) -> Error {
        match (self.0.failure.get(), error.into()) {
            (Some(failure), _) => failure.clone(),
            (None, error) if error.state == SqlState::DATA_CORRUPTED => {
                self.0.label.failed(invalid(&error.message))
            }
            (None, error) => error,
        }
    }
}

impl Length for OpenFile {
    fn len(&self) -> u64 {
        self.0.end
    }
}

impl ChunkReader for OpenFile {
    type T = Stream;

    fn get_read(&self, start: u64) -> ParquetResult<Stream> {
        Ok(Stream {
            file: self.clone(),
            next: start,
            block: Bytes::new(),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let range = start..start.saturating_add(length as u64);
        self.read(range).map_err(external)
    }
}

/// A file from some place on, read a block at a time.
pub struct Stream {
    file: OpenFile,
    /// Where `block` ends.
    next: u64,
    block: Bytes,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.is_empty() && self.next < self.file.len() {
            let end = (self.next + 1).next_multiple_of(CHECKSUM_BLOCK_BYTES as u64);
            let block = self.file.read(self.next..end.min(self.file.len()));
            self.block = block.map_err(io::Error::other)?;
            self.next += self.block.len() as u64;
        }
        (&mut self.block).reader().read(buffer)
    }
}

pub(super) fn external(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}
