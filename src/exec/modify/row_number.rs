//! Finds a table's rows by number: their file's place in one snapshot, then their place in it.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use tokio::task::{block_in_place, yield_now};

use super::rewrite::nullable;
use crate::catalog::Table;
use crate::exec::Context;
use crate::limits::REWRITE_BATCH_ROWS;
use crate::storage::{DataFile, TableReader};
use crate::types::Result;

/// The bits of a row's number that give its place in its file.
const ROW_BITS: u32 = 40;

pub fn first_row(place: usize) -> i64 {
    (place as i64) << ROW_BITS
}

/// The place of a row's file.
pub fn place_of(row: i64) -> usize {
    (row >> ROW_BITS) as usize
}

/// Where these rows are in a batch that starts with the row `first`.
pub fn offsets(rows: &[i64], first: i64) -> UInt32Array {
    rows.iter().map(|row| (row - first) as u32).collect()
}

/// One row group of a table's file.
#[derive(Clone, Debug)]
pub struct RowGroup {
    pub file: Arc<DataFile>,
    pub index: usize,
    pub rows: Range<i64>,
}

impl RowGroup {
    /// Those of the file at `place`. This blocks.
    pub fn all(file: &Arc<DataFile>, place: usize) -> Result<Vec<Self>> {
        let mut end = first_row(place);
        let groups = file.groups()?.iter().enumerate().map(|(index, &rows)| {
            end += rows as i64;
            Self {
                file: file.clone(),
                index,
                rows: end - rows as i64..end,
            }
        });
        Ok(groups.collect())
    }

    /// Batches of the columns in `schema`, each with the numbers of its rows. This blocks.
    pub fn read(
        &self,
        table: &Table,
        schema: SchemaRef,
    ) -> Result<impl Iterator<Item = Result<(Range<i64>, RecordBatch)>> + use<>> {
        let (only, mut end) = (Some(vec![self.index]), self.rows.start);
        let batches = TableReader::new(&self.file, table, schema, only, REWRITE_BATCH_ROWS)?;
        Ok(batches.map(move |batch| {
            let (batch, start) = (batch?, end);
            end += batch.num_rows() as i64;
            Ok((start..end, batch))
        }))
    }
}

/// The whole rows that have these sorted numbers.
pub async fn read_rows(context: &Context, table: &Table, rows: &[i64]) -> Result<RecordBatch> {
    let (list, schema) = (
        context.database.store.list(&context.snapshot, table)?,
        nullable(table),
    );
    let mut pieces = Vec::new();
    for mut rest in rows.chunk_by(|a, b| place_of(*a) == place_of(*b)) {
        let place = place_of(rest[0]);
        for group in block_in_place(|| RowGroup::all(&list.files[place], place))? {
            let mut wanted = take_before(&mut rest, group.rows.end);
            if wanted.is_empty() {
                continue;
            }
            yield_now().await;
            block_in_place(|| {
                let mut batches = group.read(table, schema.clone())?;
                while !wanted.is_empty()
                    && let Some((held, batch)) = batches.next().transpose()?
                {
                    let places = offsets(take_before(&mut wanted, held.end), held.start);
                    pieces.push(take_record_batch(&batch, &places)?);
                }
                Result::<()>::Ok(())
            })?;
        }
    }
    Ok(concat_batches(&schema, &pieces)?)
}

/// Takes the numbers below `end` off the front of sorted `rows`.
pub fn take_before<'a>(rows: &mut &'a [i64], end: i64) -> &'a [i64] {
    let before;
    (before, *rows) = rows.split_at(rows.partition_point(|&row| row < end));
    before
}
