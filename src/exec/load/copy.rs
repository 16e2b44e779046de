//! `COPY ... FROM STDIN`.
//!
//! One thread turns a chunk of the client's bytes into columns while another writes the chunk
//! before it as Parquet.

use bytes::Bytes;

use tokio::task::{JoinHandle, block_in_place, spawn_blocking};

use super::copy_binary::BinaryReader;
use super::copy_options::dialect;
use super::copy_text::TextReader;
use super::{TableWriter, Target};
use crate::exec::{Outcome, Session};
use crate::limits::{COPY_CHUNK_BYTES, MAX_COPY_ROW_BYTES};
use crate::sql::statement::{Copy, CopyRows};
use crate::types::{ColumnParser, Error, Result, SqlState, unsupported};

/// A load that is under way. Dropping it adds nothing to the table.
pub struct CopyIn(Box<Load>);

struct Load {
    reader: Reader,
    columns: Columns,
    /// Bytes that are not yet rows.
    pending: Vec<u8>,
    /// The length of `pending` at which to read it again.
    read_at: usize,
    rows: usize,
    /// The writing of the last chunk, which hands the writer back.
    writing: JoinHandle<Result<Box<TableWriter>>>,
}

enum Reader {
    Text(TextReader),
    Binary(BinaryReader),
}

/// The values that have been read from the current chunk.
pub(super) struct Columns {
    pub target: Target,
    pub parsers: Vec<ColumnParser>,
}

impl Columns {
    pub fn push_null(&mut self, place: usize) -> Result<()> {
        let column = self.target.column(place);
        if column.not_null {
            return Err(self.target.null_violation(column));
        }
        self.parsers[place].push_null();
        Ok(())
    }

    /// Adds to an error the line that it is about, and the column if there is one.
    pub fn locate(&self, mut error: Error, line: u64, place: Option<usize>) -> Error {
        let column = place.map(|place| format!(", column {}", self.target.column(place).name));
        let (table, column) = (&self.target.table.name, column.unwrap_or_default());
        let location = format!("COPY {table}, line {line}{column}.");
        match error.detail.take() {
            Some(detail) => error.detail(format!("{location} {detail}")),
            None => error.detail(location),
        }
    }
}

pub fn copy_in(session: &mut Session, copy: &Copy) -> Result<Outcome> {
    let CopyRows::Table(table, columns) = &copy.rows else {
        return Err(unsupported("COPY into a query"));
    };
    let context = session.context();
    let target = Target::find(&context, table, columns)?;
    session.check_can_change(&target.table, "COPY FROM")?;
    let names: Vec<_> = target.columns().map(|column| &column.name).collect();
    let reader = match dialect(copy, &names)? {
        Some(dialect) => Reader::Text(TextReader::new(dialect)),
        None => Reader::Binary(BinaryReader::default()),
    };
    let (parsers, table) = (target.parsers(context.zone), target.table.clone());
    Ok(Outcome::CopyIn(CopyIn(Box::new(Load {
        reader,
        columns: Columns { target, parsers },
        pending: Vec::new(),
        read_at: COPY_CHUNK_BYTES,
        rows: 0,
        writing: spawn_blocking(move || TableWriter::new(&context.database.store, &table)),
    }))))
}

impl CopyIn {
    /// How many values each row has.
    pub fn columns(&self) -> usize {
        self.0.columns.target.width()
    }

    pub fn binary(&self) -> bool {
        matches!(self.0.reader, Reader::Binary(_))
    }

    /// Takes the next bytes, which may end anywhere. After an error the load must be dropped.
    pub async fn write(&mut self, data: Bytes) -> Result<()> {
        for piece in data.chunks(COPY_CHUNK_BYTES) {
            self.0.pending.extend_from_slice(piece);
            if self.0.pending.len() >= self.0.read_at {
                self.0.read_pending(false).await?;
            }
        }
        Ok(())
    }

    /// Adds the rows to the session's transaction, and returns the command tag.
    pub async fn finish(mut self, session: &mut Session) -> Result<String> {
        self.0.read_pending(true).await?;
        session.transaction().open_writer = Some(self.0.take_writer().await?);
        session.close_writer()?;
        Ok(format!("COPY {}", self.0.rows))
    }
}

impl Load {
    async fn read_pending(&mut self, at_end: bool) -> Result<()> {
        let used = block_in_place(|| match &mut self.reader {
            Reader::Text(reader) => reader.read(&self.pending, at_end, &mut self.columns),
            Reader::Binary(reader) => reader.read(&self.pending, at_end, &mut self.columns),
        })?;
        self.pending.drain(..used);
        if self.pending.len() > MAX_COPY_ROW_BYTES {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!("a row is longer than {MAX_COPY_ROW_BYTES} bytes"))
                .hint("Look for a quote that is never closed."));
        }
        self.read_at = COPY_CHUNK_BYTES.max(self.pending.len() * 2);

        let Columns { target, parsers } = &mut self.columns;
        let arrays: Vec<_> = parsers.iter_mut().map(ColumnParser::finish).collect();
        let batch = target.complete(&arrays)?;
        self.rows += batch.num_rows();
        let mut writer = self.take_writer().await?;
        self.writing = spawn_blocking(move || writer.write(&batch).map(|()| writer));
        Ok(())
    }

    async fn take_writer(&mut self) -> Result<Box<TableWriter>> {
        (&mut self.writing).await.map_err(std::io::Error::from)?
    }
}

/// The error for data that is not in the format that the statement named.
pub(super) fn bad_format(message: impl Into<String>) -> Error {
    SqlState::BAD_COPY_FORMAT.error(message)
}
