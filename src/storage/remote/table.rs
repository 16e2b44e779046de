//! Asks another database for the rows of one table. Each request has a connection of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, relation};
use super::request::{RemoteRequest, matching, query};
use super::sink::Sink;
use crate::backend::{NETWORK, wait};
use crate::catalog::{DatabaseSource, Table};
use crate::limits::{REMOTE_ROWS_PATIENCE, SCAN_BATCH_ROWS};
use crate::storage::file::Place;
use crate::storage::{DataFile, FileList, batch_of};
use crate::types::{PgType, Result, SqlState};

/// A table is counted up to this for the order of joins, and is otherwise taken to be huge.
const COUNTED_ROWS: usize = 1_000_000;
const HUGE_ROWS: u64 = 1_000_000_000;
const COUNT_PATIENCE: Duration = Duration::from_secs(2);
const COUNT_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct RemoteTable {
    pub(in crate::storage) source: DatabaseSource,
    size: Mutex<Option<(Instant, u64)>>,
}

/// Rows on their way. Dropping it hangs up.
pub struct Arriving {
    batches: mpsc::Receiver<RecordBatch>,
    task: Option<AbortOnDropHandle<Result<()>>>,
}

impl Arriving {
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.batches.recv().await;
        if let Some(task) = self.task.take_if(|_| batch.is_none()) {
            task.await.map_err(std::io::Error::from)??;
        }
        Ok(batch)
    }

    pub(in crate::storage) fn blocking(self) -> impl Iterator<Item = Result<RecordBatch>> {
        let mut left = Some(self);
        std::iter::from_fn(move || {
            let mut rows = left.take()?;
            let next = wait(async move { Ok((patiently(rows.next()).await?, rows)) });
            let next = next.map(|(batch, rows)| {
                left = Some(rows);
                batch
            });
            next.transpose()
        })
    }
}

async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(REMOTE_ROWS_PATIENCE, work)
        .await
        .unwrap_or_else(|_| {
            Err(SqlState::CONNECTION_FAILURE.error(format!(
                "the other database sent nothing for {REMOTE_ROWS_PATIENCE:?}"
            )))
        })
}

impl RemoteTable {
    pub fn new(source: DatabaseSource) -> Self {
        Self {
            source,
            size: Mutex::default(),
        }
    }

    pub(in crate::storage) fn into_list(self) -> Arc<FileList> {
        let path = relation(&self.source).into();
        let file = DataFile::new(path, 0, Place::Database(Arc::new(self)), &[]);
        FileList::of(vec![Arc::new(file)])
    }

    /// The columns that the table has now, each with its type if Orthant has one for it. This blocks.
    pub fn columns(&self) -> Result<Vec<(String, Option<PgType>)>> {
        let source = self.source.clone();
        let columns = wait(async move { Ok(Connection::open(&source).await?.1) })?;
        Ok(columns
            .into_iter()
            .map(|column| (column.name, column.pg_type))
            .collect())
    }

    /// How many rows a request with these filters, on the stored names, would give. This blocks.
    pub(in crate::storage) fn count(&self, filters: Vec<Expr>) -> Result<u64> {
        wait(patiently(self.counting(filters, None)))
    }

    fn counting(
        &self,
        filters: Vec<Expr>,
        limit: Option<usize>,
    ) -> impl Future<Output = Result<u64>> + use<> {
        let source = self.source.clone();
        let request = RemoteRequest {
            schema: Arc::new(Schema::empty()),
            columns: Vec::new(),
            filters,
            limit,
        };
        async move {
            let (mut connection, found) = Connection::open(&source).await?;
            connection
                .count(&query(&source, &request, &found, "1"))
                .await
        }
    }

    /// How many rows would come for `filters`. This blocks.
    pub fn count_for(&self, table: &Table, filters: &[Expr]) -> Result<u64> {
        self.count(RemoteRequest::new(table, Arc::new(Schema::empty()), filters, None).filters)
    }

    /// Roughly how many rows the table has. This may block.
    pub fn size(&self) -> u64 {
        if let Some((_, rows)) = self.size.lock().filter(|(at, _)| at.elapsed() < COUNT_LIFE) {
            return rows;
        }
        let count = self.counting(Vec::new(), Some(COUNTED_ROWS));
        let rows = wait(async {
            tokio::time::timeout(COUNT_PATIENCE, count)
                .await
                .unwrap_or(Ok(HUGE_ROWS))
        });
        let rows = rows
            .ok()
            .filter(|&rows| rows < COUNTED_ROWS as u64)
            .unwrap_or(HUGE_ROWS);
        *self.size.lock() = Some((Instant::now(), rows));
        rows
    }

    pub fn read(&self, request: RemoteRequest) -> Arriving {
        let (sender, batches) = mpsc::channel(2);
        let task = NETWORK.spawn(fetch(self.source.clone(), request, sender));
        Arriving {
            batches,
            task: Some(AbortOnDropHandle::new(task)),
        }
    }
}

async fn fetch(
    source: DatabaseSource,
    request: RemoteRequest,
    sender: mpsc::Sender<RecordBatch>,
) -> Result<()> {
    let (mut connection, found) = Connection::open(&source).await?;
    if request.columns.is_empty() {
        let rows = connection
            .count(&query(&source, &request, &found, "1"))
            .await? as usize;
        for start in (0..rows).step_by(SCAN_BATCH_ROWS) {
            let batch = batch_of(
                &request.schema,
                Vec::new(),
                SCAN_BATCH_ROWS.min(rows - start),
            )?;
            // The reader has gone if this fails, and the task is about to be stopped.
            let _ = sender.send(batch).await;
        }
        return Ok(());
    }
    let columns = request
        .columns
        .iter()
        .map(|column| matching(&source, &found, column));
    let columns: Vec<_> = columns.try_collect()?;
    let list = columns.iter().map(|(column, _)| &column.sql).join(", ");
    let mut sink = Sink::new(
        request.schema.clone(),
        columns.iter().map(|(_, of)| *of),
        sender,
    );
    connection
        .rows(&query(&source, &request, &found, &list), &mut sink)
        .await?;
    sink.flush().await
}
