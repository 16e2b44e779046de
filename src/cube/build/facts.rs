//! Hands the fact table's row groups to the threads of a build.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::Expr;
use parking_lot::Mutex;

use super::targets::Targets;
use crate::catalog::{Table, TimeRange};
use crate::cube::coverage::{Coverage, Extents};
use crate::cube::{Cubes, Model};
use crate::storage::{DataFile, RowGroup, TableReader};
use crate::types::Result;

/// Small enough that a batch's columns and codes stay in a core's own cache.
pub const BATCH_ROWS: usize = 8192;

/// The fact table's columns that a cube reads.
pub fn fact_schema(model: &Model) -> Result<SchemaRef> {
    Ok(model
        .schema
        .as_arrow()
        .project(&model.used_columns(0))?
        .into())
}

pub struct Facts {
    table: Arc<Table>,
    schema: SchemaRef,
    filters: Vec<Expr>,
    /// Each with its reader, once it is partly read.
    waiting: Mutex<VecDeque<(RowGroup, Option<TableReader>)>>,
    /// The rows in all the row groups that are to be read.
    pub rows: u64,
}

/// What another database is told of the times that are wanted.
fn filters(model: &Model, targets: &Targets) -> Result<Vec<Expr>> {
    let time = model
        .segment_by
        .iter()
        .filter(|_| model.tables[0].source.is_live());
    time.map(|time| model.during(time, &targets.ranges))
        .collect()
}

/// The row groups that may have rows in `targets` which no segment holds.
pub fn wanted_groups(
    cubes: &Cubes,
    model: &Model,
    coverage: &Coverage,
    targets: &Targets,
) -> Result<Vec<RowGroup>> {
    let mut groups = Vec::new();
    for unheld in &coverage.unheld {
        let (file, wanted) = (
            &unheld.file,
            TimeRange::common(&unheld.occupied, &targets.ranges),
        );
        if wanted.is_empty() {
            continue;
        }
        file.check_columns(&model.tables[0].columns)?;
        let extents = Extents::of(cubes, model, file)?;
        for mut group in RowGroup::all(file)? {
            if !TimeRange::common(&extents.0[group.index], &wanted).is_empty() {
                if let Some(remote) = file.remote_table() {
                    group.rows = remote.count_for(&model.tables[0], &filters(model, targets)?)?;
                }
                groups.push(group);
            }
        }
    }
    Ok(groups)
}

impl Facts {
    pub fn new(model: &Model, targets: &Targets, groups: &[RowGroup]) -> Result<Self> {
        Ok(Self {
            table: model.tables[0].clone(),
            schema: fact_schema(model)?,
            filters: filters(model, targets)?,
            waiting: Mutex::new(groups.iter().map(|group| (group.clone(), None)).collect()),
            rows: groups.iter().map(|group| group.rows).sum(),
        })
    }

    /// Gives `visit` about `quota` rows, or all that are left, and returns how many.
    pub fn read(
        &self,
        quota: usize,
        mut visit: impl FnMut(&DataFile, RecordBatch) -> Result<()>,
    ) -> Result<usize> {
        let mut read = 0;
        while read < quota {
            let Some((group, reader)) = self.waiting.lock().pop_front() else {
                break;
            };
            let mut reader = match reader {
                Some(reader) => reader,
                None => TableReader::filtered(
                    &group.file,
                    &self.table,
                    self.schema.clone(),
                    group.index,
                    &self.filters,
                    BATCH_ROWS,
                )?,
            };
            while let Some(batch) = reader.next().transpose()? {
                crate::priority::give_way();
                read += batch.num_rows();
                visit(&group.file, batch)?;
                if read >= quota {
                    self.waiting.lock().push_front((group, Some(reader)));
                    break;
                }
            }
        }
        Ok(read)
    }
}
