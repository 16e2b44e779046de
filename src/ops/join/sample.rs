//! A sample of the rows that a scan would read, from which its size and its keys are estimated.
//!
//! It is drawn from a few whole row groups, so what it decodes is in the cache for the scan itself.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::{Field, Schema};
use itertools::Itertools;

use crate::catalog::{Column, Table};
use crate::limits::SCAN_BATCH_ROWS;
use crate::ops::{compact, fingerprints};
use crate::storage::{Cache, Cached, CachedReader, RowGroup};
use crate::types::Result;

const GROUPS: usize = 3;

/// The most batches that are read of one group.
const BATCHES: usize = 128;

const ROWS: u64 = 8192;

/// Rows are taken so many in a row, which shows whether equal values lie together.
const NEIGHBOURS: usize = 8;

/// One column. All those of the same row groups have the same rows.
pub(super) struct Sample {
    pub values: ArrayRef,
    /// The share of rows whose value is not that of the row before.
    changes: f64,
    /// The values that the column would have if it went on for ever, by how often they repeat.
    variety: f64,
}

impl Cached for Sample {
    fn bytes(&self) -> usize {
        self.values.get_array_memory_size()
    }
}

impl Sample {
    /// `all` is not empty.
    pub fn of(cache: &Cache, table: &Table, all: &[RowGroup], field: &Field) -> Result<Arc<Self>> {
        let count = GROUPS.min(all.len());
        let groups = (0..count)
            .map(|at| all[(2 * at + 1) * all.len() / (2 * count)].clone())
            .collect_vec();
        let item = table.column(field.name()).map_or(0, Column::cache_item);
        cache.get(RowGroup::owner(table, &groups), item, || {
            let schema = Arc::new(Schema::new(vec![field.clone()]));
            let read = groups
                .iter()
                .map(|group| group.rows.min((BATCHES * SCAN_BATCH_ROWS) as u64));
            let (step, mut drawn) = (read.sum::<u64>().div_ceil(ROWS) as usize, Vec::new());
            for group in &groups {
                for batch in CachedReader::open(cache, table, group, &schema, false)?.take(BATCHES)
                {
                    drawn.push(spread(&batch?, step)?);
                }
            }
            Self::measure(compact(concat_batches(&schema, &drawn)?.column(0).clone()))
        })
    }

    fn measure(values: ArrayRef) -> Result<Self> {
        let keys = fingerprints(std::slice::from_ref(&values))?;
        let runs = keys
            .chunks(NEIGHBOURS)
            .flat_map(|near| near.iter().dedup())
            .collect_vec();
        let starts = keys.len().div_ceil(NEIGHBOURS);
        let changes = (runs.len() - starts + 1) as f64 / (keys.len() - starts + 1) as f64;
        let (draws, distinct) = (runs.len() as f64, runs.iter().unique().count() as f64);
        // So many draws from `variety` values are expected to give `seen` of them.
        let seen = |variety: f64| variety * -(-draws / variety).exp_m1();
        let guesses = std::iter::successors(Some(distinct.max(1.0)), |guess| Some(guess * 1.1));
        let variety = guesses
            .take_while(|guess| *guess < 1e9)
            .find(|guess| seen(*guess) + 0.5 >= distinct);
        Ok(Self {
            values,
            changes,
            variety: variety
                .filter(|_| distinct < draws)
                .unwrap_or(f64::INFINITY),
        })
    }

    /// The distinct values among so many rows of the column.
    pub fn distinct(&self, rows: f64) -> f64 {
        self.variety.min(rows * self.changes).max(1.0)
    }
}

/// One in `step` of the rows, with its neighbours.
fn spread(batch: &RecordBatch, step: usize) -> Result<RecordBatch> {
    let starts = (0..batch.num_rows()).step_by(step * NEIGHBOURS);
    let rows = starts.flat_map(|start| start..batch.num_rows().min(start + NEIGHBOURS));
    Ok(take_record_batch(
        batch,
        &rows.map(|row| row as u32).collect::<UInt32Array>(),
    )?)
}
