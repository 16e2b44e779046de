//! Writes rows to a new file of a managed table.

use datafusion::arrow::array::RecordBatch;

use futures::TryStreamExt;
use tokio::task::block_in_place;

use super::Target;
use crate::catalog::{Change, CommitNumber, Oid, Table, TableFile};
use crate::exec::{Rows, Session};

use crate::storage::{FileWriter, Staging, Store, stored_schema, table_properties};
use crate::types::Result;

/// A file that is being written. Until a commit names it, a crash leaves it for the sweep.
pub struct TableWriter {
    table: Oid,
    pub file: FileWriter,
    staging: Staging,
}

impl TableWriter {
    pub fn new(store: &Store, table: &Table) -> Result<Box<Self>> {
        let (staging, schema) = (store.stage(), stored_schema(table));
        let properties = table_properties(&schema);

        Ok(Box::new(Self {
            table: table.oid,
            file: staging.writer(schema, properties)?,
            staging,
        }))
    }

    /// Adds whole rows. This blocks.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.file.write(batch)
    }

    /// The change that adds the rows as those of `commit`, if there were any. This blocks.
    pub fn finish(self, commit: CommitNumber) -> Result<Option<(Change, Staging)>> {
        let (file, rows, bytes) = self.file.finish()?;
        let files = vec![TableFile {
            file,
            rows,
            bytes,
            commit,
        }];
        let table = self.table;
        Ok((rows > 0).then_some((Change::AddFiles { table, files }, self.staging)))
    }
}

/// Adds whole rows to the session's transaction, in the file of the insert before if it can.
pub fn write_batch(session: &mut Session, table: &Table, batch: &RecordBatch) -> Result<()> {
    let (transaction, database) = session.transaction_on_database();
    if matches!(&transaction.open_writer, Some(open) if open.table != table.oid) {
        transaction.close_writer(&database.catalog)?;
    }
    block_in_place(|| {
        let writer = match &mut transaction.open_writer {
            Some(writer) => writer,
            none => none.insert(TableWriter::new(&database.store, table)?),
        };
        writer.write(batch)
    })
}

/// Adds a query's rows to the session's transaction, and counts them.
pub async fn write_rows(session: &mut Session, target: &Target, mut rows: Rows) -> Result<usize> {
    let mut count = 0;
    while let Some(batch) = rows.batches.try_next().await? {
        write_batch(session, &target.table, &target.complete(batch.columns())?)?;
        count += batch.num_rows();
        // Batches that are always ready would otherwise leave no chance to cancel.
        tokio::task::yield_now().await;
    }
    Ok(count)
}
