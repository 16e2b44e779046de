//! Finds the rows that have given values of an enforced key.
//!
//! Statistics rule most row groups out. Each of the others is read once, into a sorted list of
//! digests that the cache keeps, since files never change.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use itertools::Itertools;
use tokio::task::{block_in_place, yield_now};
use xxhash_rust::xxh3::xxh3_128;

use super::rewrite::nullable;
use super::row_number::RowGroup;
use crate::catalog::{Key, Table};
use crate::exec::Context;
use crate::ops::each_bytes;
use crate::sql::{has_mixed_padding, unpadded};
use crate::storage::{Cached, DataFile, Owner, column_bounds};
use crate::types::{PgType, Result};

/// Stands for one value of one key. With 128 bits, equal digests are taken for equal values.
pub type Digest = [u8; 16];

/// A key's value, and the number of a row that has it.
pub type Entry = (Digest, i64);

/// For each column of a key, its least and its greatest value in some rows. NULL where unknown.
pub type Extent = Vec<[ScalarValue; 2]>;

/// An enforced key, with its table.
#[derive(Clone)]
pub struct TableKey {
    pub key: Key,
    pub table: Arc<Table>,
    /// Of its columns, in the table.
    pub positions: Vec<usize>,
    schema: SchemaRef,
}

/// Values of a key to look for.
#[derive(Default)]
pub struct Sought {
    /// Sorted.
    pub entries: Vec<Entry>,
    /// Each value lies in one of these.
    pub extents: Vec<Extent>,
}

/// For each row group of a file.
pub struct Extents(pub Vec<Extent>);

/// A row group's values, sorted, with rows that count from its start.
pub struct Index(pub Vec<Entry>);

impl Cached for Extents {
    fn bytes(&self) -> usize {
        self.0
            .iter()
            .flatten()
            .flatten()
            .map(ScalarValue::size)
            .sum()
    }
}

impl Cached for Index {
    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Entry>()
    }
}

impl TableKey {
    pub fn all(table: &Arc<Table>) -> Result<Vec<Self>> {
        let keys = table.keys.iter().filter(|key| key.enforced).map(|key| {
            let position = |&number| {
                table
                    .columns
                    .iter()
                    .position(|column| column.number == number)
            };
            let positions = key.columns.iter().filter_map(position).collect_vec();
            Ok(Self {
                schema: Arc::new(nullable(table).project(&positions)?),
                key: key.clone(),
                table: table.clone(),
                positions,
            })
        });
        keys.collect()
    }

    /// The values that whole `rows` have, numbered from 0.
    pub fn sought(&self, rows: &RecordBatch) -> Result<Sought> {
        let columns = rows.project(&self.positions)?;
        let mut entries = self.entries(columns.columns(), 0)?;
        entries.sort_unstable();
        let extent = columns.columns().iter().map(|column| {
            let mut least = MinAccumulator::try_new(column.data_type())?;
            let mut greatest = MaxAccumulator::try_new(column.data_type())?;
            least.update_batch(std::slice::from_ref(column))?;
            greatest.update_batch(std::slice::from_ref(column))?;
            Ok([least.evaluate()?, greatest.evaluate()?])
        });
        let extents = vec![extent.collect::<Result<_>>()?];
        Ok(Sought { entries, extents })
    }

    fn types(&self) -> impl Iterator<Item = PgType> {
        (self.positions.iter()).map(|&at| self.table.columns[at].pg_type)
    }

    /// A value with a NULL in it equals no other, and is left out.
    fn entries(&self, columns: &[ArrayRef], first: i64) -> Result<Vec<Entry>> {
        let seed = u128::from(self.key.oid.0).to_le_bytes();
        let (mut digests, mut input) = (vec![seed; columns[0].len()], Vec::new());
        for (column, pg_type) in columns.iter().zip(self.types()) {
            each_bytes(&unpadded(column, pg_type)?, |row, bytes| {
                input.clear();
                input.extend_from_slice(&digests[row]);
                input.extend_from_slice(bytes);
                digests[row] = xxh3_128(&input).to_le_bytes();
            })?;
        }
        let rows = digests.into_iter().enumerate();
        let whole = rows.filter(|(row, _)| columns.iter().all(|column| column.is_valid(*row)));
        Ok(whole
            .map(|(row, digest)| (digest, first + row as i64))
            .collect())
    }

    /// Calls `found` with each sought row, and each row of the table that has its value.
    pub async fn find(
        &self,
        context: &Context,
        sought: &Sought,
        is_skipped: impl Fn(&RowGroup) -> bool,
        mut found: impl FnMut(i64, i64),
    ) -> Result<()> {
        let list = context
            .database
            .store
            .list(&context.snapshot, &self.table)?;
        for (place, file) in list.files.iter().enumerate() {
            let extents = self.extents(context, file)?;
            let may_hold = |extent| sought.extents.iter().any(|other| overlap(extent, other));
            if !extents.0.iter().any(may_hold) {
                continue;
            }
            for (group, extent) in RowGroup::all(file, place)?.iter().zip(&extents.0) {
                if may_hold(extent) && !is_skipped(group) {
                    yield_now().await;
                    let (index, start) = (self.index(context, group)?, group.rows.start);
                    // Each entry of the shorter list is looked up in the longer.
                    match sought.entries.len() < index.0.len() {
                        true => matches(&sought.entries, &index.0, |own, row| {
                            found(own, start + row)
                        }),
                        false => matches(&index.0, &sought.entries, |row, own| {
                            found(own, start + row)
                        }),
                    }
                }
            }
        }
        Ok(())
    }

    pub fn extents(&self, context: &Context, file: &DataFile) -> Result<Arc<Extents>> {
        let owner = Owner::named(&format!("key {}", self.key.oid.0));
        context.database.cubes.cache.get(owner, file.version, || {
            let mut extents = vec![Extent::new(); file.groups()?.len()];
            for (field, pg_type) in self.schema.fields().iter().zip(self.types()) {
                let bounds = column_bounds(file, &self.table, field)?
                    .filter(|_| !has_mixed_padding(pg_type));
                for (group, extent) in extents.iter_mut().enumerate() {
                    extent.push(match &bounds {
                        Some(bounds) => [
                            ScalarValue::try_from_array(&bounds.least, group)?,
                            ScalarValue::try_from_array(&bounds.greatest, group)?,
                        ],
                        None => [ScalarValue::Null, ScalarValue::Null],
                    });
                }
            }
            Ok(Extents(extents))
        })
    }

    pub fn index(&self, context: &Context, group: &RowGroup) -> Result<Arc<Index>> {
        let owner = Owner::named(&format!("key {} {}", self.key.oid.0, group.index));
        context
            .database
            .cubes
            .cache
            .get(owner, group.file.version, || {
                let mut entries = Vec::with_capacity((group.rows.end - group.rows.start) as usize);
                for read in group.read(&self.table, self.schema.clone())? {
                    let (rows, batch) = read?;
                    entries.extend(self.entries(batch.columns(), rows.start - group.rows.start)?);
                }
                block_in_place(|| entries.sort_unstable());
                Ok(Index(entries))
            })
    }
}

impl Sought {
    /// The rows whose value an earlier one has.
    pub fn repeats(&self) -> impl Iterator<Item = i64> {
        let pairs = self.entries.windows(2);
        pairs
            .filter(|pair| pair[0].0 == pair[1].0)
            .map(|pair| pair[1].1)
    }
}

fn overlap(one: &Extent, other: &Extent) -> bool {
    let is_below = |a: &ScalarValue, b: &ScalarValue| !a.is_null() && !b.is_null() && a < b;
    let mut columns = one.iter().zip(other);
    columns.all(|(a, b)| !is_below(&a[1], &b[0]) && !is_below(&b[1], &a[0]))
}

/// Calls `found` with the rows of each pair of equal entries in two sorted lists.
fn matches(few: &[Entry], many: &[Entry], mut found: impl FnMut(i64, i64)) {
    for (digest, row) in few {
        let equal = &many[many.partition_point(|other| other.0 < *digest)..];
        let equal = equal.iter().take_while(|other| other.0 == *digest);
        equal.for_each(|other| found(*row, other.1));
    }
}
