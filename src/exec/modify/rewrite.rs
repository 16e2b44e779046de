//! Replaces a table's file by an edited copy.
//!
//! The copy keeps the commit number of the original, so a segment that consumed the one has
//! consumed the other.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use tokio::task::{block_in_place, yield_now};

use crate::catalog::{Change, CommitNumber, Table};
use crate::exec::load::{TableWriter, Target};
use crate::exec::{Context, Session};
use crate::limits::REWRITE_BATCH_ROWS;
use crate::storage::{DataFile, TableReader, table_schema};
use crate::types::Result;

/// The copy of one file, under way.
pub(super) struct Rewrite {
    original: Arc<DataFile>,
    table: Arc<Table>,
    /// The rows of each of its row groups, and how many of those have been begun.
    groups: Vec<u64>,
    begun: usize,
    /// Of the last one begun, with the rows that it has left.
    reader: Option<(TableReader, u64)>,
    writer: Box<TableWriter>,
    removal: Change,
    pub commit: CommitNumber,
}

impl Rewrite {
    /// Starts on the file at `place` among the table's.
    pub fn new(context: &Context, table: &Arc<Table>, place: usize) -> Result<Self> {
        let (store, record) = (
            &context.database.store,
            &context.snapshot.files(table.oid)[place],
        );
        block_in_place(|| {
            let file = &store.list(&context.snapshot, table)?.files[place];
            Ok(Self {
                original: file.clone(),
                table: table.clone(),
                groups: file.groups()?.to_vec(),
                begun: 0,
                reader: None,
                writer: TableWriter::new(store, table)?,
                removal: Change::RemoveFiles {
                    table: table.oid,
                    files: vec![record.clone()],
                },
                commit: record.commit,
            })
        })
    }

    /// The original's next rows. It yields first, so that the statement can be canceled.
    pub async fn read(&mut self) -> Result<Option<RecordBatch>> {
        yield_now().await;
        block_in_place(|| {
            loop {
                if let Some((mut reader, left)) = self.reader.take()
                    && let Some(batch) = reader.next().transpose()?
                {
                    let left = left - batch.num_rows() as u64;
                    self.reader = (left > 0).then_some((reader, left));
                    return Ok(Some(batch));
                }
                let Some(&rows) = self.groups.get(self.begun) else {
                    return Ok(None);
                };
                let (schema, group) = (nullable(&self.table), Some(vec![self.begun]));
                let reader = TableReader::new(
                    &self.original,
                    &self.table,
                    schema,
                    group,
                    REWRITE_BATCH_ROWS,
                )?;
                (self.reader, self.begun) = (Some((reader, rows)), self.begun + 1);
            }
        })
    }

    /// Passes on whole row groups as they are stored, up to `most` rows, and returns how many. All
    /// the rows that were read must have been written.
    pub async fn keep(&mut self, most: u64) -> Result<u64> {
        let mut kept = 0;
        while self.reader.is_none()
            && let Some(&rows) = self
                .groups
                .get(self.begun)
                .filter(|&&rows| rows <= most - kept)
            && block_in_place(|| self.writer.file.copy_group(&self.original, self.begun))?
        {
            (kept, self.begun) = (kept + rows, self.begun + 1);
            yield_now().await;
        }
        Ok(kept)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        block_in_place(|| self.writer.write(batch))
    }

    /// Puts the copy in the original's place, in the session's transaction.
    pub fn finish(self, session: &mut Session) -> Result<()> {
        session.add_change(self.removal)?;
        match block_in_place(|| self.writer.finish(self.commit))? {
            Some((change, staging)) => session.add_staged(change, Some(staging)),
            None => Ok(()),
        }
    }
}

/// A new column is NULL in the original, whatever it declares.
pub(super) fn nullable(table: &Table) -> SchemaRef {
    let mut table = table.clone();
    table
        .columns
        .iter_mut()
        .for_each(|column| column.not_null = false);
    table_schema(&table)
}

/// Gives every row the default of the column that was just added.
pub async fn fill_last_column(session: &mut Session, table: Arc<Table>) -> Result<()> {
    let (context, width) = (session.context(), table.columns.len() - 1);
    let mut target = Target::whole(table.clone());
    target.truncate(&context, width)?;
    for place in 0..context.snapshot.files(table.oid).len() {
        let mut rewrite = Rewrite::new(&context, &table, place)?;
        while let Some(batch) = rewrite.read().await? {
            rewrite.write(&target.complete(&batch.columns()[..width])?)?;
        }
        rewrite.finish(session)?;
    }
    Ok(())
}
