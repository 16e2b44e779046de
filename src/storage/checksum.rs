//! The checksums inside each Parquet file that Orthant writes.
//!
//! ```text
//! body | checksum of each block of the body | length of the body | checksum of the tail | footer
//! ```
//!
//! Parquet finds its footer from the end and all else by offset, so other readers never see what
//! lies between. The tail is all that follows the body, and its checksum is seeded with the file's
//! name, which catches a swap. Each number is 8 bytes, little-endian, and each checksum is XXH3.
//!
//! Whether a file has checksums shows in its name, which the catalog holds. So no damage to a
//! file can make it pass for one of format 1, which has none.

use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use datafusion::parquet::file::FOOTER_SIZE;
use datafusion::parquet::file::metadata::FooterTail;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::catalog::FileName;
use crate::limits::CHECKSUM_BLOCK_BYTES;

/// Starts the name of every file that has checksums.
pub(super) const NAME_PREFIX: &str = "v2-";

const NUMBER: usize = size_of::<u64>();
const BLOCK: u64 = CHECKSUM_BLOCK_BYTES as u64;

/// The checksums of a file that is being written.
#[derive(Default)]
pub(super) struct Summer {
    blocks: Vec<u8>,
    body: u64,
}

impl Summer {
    /// Adds whole blocks, or the end of the body.
    pub fn add(&mut self, bytes: &[u8]) {
        for block in bytes.chunks(CHECKSUM_BLOCK_BYTES) {
            self.blocks.extend(xxh3_64(block).to_le_bytes());
        }
        self.body += bytes.len() as u64;
    }

    /// Adds `rest`, which ends with Parquet's footer, and puts the checksums into it.
    pub fn finish(&mut self, name: &FileName, rest: &mut Vec<u8>) -> Result<()> {
        let footer = rest.split_off(rest.len() - footer_bytes(rest)?);
        self.add(rest);
        self.blocks.extend(self.body.to_le_bytes());
        rest.extend(&self.blocks);
        rest.extend(tail_checksum(name, &self.blocks, &footer).to_le_bytes());
        rest.extend(footer);
        Ok(())
    }
}

/// The checked tail of a file.
#[derive(Debug)]
pub(super) struct Checksums {
    /// The length of the body.
    pub body: u64,
    pub tail: Bytes,
    /// Where in the tail Parquet's footer starts.
    footer: usize,
}

impl Checksums {
    /// Reads the tail of a file of `length` bytes, unless its name says that it has no checksums.
    pub fn load(
        read: impl Fn(Range<u64>) -> Result<Bytes>,
        name: &FileName,
        length: u64,
    ) -> Result<Option<Self>> {
        if !name.0.starts_with(NAME_PREFIX) {
            return Ok(None);
        }
        let cut = || invalid("its end is not as it was written");
        let last = |count: usize| length.checked_sub(count as u64).ok_or_else(cut);
        let footer = footer_bytes(&read(last(FOOTER_SIZE)?..length)?)?;
        let numbers = last(footer + 2 * NUMBER)?;
        let body = number(&read(numbers..numbers + NUMBER as u64)?, 0);
        if numbers.checked_sub(body) != Some(body.div_ceil(BLOCK) * NUMBER as u64) {
            return Err(cut());
        }
        // A slice would keep all that was fetched with it.
        let tail = Bytes::copy_from_slice(&read(body..length)?);
        let footer = tail.len() - footer;
        let expected = number(&tail, footer / NUMBER - 1);
        if tail_checksum(name, &tail[..footer - NUMBER], &tail[footer..]) != expected {
            return Err(invalid("its footer does not match its checksum"));
        }
        Ok(Some(Self { body, tail, footer }))
    }

    /// All of Parquet's footer.
    pub fn footer(&self) -> Bytes {
        self.tail.slice(self.footer..)
    }

    /// Parquet's encoded metadata.
    pub fn metadata(&self) -> &[u8] {
        &self.tail[self.footer..self.tail.len() - FOOTER_SIZE]
    }

    /// The whole blocks that part of the body touches.
    pub fn blocks_of(&self, range: &Range<u64>) -> Range<u64> {
        range.start / BLOCK * BLOCK..self.body.min(range.end.next_multiple_of(BLOCK))
    }

    /// Reads part of the body, and checks the blocks that it touches.
    pub fn read(
        &self,
        read: impl Fn(Range<u64>) -> Result<Bytes>,
        range: Range<u64>,
    ) -> Result<Bytes> {
        let blocks = self.blocks_of(&range);
        let (first, start) = (blocks.start / BLOCK, blocks.start);
        let bytes = read(blocks)?;
        for (index, block) in (first..).zip(bytes.chunks(CHECKSUM_BLOCK_BYTES)) {
            if xxh3_64(block) != number(&self.tail, index as usize) {
                let at = index * BLOCK;
                return Err(invalid(&format!(
                    "the block at byte {at} does not match its checksum"
                )));
            }
        }
        Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize))
    }
}

pub(super) fn read_range(file: &File, range: Range<u64>) -> Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes.into())
}

/// The length of the footer with which `end` ends.
pub(super) fn footer_bytes(end: &[u8]) -> Result<usize> {
    let tail = end
        .last_chunk()
        .and_then(|end| FooterTail::try_new(end).ok());
    let tail = tail.ok_or_else(|| invalid("it does not end as a Parquet file does"))?;
    Ok(tail.metadata_length() + FOOTER_SIZE)
}

fn tail_checksum(name: &FileName, blocks: &[u8], footer: &[u8]) -> u64 {
    let mut digest = Xxh3::with_seed(xxh3_64(name.0.as_bytes()));
    digest.update(blocks);
    digest.update(footer);
    digest.digest()
}

fn number(numbers: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(numbers.as_chunks().0[index])
}

pub(super) fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::InvalidData, why)
}
