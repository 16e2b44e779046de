//! Copies files between the store and a bundle.
//!
//! The store's checksums are seeded with a file's name, so a bundle has the file without them.

use std::io::Write;

use bytes::Bytes;
use datafusion::parquet::file::reader::Length;
use ring::digest::{Context, SHA256};

use super::Bundle;
use super::folder::{is_data_file, name_for};
use super::place::Entry;
use crate::backend::REQUEST_BYTES;
use crate::catalog::{CuboidFile, FileName};
use crate::limits::MAX_BUNDLE_FOOTER_BYTES;
use crate::storage::checksum::footer_bytes;
use crate::storage::{Staging, Store};
use crate::types::{Result, SqlState};

/// Fails once the work is no longer wanted.
type Check<'a> = &'a dyn Fn() -> Result<()>;

/// One of the store's files as plain Parquet, checked and in pieces.
fn plain<'a>(
    store: &Store,
    name: &FileName,
    check: Check<'a>,
) -> Result<impl Iterator<Item = Result<Bytes>> + use<'a>> {
    let file = store.open_own(name)?;
    let (end, footer) = (file.len(), file.checksums().map(|sums| sums.footer()));
    let body = (0..end).step_by(REQUEST_BYTES as usize).map(move |start| {
        check()?;
        file.read(start..end.min(start + REQUEST_BYTES))
    });
    Ok(body.chain(footer.map(Ok)))
}

impl Bundle {
    /// The name and size that one of the store's files has in any bundle.
    pub fn packed(store: &Store, own: &CuboidFile, check: Check) -> Result<CuboidFile> {
        let (mut digest, mut bytes) = (Context::new(&SHA256), 0);
        for piece in plain(store, &own.file, check)? {
            let piece = piece?;
            digest.update(&piece);
            bytes += piece.len() as u64;
        }
        Ok(CuboidFile {
            file: name_for(digest.finish()),
            rows: own.rows,
            bytes,
        })
    }

    /// Fails unless the folder has a file of this name and size. No other name is ever opened.
    pub fn check_has(&self, packed: &CuboidFile) -> Result<()> {
        self.entry(packed).map(drop)
    }

    fn entry(&self, packed: &CuboidFile) -> Result<&Entry> {
        let name = &*packed.file.0;
        let fault = match self.entries.get(name) {
            _ if !is_data_file(name) => "cannot be a file of a bundle",
            None => "is missing",
            Some(Entry { bytes: None, .. }) => "is not a plain file",
            Some(entry) if entry.bytes == Some(packed.bytes) => return Ok(entry),
            Some(_) => "does not have the size that was written",
        };
        Err(self.damaged(format!("{name:?} {fault}.")))
    }

    /// Copies one of the store's files in. A crash leaves it whole or without its name.
    pub fn put(
        &self,
        store: &Store,
        own: &FileName,
        packed: &FileName,
        check: Check,
    ) -> Result<()> {
        self.place.write(&packed.0, plain(store, own, check)?)
    }

    /// Copies a file into `staging`. No decoder sees it unless it has the digest that names it.
    pub fn fetch(
        &self,
        packed: &CuboidFile,
        store: &Store,
        staging: &Staging,
        check: Check,
    ) -> Result<CuboidFile> {
        let (name, entry, size) = (&*packed.file.0, self.entry(packed)?, packed.bytes);
        let damaged = || self.damaged(format!("{name:?} does not match its checksum."));
        let read = |range| check().and_then(|()| self.place.read(name, entry, range));
        let last_start = size.saturating_sub(REQUEST_BYTES);
        let last = read(last_start..size)?;
        let footer = footer_bytes(&last).ok().map(|footer| footer as u64);
        let footer = footer.filter(|&footer| footer <= size.min(MAX_BUNDLE_FOOTER_BYTES));
        let mut body = size - footer.ok_or_else(damaged)?;

        let starts = (0..last_start).step_by(REQUEST_BYTES as usize);
        let pieces = starts.map(|start| read(start..last_start.min(start + REQUEST_BYTES)));
        let (file, mut sink) = staging.sink()?;
        let (mut digest, mut footer) = (Context::new(&SHA256), Vec::new());
        for piece in pieces.chain([Ok(last)]) {
            let piece = piece?;
            digest.update(&piece);
            let (early, late) = piece.split_at(body.min(piece.len() as u64) as usize);
            sink.write_all(early)?;
            footer.extend_from_slice(late);
            body -= early.len() as u64;
        }
        if name_for(digest.finish()) != packed.file {
            return Err(damaged());
        }
        let bytes = sink.end_with(&file, &footer)?;
        let rows = store.blocks(&file).map(|blocks| {
            let each = (0..blocks.count()).map(|block| blocks.rows(block) as u64);
            each.fold(0, u64::saturating_add)
        });
        match rows {
            Ok(rows) if rows == packed.rows => Ok(CuboidFile { file, rows, bytes }),
            Err(error) if error.state != SqlState::DATA_CORRUPTED => Err(error),
            _ => Err(self.damaged(format!("{name:?} does not have the rows that it should."))),
        }
    }
}
