//! Cuts a stream of bytes into runs of whole rows.

use memchr::memchr_iter;

use crate::limits::{COPY_CHUNK_BYTES, LAST_CHUNK_BYTES, MAX_COPY_ROW_BYTES};
use crate::types::{Result, SqlState};

/// Some whole rows.
pub(super) struct Chunk {
    pub bytes: Vec<u8>,
    /// The number of the line that it starts on.
    pub line: u64,
    pub is_last: bool,
}

impl Chunk {
    pub fn line_at(&self, offset: usize) -> u64 {
        let before = &self.bytes[..offset];
        let is_alone = |at: &usize| self.bytes.get(at + 1) != Some(&b'\n');
        let breaks = memchr_iter(b'\n', before).count()
            + memchr_iter(b'\r', before).filter(is_alone).count();
        self.line + breaks as u64
    }

    /// Drops the first `length` bytes.
    pub fn skip(&mut self, length: usize) {
        self.line = self.line_at(length);
        self.bytes.drain(..length);
    }
}

/// The line break that `data` starts with, or nothing.
#[inline]
pub(super) fn line_break(data: &[u8]) -> &'static [u8] {
    match data {
        [b'\n', ..] => b"\n",
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        _ => b"",
    }
}

pub(super) struct Cutter {
    /// What has not been cut off yet. It is last once no more bytes will come.
    pub rest: Chunk,
    cut_at: usize,
}

impl Cutter {
    pub fn new() -> Self {
        Self {
            rest: Chunk {
                bytes: Vec::new(),
                line: 1,
                is_last: false,
            },
            cut_at: COPY_CHUNK_BYTES,
        }
    }

    /// How many more bytes to add before the next cut.
    pub fn room(&self) -> usize {
        self.cut_at.saturating_sub(self.rest.bytes.len())
    }

    /// Takes the rows up to the byte that `last_break` finds, which may be none. Enough stays behind
    /// for the last chunk to have the last row.
    pub fn cut(&mut self, last_break: impl Fn(&[u8]) -> Option<usize>) -> Result<Chunk> {
        let Chunk { bytes, is_last, .. } = &self.rest;
        let end = match is_last {
            true => bytes.len(),
            false => last_break(&bytes[..bytes.len().saturating_sub(LAST_CHUNK_BYTES)])
                .map_or(0, |at| at + line_break(&bytes[at..]).len()),
        };
        let left = &bytes[end..];
        if left.len() > MAX_COPY_ROW_BYTES {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!("a row is longer than {MAX_COPY_ROW_BYTES} bytes"))
                .detail(format!("It starts on line {}.", self.rest.line_at(end)))
                .hint("Look for a quote that is never closed."));
        }
        self.cut_at = COPY_CHUNK_BYTES.max(2 * left.len());
        let mut rest = Chunk {
            bytes: Vec::with_capacity(if *is_last { 0 } else { self.cut_at }),
            line: self.rest.line_at(end),
            is_last: *is_last,
        };
        rest.bytes.extend_from_slice(left);
        let mut chunk = std::mem::replace(&mut self.rest, rest);
        chunk.bytes.truncate(end);
        Ok(chunk)
    }
}
