//! Which segments a statement's changed rows make stale.
//!
//! An updated row stays in a file of its first commit. So a cube that reads none of the changed
//! columns still holds it, and a segment that was built before that commit never did.

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{filter_record_batch, or};

use crate::catalog::{CommitNumber, Table};
use crate::cube::ChangedTimes;
use crate::exec::{Context, Session};
use crate::types::Result;

/// For each cube on one table: the columns that it reads, and the times of its changed rows.
pub struct Touches(Vec<(Vec<usize>, ChangedTimes)>);

impl Touches {
    /// This blocks.
    pub fn new(context: &Context, table: &Table) -> Result<Self> {
        let cubes = context.snapshot.cubes_on(table.oid).map(|cube| {
            let times = ChangedTimes::new(&context.database.cubes, &context.snapshot, cube)?;
            Ok((times.used_columns(), times))
        });
        Ok(Self(cubes.collect::<Result<_>>()?))
    }

    /// Takes every row that is updated or deleted: whole `old` rows, which `commit` added, and their
    /// `new` versions if they are updated.
    pub fn note(
        &mut self,
        commit: CommitNumber,
        old: &RecordBatch,
        new: Option<&RecordBatch>,
    ) -> Result<()> {
        // No build can have seen this transaction's own rows.
        if commit == CommitNumber::PENDING {
            return Ok(());
        }
        for (used, times) in &mut self.0 {
            let Some(new) = new else {
                times.add(old, commit);
                continue;
            };
            let changed = differing(old, new, used)?;
            if changed.true_count() > 0 {
                times.add(&filter_record_batch(old, &changed)?, commit);
                times.add(&filter_record_batch(new, &changed)?, commit);
            }
        }
        Ok(())
    }

    pub fn finish(self, session: &mut Session) -> Result<()> {
        let cubes = self.0.into_iter();
        let mut changes = cubes.flat_map(|(_, times)| times.into_changes());
        changes.try_for_each(|change| session.add_change(change))
    }
}

/// For each row, whether its two versions differ in any of these columns.
pub fn differing(old: &RecordBatch, new: &RecordBatch, columns: &[usize]) -> Result<BooleanArray> {
    let none = BooleanArray::from(vec![false; old.num_rows()]);
    columns.iter().try_fold(none, |any, &at| {
        Ok(or(&any, &distinct(old.column(at), new.column(at))?)?)
    })
}
