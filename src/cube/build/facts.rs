//! Hands the fact table's row groups to the threads of a build.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use parking_lot::Mutex;

use super::targets::Targets;
use crate::catalog::{Table, TimeRange};
use crate::cube::coverage::{Coverage, Extents};
use crate::cube::{Cubes, Model};
use crate::storage::{DataFile, TableReader};
use crate::types::Result;

/// Small enough that a batch's columns and codes stay in a core's own cache.
pub const BATCH_ROWS: usize = 8192;

/// The fact table's columns that a cube reads.
pub fn fact_schema(model: &Model) -> SchemaRef {
    let fields = model
        .used_columns(0)
        .into_iter()
        .map(|at| model.schema.field(at).clone());
    Arc::new(Schema::new(fields.collect_vec()))
}

pub struct Facts {
    table: Arc<Table>,
    schema: SchemaRef,
    /// What another database is told of the times that are wanted.
    filters: Vec<Expr>,
    waiting: Mutex<VecDeque<RowGroup>>,
    /// The rows in all the row groups that are to be read.
    pub rows: u64,
}

struct RowGroup {
    file: Arc<DataFile>,
    index: usize,
    /// Set once it is partly read.
    reader: Option<TableReader>,
}

impl Facts {
    /// The row groups that may have rows in `targets` which no segment holds.
    pub fn new(
        cubes: &Cubes,
        model: &Model,
        coverage: &Coverage,
        targets: &Targets,
    ) -> Result<Self> {
        let (mut waiting, mut rows) = (VecDeque::new(), 0);
        let time = model
            .segment_by
            .as_ref()
            .filter(|_| model.tables[0].source.is_live());
        let times = time
            .map(|time| model.during(time, &targets.ranges))
            .transpose()?;
        let filters = times.into_iter().collect_vec();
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
            for index in extents
                .0
                .iter()
                .positions(|times| !TimeRange::common(times, &wanted).is_empty())
            {
                rows += match file.remote_table() {
                    Some(remote) => remote.count_for(&model.tables[0], &filters)?,
                    None => file.groups()?[index],
                };
                waiting.push_back(RowGroup {
                    file: file.clone(),
                    index,
                    reader: None,
                });
            }
        }
        Ok(Self {
            table: model.tables[0].clone(),
            schema: fact_schema(model),
            filters,
            waiting: Mutex::new(waiting),
            rows,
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
            let Some(mut group) = self.waiting.lock().pop_front() else {
                break;
            };
            let mut reader = match group.reader.take() {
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
                    self.waiting.lock().push_front(RowGroup {
                        reader: Some(reader),
                        ..group
                    });
                    break;
                }
            }
        }
        Ok(read)
    }
}
