//! `COPY ... FROM`, of the client's data or of a file.
//!
//! While one chunk's columns are written as Parquet, the next chunks are read and parsed.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::ArrayRef;
use tokio::task::{JoinHandle, block_in_place, spawn_blocking, yield_now};

use super::copy_binary::BinaryReader;
use super::copy_options::{CopyFormat, CopyOptions};
use super::copy_parquet::read_parquet;
use super::{TableWriter, Target};
use crate::catalog::{Snapshot, Table};
use crate::exec::expired::LateRows;
use crate::exec::modify::check_new_files;
use crate::exec::{Outcome, Session};
use crate::limits::COPY_CHUNK_BYTES;
use crate::sql::statement::{Copy, CopyRows};
use crate::storage::DataFile;
use crate::storage::text::{FileReader, Input, Request, StreamReader, Wanted};
use crate::types::{Privilege, Result, Tz, unsupported};

/// A load that is under way. Dropping it adds nothing to the table.
pub struct CopyIn(Box<Load>);

struct Load {
    reader: Reader,
    sink: Sink,
}

enum Reader {
    Text(StreamReader),
    Binary(BinaryReader),
}

/// Takes the columns that have been read.
struct Sink {
    target: Target,
    /// Tells the load's files from the table's others.
    before: Arc<Snapshot>,
    late: Option<LateRows>,
    rows: usize,
    /// The writing of the last chunk, which hands the writer back.
    writing: JoinHandle<Result<Box<TableWriter>>>,
}

pub async fn copy_in(session: &mut Session, copy: &Copy) -> Result<Outcome> {
    let CopyRows::Table(table, columns) = &copy.rows else {
        return Err(unsupported("COPY into a query"));
    };
    session
        .lock_table(table, "COPY FROM", Table::has_enforced_key)
        .await?;
    let context = session.context();
    let target = Target::find(&context, table, columns, Privilege::Insert)?;
    if context.snapshot.restricts(&context.actor, target.table.oid) {
        return Err(unsupported("COPY FROM with row-level security").hint("Use INSERT."));
    }
    if copy.file.is_some() {
        context.check_files(false)?;
    }
    session.check_can_change(&target.table, "COPY FROM")?;
    let names: Vec<_> = target.columns().map(|column| &column.name).collect();
    let options = CopyOptions::of(copy, &names)?;
    let request = request(&target, &options, context.zone);
    let (store, table) = (context.database.store.clone(), target.table.clone());
    let file = options
        .path
        .as_deref()
        .map(|path| store.allowed.file(path))
        .transpose()?;
    let mut sink = Sink {
        before: context.snapshot.clone(),
        late: LateRows::of(session, &target.table)?,
        target,
        rows: 0,
        writing: spawn_blocking(move || TableWriter::new(&store, &table)),
    };
    let Some(file) = file else {
        return Ok(Outcome::CopyIn(CopyIn::new(sink, &options, request)?));
    };
    match options.format {
        CopyFormat::Csv | CopyFormat::Json => {
            let options = options.for_file(context.zone)?;
            let mut reader = block_in_place(|| FileReader::for_copy(&file, options, request))?;
            sink.add_all(&mut reader).await?;
            reader
                .remarks()
                .into_iter()
                .for_each(|remark| session.notifier().notice(remark));
        }
        CopyFormat::Parquet => {
            options.dialect()?;
            sink.add_all(block_in_place(|| read_parquet(&file, request))?)
                .await?;
        }
        CopyFormat::Text | CopyFormat::Binary => {
            let mut load = CopyIn::new(sink, &options, request)?;
            load.write_file(&file, &options).await?;
            return load.finish(session).await.map(Outcome::Done);
        }
    }
    sink.finish(session).await.map(Outcome::Done)
}

fn request(target: &Target, options: &CopyOptions, zone: Tz) -> Request {
    let wanted = |place| {
        let column = target.column(place);
        Wanted {
            name: column.name.clone(),
            pg_type: column.pg_type,
            on_null: column.not_null.then(|| target.null_violation(column)),
            force_null: options.force_null[place],
            force_not_null: options.force_not_null[place],
        }
    };
    Request {
        columns: (0..target.width()).map(wanted).collect(),
        subject: format!("COPY {}", target.table.name),
        zone,
    }
}

impl CopyIn {
    fn new(sink: Sink, options: &CopyOptions, request: Request) -> Result<Self> {
        let dialect = options.dialect()?;
        let reader = match options.format {
            CopyFormat::Binary => Reader::Binary(BinaryReader::new(request)),
            _ => Reader::Text(StreamReader::new(dialect, request)),
        };
        Ok(Self(Box::new(Load { reader, sink })))
    }

    /// How many values each row has.
    pub fn columns(&self) -> usize {
        self.0.sink.target.width()
    }

    pub fn binary(&self) -> bool {
        matches!(self.0.reader, Reader::Binary(_))
    }

    /// Takes the next bytes, which may end anywhere. After an error the load must be dropped.
    pub async fn write(&mut self, data: Bytes) -> Result<()> {
        let mut data = &data[..];
        while !data.is_empty() {
            let is_due = match &mut self.0.reader {
                Reader::Text(reader) => reader.add(&mut data),
                Reader::Binary(reader) => reader.add(&mut data),
            };
            if is_due {
                self.read(false).await?;
            }
        }
        Ok(())
    }

    async fn write_file(&mut self, file: &Arc<DataFile>, options: &CopyOptions) -> Result<()> {
        let mut input = match self.binary() {
            true => Input::binary(file)?,
            false => Input::text(file, &options.for_file(Tz::UTC)?)?,
        };
        loop {
            let mut data = Vec::new();
            let has_ended = block_in_place(|| input.append(COPY_CHUNK_BYTES, &mut data))?;
            self.write(data.into()).await?;
            if has_ended {
                return Ok(());
            }
        }
    }

    /// Adds the rows to the session's transaction, and returns the command tag.
    pub async fn finish(mut self, session: &mut Session) -> Result<String> {
        self.read(true).await?;
        self.0.sink.finish(session).await
    }

    async fn read(&mut self, at_end: bool) -> Result<()> {
        let Load { reader, sink } = &mut *self.0;
        let chunks = block_in_place(|| match reader {
            Reader::Text(reader) => reader.read(at_end),
            Reader::Binary(reader) => reader.read(at_end).map(|arrays| vec![arrays]),
        })?;
        for arrays in chunks {
            sink.add(&arrays).await?;
        }
        Ok(())
    }
}

impl Sink {
    async fn add(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let batch = self.target.complete(arrays)?;
        if let Some(late) = &self.late {
            late.check(&self.target.table, &batch)?;
        }
        self.rows += batch.num_rows();
        let mut writer = self.take_writer().await?;
        self.writing = spawn_blocking(move || writer.write(&batch).map(|()| writer));
        // Chunks that are always ready would otherwise leave no chance to cancel.
        yield_now().await;
        Ok(())
    }

    async fn add_all(
        &mut self,
        mut chunks: impl Iterator<Item = Result<Vec<ArrayRef>>>,
    ) -> Result<()> {
        while let Some(arrays) = block_in_place(|| chunks.next()) {
            self.add(&arrays?).await?;
        }
        Ok(())
    }

    async fn take_writer(&mut self) -> Result<Box<TableWriter>> {
        (&mut self.writing).await.map_err(std::io::Error::from)?
    }

    async fn finish(mut self, session: &mut Session) -> Result<String> {
        session.transaction().open_writer = Some(self.take_writer().await?);
        session.close_writer()?;
        let table = &self.target.table;
        let all: Vec<_> = (0..table.columns.len()).collect();
        check_new_files(session, table, &self.before, &all).await?;
        Ok(format!("COPY {}", self.rows))
    }
}
