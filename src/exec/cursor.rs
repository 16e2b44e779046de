//! A result that is read a few rows at a time.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use futures::StreamExt;
use futures::stream::{self, BoxStream, Fuse};
use parking_lot::Mutex;

use super::Rows;
use crate::types::{Result, ResultColumn};

/// A running query, which holds its snapshot and one batch. Copies share their position.
#[derive(Clone)]
pub(super) struct Cursor(Arc<Mutex<Reader>>);

struct Reader {
    columns: Arc<[ResultColumn]>,
    tag: Option<&'static str>,
    batches: Fuse<BoxStream<'static, Result<RecordBatch>>>,
    /// What is left of a batch.
    rest: Option<RecordBatch>,
    /// The rows that have been passed.
    position: u64,
    /// Set during a read, and so left set by one that fails or is canceled.
    is_broken: bool,
}

impl Cursor {
    pub fn new(
        Rows {
            columns,
            batches,
            tag,
            ..
        }: Rows,
    ) -> Self {
        let batches = batches.fuse();
        Self(Arc::new(Mutex::new(Reader {
            columns,
            tag,
            batches,
            rest: None,
            position: 0,
            is_broken: false,
        })))
    }

    /// The rows that have been passed, unless a read was cut short.
    pub fn position(&self) -> Option<u64> {
        let reader = self.0.lock();
        (!reader.is_broken).then_some(reader.position)
    }

    /// The next `count` rows after `skip`, or as many as there are.
    pub fn read(self, skip: u64, count: u64) -> Rows {
        let reader = self.0.lock();
        let (columns, tag, start) = (
            reader.columns.clone(),
            reader.tag,
            reader.position.saturating_add(skip),
        );
        let end = start.saturating_add(count);
        drop(reader);
        let read = Read(self);
        let batches = stream::poll_fn(move |waker| read.poll(waker, start, end));
        Rows {
            columns,
            batches: batches.boxed(),
            tag,
            provenance: None,
        }
    }
}

/// One read, which ends the query if it is cut short. That frees its slot and its memory.
struct Read(Cursor);

impl Read {
    fn poll(&self, waker: &mut Context, start: u64, end: u64) -> Poll<Option<Result<RecordBatch>>> {
        self.0.0.lock().poll(waker, start, end)
    }
}

impl Drop for Read {
    fn drop(&mut self) {
        let mut reader = self.0.0.lock();
        if reader.is_broken {
            reader.batches = stream::empty().boxed().fuse();
        }
    }
}

impl Reader {
    /// The next of the rows from `start` to `end`. Skipped rows come as empty batches.
    fn poll(
        &mut self,
        waker: &mut Context,
        start: u64,
        end: u64,
    ) -> Poll<Option<Result<RecordBatch>>> {
        if self.position >= end {
            return Poll::Ready(None);
        }
        self.is_broken = true;
        let batch = match self.rest.take() {
            Some(rest) => rest,
            None => match ready!(self.batches.poll_next_unpin(waker)) {
                Some(batch) => batch?,
                None => {
                    self.is_broken = false;
                    return Poll::Ready(None);
                }
            },
        };
        let rows = batch.num_rows();
        let [from, to] =
            [start, end].map(|bound| bound.saturating_sub(self.position).min(rows as u64) as usize);
        self.position += to as u64;
        self.is_broken = self.position < end;
        self.rest = (to < rows).then(|| batch.slice(to, rows - to));
        Poll::Ready(Some(Ok(if to - from == rows {
            batch
        } else {
            batch.slice(from, to - from)
        })))
    }
}
