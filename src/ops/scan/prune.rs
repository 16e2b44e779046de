//! Rules out files by their partitions, and then row groups by their bounds.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array, new_null_array,
};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use itertools::Itertools;

use crate::catalog::{Source, Table};
use crate::storage::{ColumnBounds, DataFile, RowGroup, cast_exactly, column_bounds, load_footers};
use crate::types::Result;

/// A test that cannot be made rules out nothing. If its error matters, the filter meets it again.
pub(super) fn groups_for(
    table: &Table,
    schema: &SchemaRef,
    files: &[Arc<DataFile>],
    filters: &[Expr],
    state: &dyn Session,
) -> Result<Vec<RowGroup>> {
    let filters = filters
        .iter()
        .filter(|filter| !filter.is_volatile())
        .collect_vec();
    let mut files = files.iter().collect_vec();
    if matches!(table.source, Source::Files(_)) {
        for filter in &filters {
            if let Some(passing) = passing_partitions(table, &files, filter, state) {
                files = passing;
            }
        }
    }
    load_footers(files.iter().copied())?;
    let mut groups = Vec::new();
    for file in &files {
        file.check_columns(&table.columns)?;
        groups.extend(RowGroup::all(file)?);
    }
    let mut passing = within_bounds(table, schema, &files, &groups, filters, state).into_iter();
    groups.retain(|group| passing.next().unwrap_or(true) && group.rows > 0);
    Ok(groups)
}

/// For each of `groups`, which are all those of `files`, whether its bounds let a row pass `filters`.
pub fn within_bounds<'a>(
    table: &Table,
    schema: &SchemaRef,
    files: &[&Arc<DataFile>],
    groups: &[RowGroup],
    filters: impl IntoIterator<Item = &'a Expr>,
    state: &dyn Session,
) -> Vec<bool> {
    let known = Bounds {
        table,
        schema,
        files,
        groups,
    };
    let verdicts = filters
        .into_iter()
        .filter_map(|filter| known.passing(filter, state));
    let verdicts = verdicts.collect_vec();
    (0..groups.len())
        .map(|at| verdicts.iter().all(|kept| kept[at]))
        .collect()
}

/// The files that may pass a filter which reads only partition columns.
fn passing_partitions<'a>(
    table: &Table,
    files: &[&'a Arc<DataFile>],
    filter: &Expr,
    state: &dyn Session,
) -> Option<Vec<&'a Arc<DataFile>>> {
    let columns = filter
        .column_refs()
        .into_iter()
        .map(|column| table.column(&column.name));
    let columns: Vec<_> = columns.collect::<Option<_>>()?;
    let is_told = |file: &DataFile| {
        columns
            .iter()
            .all(|column| file.constant(&column.stored).is_some())
    };
    let told = files.iter().filter(|file| is_told(file)).collect_vec();
    if told.is_empty() {
        return None;
    }
    let values = columns.iter().map(|column| {
        let values = told
            .iter()
            .filter_map(|file| file.constant(&column.stored).cloned());
        cast_exactly(
            &ScalarValue::iter_to_array(values).ok()?,
            &column.pg_type.arrow(),
        )
        .ok()
    });
    let fields = columns
        .iter()
        .map(|column| column.pg_type.field(&column.name, true));
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let batch = RecordBatch::try_new(schema, values.collect::<Option<_>>()?).ok()?;
    let verdicts = evaluate(filter, &batch, state).ok()?;
    let mut verdicts = verdicts.iter();
    let passing = files
        .iter()
        .filter(|file| !is_told(file) || verdicts.next() == Some(Some(true)));
    Some(passing.copied().collect())
}

/// A filter's verdict on each row. Its columns are found in `batch` by their names alone.
pub(in crate::ops) fn evaluate(
    filter: &Expr,
    batch: &RecordBatch,
    state: &dyn Session,
) -> Result<BooleanArray> {
    let filter = unnormalize_col(filter.clone());
    let test = state.create_physical_expr(filter, &DFSchema::try_from(batch.schema())?)?;
    let verdicts = test.evaluate(batch)?.into_array(batch.num_rows())?;
    Ok(cast_exactly(&verdicts, &DataType::Boolean)?
        .as_boolean()
        .clone())
}

/// The bounds of all the `groups` of some `files`.
struct Bounds<'a> {
    table: &'a Table,
    schema: &'a SchemaRef,
    files: &'a [&'a Arc<DataFile>],
    groups: &'a [RowGroup],
}

impl Bounds<'_> {
    fn passing(&self, filter: &Expr, state: &dyn Session) -> Option<Vec<bool>> {
        let filter = (!self.groups.is_empty()).then(|| unnormalize_col(filter.clone()))?;
        let test =
            state.create_physical_expr(filter, &DFSchema::try_from(self.schema.clone()).ok()?);
        let pruning = PruningPredicateBuilder::new().with_file_schema(self.schema.clone());
        pruning.build(test.ok()?)?.prune(self).ok()
    }

    /// For each file its bounds, if it has any, and the number of its groups.
    fn of(&self, column: &Column) -> Option<Vec<(Option<ColumnBounds>, usize)>> {
        let field = self.schema.field_with_name(&column.name).ok()?;
        let bounds = |file: &&Arc<DataFile>| {
            Some((
                column_bounds(file, self.table, field).ok().flatten(),
                file.groups().ok()?.len(),
            ))
        };
        self.files.iter().map(bounds).collect()
    }

    fn ends(&self, column: &Column, end: impl Fn(ColumnBounds) -> ArrayRef) -> Option<ArrayRef> {
        let data_type = self.schema.field_with_name(&column.name).ok()?.data_type();
        let each = self.of(column)?.into_iter();
        let each = each
            .map(|(bounds, groups)| bounds.map_or_else(|| new_null_array(data_type, groups), &end));
        let each = each.collect_vec();
        concat(&each.iter().map(|ends| ends.as_ref()).collect_vec()).ok()
    }
}

impl PruningStatistics for Bounds<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.ends(column, |bounds| bounds.least)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.ends(column, |bounds| bounds.greatest)
    }

    fn num_containers(&self) -> usize {
        self.groups.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let counts = self.of(column)?.into_iter().flat_map(|(bounds, groups)| {
            (0..groups).map(move |group| bounds.as_ref()?.nulls[group])
        });
        Some(Arc::new(counts.collect::<UInt64Array>()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from_iter_values(
            self.groups.iter().map(|group| group.rows),
        )))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
