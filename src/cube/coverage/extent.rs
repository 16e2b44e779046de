//! The times that a fact file's rows can have.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use crate::catalog::TimeRange;
use crate::cube::algebra::without_lossless_casts;
use crate::cube::time::{HOUR, times};
use crate::cube::truncation::Truncation;
use crate::cube::{Cubes, Model};
use crate::limits::REWRITE_BATCH_ROWS;
use crate::ops::Parameters;
use crate::storage::{Cached, DataFile, Owner, TableReader, column_bounds};
use crate::types::Result;

/// For each row group, the ranges that hold all of its rows' `SEGMENT BY` values.
pub struct Extents(pub Vec<Vec<TimeRange>>);

impl Cached for Extents {
    fn bytes(&self) -> usize {
        self.0
            .iter()
            .map(|ranges| 48 + size_of_val(ranges.as_slice()))
            .sum()
    }
}

impl Extents {
    /// As [`Self::of`], from the rows themselves and to the hour, if the file is one row group of a
    /// managed table. Those are what small inserts and their compaction leave.
    pub fn exact(cubes: &Cubes, model: &Model, file: &Arc<DataFile>) -> Result<Option<Arc<Self>>> {
        let is_small = file.commit.is_some() && file.groups()?.len() == 1;
        if !is_small || model.segment_by.is_none() {
            return Ok(None);
        }
        let owner = Owner::named(&format!("{} exact", model.record.oid.0));
        let read = || {
            let mut hours: foldhash::HashMap<i64, TimeRange> = Default::default();
            read_times(cubes, model, file, 0, |times| {
                for time in times.into_iter().dedup() {
                    let hour = hours.entry(time.div_euclid(HOUR)).or_insert(TimeRange {
                        start: time,
                        end: time,
                    });
                    (hour.start, hour.end) = (hour.start.min(time), hour.end.max(time + 1));
                }
            })?;
            Ok(Self(vec![TimeRange::union(hours.into_values())]))
        };
        cubes.cache.get(owner, file.version, read).map(Some)
    }

    /// How many of a file's rows lie in `range`.
    pub fn count(
        cubes: &Cubes,
        model: &Model,
        file: &Arc<DataFile>,
        range: TimeRange,
    ) -> Result<u64> {
        let extents = Self::of(cubes, model, file)?;
        let count = || {
            let mut count = 0;
            for (group, extent) in extents.0.iter().enumerate() {
                if extent.iter().all(|&times| range.covers(times)) {
                    count += file.groups()?[group] as usize;
                } else if extent.iter().any(|&times| range.overlaps(times)) {
                    read_times(cubes, model, file, group, |times| {
                        count += times
                            .into_iter()
                            .filter(|&time| range.contains(time))
                            .count();
                    })?;
                }
            }
            Ok(Count(count as u64))
        };
        let owner = Owner::named(&format!("{} {range:?}", model.record.oid.0));
        Ok(cubes.cache.get(owner, file.version, count)?.0)
    }

    /// What the file's footer says.
    pub fn of(cubes: &Cubes, model: &Model, file: &Arc<DataFile>) -> Result<Arc<Self>> {
        let owner = Owner::named(&model.record.oid.0.to_string());
        (cubes.cache).get(owner, file.version, || Self::read(cubes, model, file))
    }

    fn read(cubes: &Cubes, model: &Model, file: &DataFile) -> Result<Self> {
        let rows = file.groups()?;
        let anywhere = |&rows: &u64| vec![TimeRange::ALL; rows.min(1) as usize];
        let unknown = || Ok(Self(rows.iter().map(anywhere).collect()));
        let Some(time) = (model.segment_by.as_ref()).filter(|time| keeps_order(time, model)) else {
            return unknown();
        };
        let formula = cubes.compile(model, time)?;
        let field = model.schema.field(formula.inputs()[0]);
        let Some(bounds) = column_bounds(file, &model.tables[0], field)? else {
            return unknown();
        };
        let [least, greatest] = [&bounds.least, &bounds.greatest].map(|bound| {
            formula.evaluate(rows.len(), |_| Ok(bound.clone()), &Parameters::default())
        });
        let (least, greatest) = (times(&least?), times(&greatest?));
        let extent = |group: usize| {
            let values = match (least[group], greatest[group]) {
                (i64::MIN, _) | (_, i64::MIN) => TimeRange::NOT_NULL,
                (start, last) => TimeRange {
                    start,
                    end: last + 1,
                },
            };
            let nulls = (bounds.nulls[group] != Some(0)).then_some(TimeRange::NULL);
            let values = (bounds.nulls[group] != Some(rows[group])).then_some(values);
            nulls.into_iter().chain(values).collect()
        };
        Ok(Self((0..rows.len()).map(extent).collect()))
    }
}

struct Count(u64);

impl Cached for Count {
    fn bytes(&self) -> usize {
        0
    }
}

/// Gives `visit` the `SEGMENT BY` values of a row group, some at a time.
fn read_times(
    cubes: &Cubes,
    model: &Model,
    file: &Arc<DataFile>,
    group: usize,
    mut visit: impl FnMut(Vec<i64>),
) -> Result<()> {
    let mut batches = timed_batches(cubes, model, file, None, Some(vec![group]))?;
    batches.try_for_each(|timed| timed.map(|(_, times)| visit(times)))
}

/// The rows of a segmented cube's fact file, with their `SEGMENT BY` values. They have the columns
/// in `schema`, or else only those that the values come from.
pub(super) fn timed_batches(
    cubes: &Cubes,
    model: &Model,
    file: &Arc<DataFile>,
    schema: Option<Schema>,
    groups: Option<Vec<usize>>,
) -> Result<impl Iterator<Item = Result<(RecordBatch, Vec<i64>)>>> {
    let time = model.segment_by.as_ref().expect("the cube is segmented");
    let (time, all) = (cubes.compile(model, time)?, model.schema.as_arrow());
    let schema = Arc::new(schema.map_or_else(|| all.project(time.inputs()), Ok)?);
    let batches = TableReader::new(
        file,
        &model.tables[0],
        schema.clone(),
        groups,
        REWRITE_BATCH_ROWS,
    )?;
    Ok(batches.map(move |batch| {
        let batch = batch?;
        let column = |at: usize| Ok(batch.column(schema.index_of(all.field(at).name())?).clone());
        let values = time.evaluate(batch.num_rows(), column, &Parameters::default())?;
        Ok((batch, times(&values)))
    }))
}

/// Whether `time` is a column, or keeps the order and the NULLs of one.
fn keeps_order(time: &Expr, model: &Model) -> bool {
    let time = without_lossless_casts(time, &model.schema);
    match Truncation::of(time, &model.schema) {
        Some((_, input)) => keeps_order(input, model),
        None => time.try_as_col().is_some(),
    }
}
