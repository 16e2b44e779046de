//! Joins a managed table's small files.
//!
//! A segment holds the rows of files up to some commit. Files are joined only if no segment's
//! commit falls between them, and the new file takes the last one's. So each segment has consumed
//! it exactly if it had consumed them, and none goes stale.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use itertools::Itertools;

use crate::catalog::{Change, Consumed, Snapshot, Table, TableFile};
use crate::cube::{Progress, Publication, counted, worth_joining};
use crate::exec::Database;
use crate::exec::load::TableWriter;
use crate::limits::{CROWDED_PIECES, REWRITE_BATCH_ROWS, SMALL_FILE_BYTES, SMALL_FILE_ROWS};
use crate::storage::{TableReader, table_schema};
use crate::types::Result;

/// The places of the files that each become one: `all` that can, or only crowds that are worth it.
pub(super) fn joinable(snapshot: &Snapshot, table: &Table, all: bool) -> Vec<Range<usize>> {
    let files = snapshot.files(table.oid);
    let mut consumed = Vec::new();
    for cube in snapshot.cubes_on(table.oid) {
        consumed.extend(
            snapshot
                .built(cube.oid)
                .segments
                .iter()
                .filter_map(|segment| match segment.consumed {
                    Consumed::Commit(last) => Some(last),
                    _ => None,
                }),
        );
    }
    consumed.sort_unstable();
    let is_small = |(rows, bytes): (u64, u64)| rows < SMALL_FILE_ROWS && bytes < SMALL_FILE_BYTES;
    let side = |file: &TableFile| {
        is_small((file.rows, file.bytes))
            .then(|| consumed.partition_point(|&last| last < file.commit))
    };

    let (mut found, mut end) = (Vec::new(), 0);
    for run in files.chunk_by(|a, b| side(a).is_some() && side(a) == side(b)) {
        end += run.len();
        let rows = run.iter().map(|file| file.rows).collect_vec();
        let count = run.len()
            - if all {
                0
            } else {
                worth_joining(&rows, REWRITE_BATCH_ROWS as u64)
            };
        if count < if all { 2 } else { CROWDED_PIECES } {
            continue;
        }
        let (mut start, mut size) = (end - count, (0, 0));
        for (at, file) in files.iter().enumerate().take(end).skip(start) {
            size = (size.0 + file.rows, size.1 + file.bytes);
            if !is_small(size) || at + 1 == end {
                found.extend((at > start).then_some(start..at + 1));
                (start, size) = (at + 1, (0, 0));
            }
        }
    }
    found
}

pub(super) fn compact(
    database: &Database,
    snapshot: &Snapshot,
    table: &Table,
    all: bool,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let groups = joinable(snapshot, table, all);
    let joined = groups.iter().map(Range::len).sum();
    let mut copier = Copier::new(database, snapshot, table, progress);
    for (done, places) in groups.iter().enumerate() {
        progress.advance(done as f64 / groups.len() as f64);
        copier.replace(places.clone(), Ok)?;
    }
    let summary = format!("joined {} into {}", counted(joined, "file"), groups.len());
    Ok((joined > 0).then(|| copier.finish(summary)))
}

/// Replaces some of a table's files by copies.
pub(super) struct Copier<'a> {
    database: &'a Database,
    snapshot: &'a Snapshot,
    table: &'a Table,
    progress: &'a dyn Progress,
    removed: Vec<TableFile>,
    added: Publication,
}

impl<'a> Copier<'a> {
    pub fn new(
        database: &'a Database,
        snapshot: &'a Snapshot,
        table: &'a Table,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            database,
            snapshot,
            table,
            progress,
            removed: Vec::new(),
            added: Publication::default(),
        }
    }

    pub fn remove(&mut self, places: Range<usize>) {
        self.removed
            .extend_from_slice(&self.snapshot.files(self.table.oid)[places]);
    }

    /// Makes one file of what `edit` leaves of the rows of the files at these places.
    pub fn replace(
        &mut self,
        places: Range<usize>,
        mut edit: impl FnMut(RecordBatch) -> Result<RecordBatch>,
    ) -> Result<()> {
        let (store, table) = (&self.database.store, self.table);
        let (list, schema) = (store.list(self.snapshot, table)?, table_schema(table));
        let mut writer = TableWriter::new(store, table)?;
        for file in &list.files[places.clone()] {
            for batch in TableReader::new(file, table, schema.clone(), None, REWRITE_BATCH_ROWS)? {
                self.progress.check()?;
                writer.write(&edit(batch?)?)?;
            }
        }
        if let Some((change, staging)) =
            writer.finish(self.snapshot.files(table.oid)[places.end - 1].commit)?
        {
            self.added.changes.push(change);
            self.added.staged.push(staging);
        }
        self.remove(places);
        Ok(())
    }

    pub fn finish(mut self, summary: String) -> Publication {
        if !self.removed.is_empty() {
            self.added.changes.insert(
                0,
                Change::RemoveFiles {
                    table: self.table.oid,
                    files: self.removed,
                },
            );
        }
        Publication {
            summary,
            ..self.added
        }
    }
}
