//! Where an open file's bytes come from: a disk or a bucket.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;

use bytes::Bytes;
use parking_lot::Mutex;

use super::checksum::{Checksums, read_range};
use super::damage::Label;
use crate::backend::Object;
use crate::limits::FOOTER_GUESS_BYTES;
use crate::types::{Error, Result, SqlState};

pub(super) enum Medium {
    File(File),
    /// With the pieces that were last fetched ahead, and where each starts.
    Object(Object, Mutex<Vec<(u64, Bytes)>>),
}

impl Medium {
    /// The file that `label` names, and its length, which `known` spares a request for.
    pub fn open(label: &Label, known: Option<&Checksums>) -> io::Result<(Self, u64)> {
        let known = known.map(|sums| sums.body + sums.tail.len() as u64);
        let Some((bucket, key)) = label.object.as_deref() else {
            let file = File::open(&label.path)?;
            let length = known.map_or_else(|| file.metadata().map(|of| of.len()), Ok)?;
            return Ok((Self::File(file), length));
        };
        let bytes = match known {
            Some(length) => length,
            None => {
                bucket
                    .find(key)
                    .map_err(as_io)?
                    .ok_or(ErrorKind::NotFound)?
                    .size
            }
        };
        let object = Object {
            bucket: bucket.clone(),
            key: key.clone(),
            bytes,
            tag: None,
        };
        let mut pieces = Vec::new();
        if known.is_none() && bytes > 0 {
            let start = bytes.saturating_sub(FOOTER_GUESS_BYTES);
            pieces.push((start, fetch_one(&object, start..bytes).map_err(as_io)?));
        }
        Ok((Self::Object(object, Mutex::new(pieces)), bytes))
    }

    /// Reads without checking.
    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let length = (range.end - range.start) as usize;
        match (self, self.fetched(range.start, length)) {
            (Self::File(file), _) => read_range(file, range),
            (_, Some(rest)) => Ok(rest.slice(..length)),
            (Self::Object(object, _), None) => fetch_one(object, range).map_err(as_io),
        }
    }

    /// What was fetched ahead from `start` on, if it is at least so long.
    pub fn fetched(&self, start: u64, length: usize) -> Option<Bytes> {
        let Self::Object(_, pieces) = self else {
            return None;
        };
        pieces.lock().iter().find_map(|(from, piece)| {
            let skipped = start.checked_sub(*from)? as usize;
            (skipped + length <= piece.len()).then(|| piece.slice(skipped..))
        })
    }
}

fn fetch_one(object: &Object, range: Range<u64>) -> Result<Bytes> {
    Ok(object.fetch(vec![range])?.swap_remove(0))
}

/// A failed request, as a disk would have put it.
pub(super) fn as_io(error: Error) -> io::Error {
    let kind = match error.state {
        SqlState::UNDEFINED_FILE => ErrorKind::NotFound,
        SqlState::SERIALIZATION_FAILURE => ErrorKind::InvalidData,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, error)
}
