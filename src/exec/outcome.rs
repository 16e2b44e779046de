//! What running a statement gives back.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::{CopyIn, CopyOut, Provenance};
use crate::types::{PgType, Result, ResultColumn};

pub(super) const FETCH: &str = "FETCH";

/// The result of a statement.
pub enum Outcome {
    Rows(Rows),
    /// The statement is over, and this is its command tag.
    Done(String),
    /// The statement now waits for the client's data.
    CopyIn(CopyIn),
    CopyOut(CopyOut),
    /// There was no statement.
    Empty,
}

impl Outcome {
    pub(super) fn done(tag: &str) -> Self {
        Self::Done(tag.to_owned())
    }
}

/// A result set. Dropping it stops the work.
pub struct Rows {
    pub columns: Arc<[ResultColumn]>,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
    /// The command tag without its count of rows, unless it is `SELECT`.
    pub tag: Option<&'static str>,
    /// None unless it is a query on tables.
    pub provenance: Option<Provenance>,
}

impl Rows {
    /// The command tag, once `count` rows have been sent.
    pub fn completion(&self, count: u64) -> String {
        match self.tag {
            None | Some(FETCH | "INSERT 0" | "UPDATE" | "DELETE") => [
                self.tag.unwrap_or("SELECT"),
                " ",
                itoa::Buffer::new().format(count),
            ]
            .concat(),
            Some(tag) => tag.to_owned(),
        }
    }

    /// The rows of a query.
    pub(super) fn streamed(
        columns: Arc<[ResultColumn]>,
        batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Self {
        Self {
            columns,
            batches,
            tag: None,
            provenance: None,
        }
    }

    /// Rows that are already at hand.
    pub(super) fn of(
        tag: Option<&'static str>,
        columns: Arc<[ResultColumn]>,
        batch: RecordBatch,
    ) -> Self {
        let batches = stream::iter([Ok(batch)]).boxed();
        Self {
            tag,
            ..Self::streamed(columns, batches)
        }
    }

    /// The same, given a column at a time.
    pub(super) fn of_arrays(
        tag: Option<&'static str>,
        columns: Arc<[ResultColumn]>,
        arrays: impl IntoIterator<Item = ArrayRef>,
    ) -> Result<Self> {
        let batch = RecordBatch::try_from_iter(columns.iter().map(|c| &c.name).zip(arrays))?;
        Ok(Self::of(tag, columns, batch))
    }

    /// Rows of text that are already at hand, given a column at a time.
    pub(super) fn of_text<S: AsRef<str>>(
        tag: &'static str,
        columns: Arc<[ResultColumn]>,
        values: impl IntoIterator<Item = impl IntoIterator<Item = S>>,
    ) -> Result<Self> {
        let arrays = values.into_iter().map(StringViewArray::from_iter_values);
        Self::of_arrays(
            Some(tag),
            columns,
            arrays.map(|array| Arc::new(array) as ArrayRef),
        )
    }
}

/// Result columns that come from no table.
pub(super) fn result_columns<'a>(
    all: impl IntoIterator<Item = (&'a str, PgType)>,
) -> Arc<[ResultColumn]> {
    let column = |(name, pg_type): (&str, PgType)| ResultColumn {
        name: name.to_owned(),
        pg_type,
        origin: None,
    };
    all.into_iter().map(column).collect()
}

/// The same, of type `text`.
pub(super) fn text_columns(names: &[&str]) -> Arc<[ResultColumn]> {
    result_columns(names.iter().map(|&name| (name, PgType::Text)))
}
