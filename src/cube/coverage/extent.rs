//! The times that a fact file's rows can have, from its footer.

use std::sync::Arc;

use datafusion::logical_expr::Expr;

use crate::catalog::TimeRange;
use crate::cube::algebra::without_lossless_casts;
use crate::cube::time::times;
use crate::cube::truncation::Truncation;
use crate::cube::{Cubes, Model};
use crate::ops::{Formula, Parameters};
use crate::storage::{Cached, DataFile, Owner, column_bounds};
use crate::types::Result;

/// For each row group, the ranges that hold all of its rows' `SEGMENT BY` values.
pub struct Extents(pub Vec<Vec<TimeRange>>);

impl Cached for Extents {
    fn bytes(&self) -> usize {
        self.0.len() * 64
    }
}

impl Extents {
    pub fn of(cubes: &Cubes, model: &Model, file: &DataFile) -> Result<Arc<Self>> {
        let time = model
            .segment_by
            .as_ref()
            .filter(|time| keeps_order(time, model));
        cubes.cache.get(
            Owner::named(&model.record.oid.0.to_string()),
            file.version,
            || {
                let footer = file.footer()?;
                let rows: Vec<u64> = footer
                    .row_groups()
                    .iter()
                    .map(|group| group.num_rows() as u64)
                    .collect();
                let unknown = || {
                    Self(
                        rows.iter()
                            .map(|&n| vec![TimeRange::ALL; n.min(1) as usize])
                            .collect(),
                    )
                };
                let Some(time) = time else {
                    return Ok(unknown());
                };
                let formula = Formula::compile(time, &model.schema, &cubes.state)?;
                let Some(bounds) = column_bounds(
                    file,
                    &model.tables[0],
                    model.schema.field(formula.inputs()[0]),
                )?
                else {
                    return Ok(unknown());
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
            },
        )
    }
}

/// Whether `time` is a column, or keeps the order and the NULLs of one.
fn keeps_order(time: &Expr, model: &Model) -> bool {
    let time = without_lossless_casts(time, &model.schema);
    match Truncation::of(time, &model.schema) {
        Some((_, input)) => keeps_order(input, model),
        None => time.try_as_col().is_some(),
    }
}
