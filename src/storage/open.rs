//! An open file, of which no byte reaches a decoder before its checksum is checked.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use datafusion::parquet::errors::{ParquetError, Result as ParquetResult};
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use datafusion::parquet::file::reader::{ChunkReader, Length};
use parking_lot::Mutex;

use super::checksum::{Checksums, invalid};
use super::damage::Label;
use super::medium::{Medium, as_io};
use crate::backend::{Object, REQUEST_BYTES};
use crate::limits::{CHECKSUM_BLOCK_BYTES, FILE_BUFFER_BYTES, FOOTER_GUESS_BYTES};
use crate::types::{Error, Result, SqlState};

/// A file to read from. An external one, or one of format 1, has no checksums.
#[derive(Clone)]
pub struct OpenFile(Arc<Shared>);

struct Shared {
    medium: Medium,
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
            let (medium, length) = Medium::open(&label, known.as_deref())?;
            let checksums = match (known, &label.own) {
                (None, Some(own)) => {
                    Checksums::load(|range| medium.read(range), &own.name, length)?.map(Arc::new)
                }
                (known, _) => known,
            };
            Ok((medium, length, checksums))
        };
        let (medium, length, checksums) = open().map_err(|cause| label.failed(cause))?;
        Ok(Self(Arc::new(Shared {
            medium,
            label,
            end: checksums.as_ref().map_or(length, |sums| sums.body),
            checksums,
            failure: OnceLock::new(),
        })))
    }

    pub(super) fn of_object(label: Label, object: Object) -> Self {
        Self(Arc::new(Shared {
            end: object.bytes,
            medium: Medium::Object(object, Mutex::default()),
            label,
            checksums: None,
            failure: OnceLock::new(),
        }))
    }

    pub(super) fn file(&self) -> Option<&File> {
        match &self.0.medium {
            Medium::File(file) => Some(file),
            Medium::Object(..) => None,
        }
    }

    pub(super) fn checksums(&self) -> Option<&Arc<Checksums>> {
        self.0.checksums.as_ref()
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        let read = |range| self.0.medium.read(range);
        let bytes = match self.checksums() {
            Some(checksums) => checksums.read(read, range),
            None => read(range),
        };
        self.noted(bytes.map_err(|cause| self.0.label.failed(cause)))
    }

    /// Fetches the parts of an object that are about to be read, in few requests.
    pub(super) fn fetch_ahead(&self, mut ranges: Vec<Range<u64>>) -> Result<()> {
        if let Medium::Object(object, pieces) = &self.0.medium {
            for range in &mut ranges {
                self.check_range(range)?;
                if let Some(checksums) = self.checksums() {
                    *range = checksums.blocks_of(range);
                }
            }
            let is_there = |range: &Range<u64>| {
                let length = (range.end - range.start) as usize;
                self.0.medium.fetched(range.start, length).is_some()
            };
            if ranges.iter().all(is_there) {
                return Ok(());
            }
            let fetched = object.fetch(ranges.clone());
            let fetched = self.noted(fetched.map_err(|error| self.0.label.failed(as_io(error))))?;
            *pieces.lock() = ranges
                .iter()
                .map(|range| range.start)
                .zip(fetched)
                .collect();
        }
        Ok(())
    }

    /// All of an object that is so small that opening it has fetched it.
    pub(super) fn fetched_whole(&self) -> Option<Bytes> {
        self.0.medium.fetched(0, self.0.end as usize)
    }

    /// Has reads take what [`Self::fetched_whole`] gave earlier. They still check it.
    pub(super) fn with_whole(self, whole: Option<Bytes>) -> Self {
        if let (Medium::Object(_, pieces), Some(whole)) = (&self.0.medium, whole) {
            *pieces.lock() = vec![(0, whole)];
        }
        self
    }

    /// Fetches the end, where both Parquet and ORC have their footers. Opening a file of Orthant's
    /// own has done it.
    pub(super) fn fetch_tail(&self) -> Result<()> {
        let tail = self.0.end.saturating_sub(FOOTER_GUESS_BYTES)..self.0.end;
        match self.0.label.own {
            Some(_) => Ok(()),
            None => self.fetch_ahead(Vec::from([tail])),
        }
    }

    /// Some bytes from `start`, which is before the end.
    fn block(&self, start: u64) -> Result<Bytes> {
        if self.file().is_some() || self.checksums().is_some() {
            let end = (start + 1).next_multiple_of(CHECKSUM_BLOCK_BYTES as u64);
            return self.read(start..end.min(self.0.end));
        }
        match self.0.medium.fetched(start, 1) {
            Some(rest) => Ok(rest),
            None => self.read(start..self.0.end.min(start + REQUEST_BYTES)),
        }
    }

    fn check_range(&self, range: &Range<u64>) -> Result<()> {
        self.noted(match range.start > range.end || range.end > self.0.end {
            true => Err(self
                .0
                .label
                .failed(invalid("it refers to bytes past its end"))),
            false => Ok(()),
        })
    }

    fn noted<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.0.failure.get_or_init(|| error).clone())
    }

    pub(super) fn stream(&self, start: u64) -> Stream {
        Stream {
            file: self.clone(),
            next: start,
            block: Bytes::new(),
        }
    }

    /// Checks the whole file, as far as it has checksums, and hands it to `take` in pieces.
    pub(super) fn read_whole(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.footer()?;
        let step = self
            .file()
            .map_or(REQUEST_BYTES, |_| FILE_BUFFER_BYTES as u64);
        for start in (0..self.0.end).step_by(step as usize) {
            take(&self.read(start..self.0.end.min(start + step))?)?;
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
        Ok(self.stream(start))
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
        if let Some(file) = self.file.file().filter(|_| self.file.checksums().is_none())
            && self.block.is_empty()
            && buffer.len() >= CHECKSUM_BLOCK_BYTES
        {
            return file
                .read_at(buffer, self.next)
                .inspect(|&read| self.next += read as u64);
        }
        if self.block.is_empty() && self.next < self.file.len() {
            self.block = self.file.block(self.next).map_err(io::Error::other)?;
            self.next += self.block.len() as u64;
        }
        (&mut self.block).reader().read(buffer)
    }
}

fn external(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}
