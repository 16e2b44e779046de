//! Updates or deletes rows by number, holding one batch of one file at a time.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, interleave_record_batch, take_record_batch};
use itertools::Itertools;
use tokio::task::block_in_place;

use super::rewrite::Rewrite;
use super::row_check::RowCheck;
use super::row_number::{first_row, offsets, place_of, take_before};
use super::touch::{Touches, differing};
use super::unique::check_new_files;
use crate::catalog::Table;
use crate::exec::access::Test;
use crate::exec::load::Target;
use crate::exec::{Context, Session};
use crate::types::{Privilege, Result, SqlState};

pub struct Editor {
    /// Has the snapshot that the rows are numbered in.
    context: Context,
    whole: Target,
    /// The positions of the columns that get new values. With none, the rows are deleted.
    assigned: Vec<usize>,
    /// Those of them in which a value has changed.
    changed: Vec<usize>,
    touches: Touches,
    open: Option<OpenFile>,
    /// What the new versions of rows must pass.
    policies: RowCheck,
}

struct OpenFile {
    rewrite: Rewrite,
    /// Rows that have been read and not written.
    rest: Option<RecordBatch>,
    /// The number of the next row to write.
    next: i64,
    has_changed: bool,
}

impl Editor {
    /// If the statement `reads` the table, the new rows must also stay visible.
    pub fn new(
        context: &Context,
        table: &Arc<Table>,
        assigned: Vec<usize>,
        reads: bool,
    ) -> Result<Self> {
        let visible = reads.then_some(Test::Using(Privilege::Select));
        let tests = [Test::Check(Privilege::Update)].into_iter().chain(visible);
        Ok(Self {
            policies: RowCheck::new(context, table, tests.filter(|_| !assigned.is_empty()))?,
            touches: block_in_place(|| Touches::new(context, table))?,
            context: context.clone(),
            whole: Target::whole(table.clone()),
            assigned,
            changed: Vec::new(),
            open: None,
        })
    }

    /// Edits rows whose numbers rise, within a call and from one to the next. `values` has an array
    /// for each assigned column.
    pub async fn edit(
        &mut self,
        session: &mut Session,
        rows: &[i64],
        values: &[ArrayRef],
    ) -> Result<()> {
        // A row that is given the values it seems to have leaves no change to conflict.
        let (transaction, database) = session.transaction_on_database();
        let places = rows.iter().map(|&row| place_of(row)).dedup();
        let files = places.map(|place| &self.context.snapshot.files(self.whole.table.oid)[place]);
        transaction.check_unreplaced(&database.catalog, self.whole.table.oid, files)?;
        let mut rest = rows;
        while let [first, ..] = *rest {
            let place = place_of(first);
            if let Some(done) = self.open.take_if(|file| place_of(file.next) != place) {
                done.finish(session, &self.whole).await?;
            }
            let mut file = match self.open.take() {
                Some(file) => file,
                None => OpenFile {
                    rewrite: Rewrite::new(&self.context, &self.whole.table, place)?,
                    rest: None,
                    next: first_row(place),
                    has_changed: false,
                },
            };
            let batch = file.read(&self.whole, (first - file.next) as u64).await?;
            let batch =
                batch.ok_or_else(|| SqlState::INTERNAL.error("a changed row is missing"))?;
            let done = rows.len() - rest.len();
            let here = take_before(&mut rest, file.next + batch.num_rows() as i64);
            // The next call may have more rows of this batch.
            let length = match (here.last(), rest.is_empty()) {
                (Some(last), true) => (last + 1 - file.next) as usize,
                _ => batch.num_rows(),
            };
            let values = values.iter().map(|array| array.slice(done, here.len()));
            let edited = self
                .edited(&mut file, batch.slice(0, length), here, values.collect())
                .await?;
            file.rewrite.write(&edited)?;
            file.rest = Some(batch.slice(length, batch.num_rows() - length));
            file.next += length as i64;
            self.open = Some(file);
        }
        Ok(())
    }

    /// The file's next `batch`, once its `rows` are edited.
    async fn edited(
        &mut self,
        file: &mut OpenFile,
        batch: RecordBatch,
        rows: &[i64],
        values: Vec<ArrayRef>,
    ) -> Result<RecordBatch> {
        if rows.is_empty() {
            return Ok(batch);
        }
        let (places, commit) = (offsets(rows, file.next), file.rewrite.commit);
        let old = take_record_batch(&batch, &places)?;
        let mut sources: Vec<_> = (0..batch.num_rows()).map(|row| (0, row)).collect();
        for (at, &place) in places.values().iter().enumerate() {
            sources[place as usize] = (1, at);
        }
        if self.assigned.is_empty() {
            self.touches.note(commit, &old, None)?;
            file.has_changed = true;
            let kept: BooleanArray = sources.iter().map(|source| source.0 == 0).collect();
            return Ok(filter_record_batch(&batch, &kept)?);
        }
        let new = self.updated(&old, &values)?;
        self.policies.check(&new).await?;
        for rows in [&old, &new] {
            self.context.check_unexpired(&self.whole.table, rows)?;
        }
        self.touches.note(commit, &old, Some(&new))?;
        for &column in &self.assigned {
            if differing(&old, &new, &[column])?.true_count() > 0 {
                file.has_changed = true;
                if !self.changed.contains(&column) {
                    self.changed.push(column);
                }
            }
        }
        Ok(interleave_record_batch(&[&batch, &new], &sources)?)
    }

    /// The new versions of whole `old` rows.
    pub fn updated(&self, old: &RecordBatch, values: &[ArrayRef]) -> Result<RecordBatch> {
        let mut columns = old.columns().to_vec();
        for (&position, array) in self.assigned.iter().zip(values) {
            columns[position] = array.clone();
        }
        self.whole.complete(&columns)
    }

    pub async fn finish(self, session: &mut Session) -> Result<()> {
        if let Some(file) = self.open {
            file.finish(session, &self.whole).await?;
        }
        self.touches.finish(session)?;
        let table = &self.whole.table;
        check_new_files(session, table, &self.context.snapshot, &self.changed).await?;
        // A transaction that keeps its snapshot learns now of a file that another has replaced.
        session.latest_context(table.oid).map(drop)
    }
}

impl OpenFile {
    /// The next rows that must be decoded. So many from here on are `untouched`, and need not be.
    async fn read(&mut self, whole: &Target, untouched: u64) -> Result<Option<RecordBatch>> {
        if let Some(rest) = self.rest.take().filter(|rest| rest.num_rows() > 0) {
            return Ok(Some(rest));
        }
        self.next += self.rewrite.keep(untouched).await? as i64;
        let batch = self.rewrite.read().await?;
        batch
            .map(|batch| whole.complete(batch.columns()))
            .transpose()
    }

    /// A file whose rows were all given the values that they had stays as it is.
    async fn finish(mut self, session: &mut Session, whole: &Target) -> Result<()> {
        if !self.has_changed {
            return Ok(());
        }
        while let Some(batch) = self.read(whole, u64::MAX).await? {
            self.rewrite.write(&batch)?;
        }
        self.rewrite.finish(session)
    }
}
