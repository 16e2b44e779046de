//! The views of cubes, cuboids and segments.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, new_empty_array};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::Context;
use crate::catalog::{CuboidFile, Part};
use crate::cube::{Coverage, Edition};
use crate::types::PgType::{Int8, Text, Timestamptz};
use crate::types::{PgType, Result};

pub const SYSTEM_SCHEMA: &str = "orthant";

type Row = Vec<ScalarValue>;

/// A view whose rows are made for each execution, from its snapshot.
#[derive(Clone, Copy, Debug)]
pub struct SystemView {
    /// Those after `cube_name`.
    columns: &'static [(&'static str, PgType)],
    rows_of: fn(&Context, &Edition) -> Result<Vec<Row>>,
}

impl SystemView {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "cubes" => Self {
                columns: &[
                    ("fact_table", Text),
                    ("dimensions", Text),
                    ("cuboids", Int8),
                    ("segments", Int8),
                    ("row_count", Int8),
                    ("bytes", Int8),
                    ("hits", Int8),
                ],
                rows_of: cube,
            },
            "cuboids" => Self {
                columns: &[
                    ("dimensions", Text),
                    ("row_count", Int8),
                    ("bytes", Int8),
                    ("hits", Int8),
                ],
                rows_of: cuboids,
            },
            "segments" => Self {
                columns: &[
                    ("range_start", Text),
                    ("range_end", Text),
                    ("state", Text),
                    ("row_count", Int8),
                    ("bytes", Int8),
                    ("built_at", Timestamptz),
                ],
                rows_of: segments,
            },
            _ => return None,
        })
    }

    pub fn into_plan(self, name: &str) -> Result<crate::sql::Typed> {
        Ok(crate::sql::Typed {
            types: std::iter::once(Text)
                .chain(self.columns.iter().map(|column| column.1))
                .collect(),
            plan: crate::sql::scan(name.to_owned(), Arc::new(self))?.build()?,
        })
    }

    /// The view that `plan` scans.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let LogicalPlan::TableScan(scan) = plan else {
            return None;
        };
        source_as_provider(&scan.source)
            .ok()?
            .downcast_ref()
            .copied()
    }

    pub fn rows(self, context: &Context) -> Result<Arc<dyn TableProvider>> {
        let mut rows = Vec::new();
        for cube in context.snapshot.cubes() {
            let edition = context.database.cubes.edition(&context.snapshot, cube)?;
            let named = |row: Row| [vec![text(cube.name.clone())], row].concat();
            rows.extend((self.rows_of)(context, &edition)?.into_iter().map(named));
        }
        let schema = self.schema();
        let columns = schema
            .fields()
            .iter()
            .enumerate()
            .map(|(at, field)| match rows.is_empty() {
                true => Ok(new_empty_array(field.data_type())),
                false => ScalarValue::iter_to_array(rows.iter().map(|row| row[at].clone())),
            });
        let batch = RecordBatch::try_new(schema.clone(), columns.try_collect()?)?;
        Ok(Arc::new(MemTable::try_new(schema, vec![vec![batch]])?))
    }
}

#[async_trait]
impl TableProvider for SystemView {
    fn schema(&self) -> SchemaRef {
        let columns = [("cube_name", Text)].iter().chain(self.columns);
        Arc::new(Schema::new(
            columns
                .map(|(name, pg_type)| pg_type.field(name, true))
                .collect_vec(),
        ))
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        internal_err!("a system view is scanned before it has its rows")
    }
}

fn text(value: impl Into<Option<String>>) -> ScalarValue {
    ScalarValue::Utf8View(value.into())
}

fn count(value: u64) -> ScalarValue {
    ScalarValue::Int64(Some(value as i64))
}

/// The rows and bytes in `files`.
fn size<'a>(files: impl Iterator<Item = &'a CuboidFile>) -> [ScalarValue; 2] {
    files
        .fold([0, 0], |[rows, bytes], file| {
            [rows + file.rows, bytes + file.bytes]
        })
        .map(count)
}

fn cube(_: &Context, edition: &Edition) -> Result<Vec<Row>> {
    let model = &edition.model;
    let [rows, bytes] = size(edition.parts().flat_map(|(_, part)| &part.cuboids));
    Ok(vec![vec![
        text(model.tables[0].name.clone()),
        text(model.labels(0..model.declared())),
        count(model.record.cuboids.len() as u64),
        count(
            edition
                .built
                .segments
                .iter()
                .filter(|segment| !segment.gap)
                .count() as u64,
        ),
        rows,
        bytes,
        count(
            model
                .hits
                .iter()
                .map(|hits| hits.load(Ordering::Relaxed))
                .sum(),
        ),
    ]])
}

fn cuboids(_: &Context, edition: &Edition) -> Result<Vec<Row>> {
    let rows = edition.model.hits.iter().enumerate().map(|(cuboid, hits)| {
        let [rows, bytes] = size(edition.parts().map(|(_, part)| &part.cuboids[cuboid]));
        vec![
            text(edition.model.cuboid_label(cuboid)),
            rows,
            bytes,
            count(hits.load(Ordering::Relaxed)),
        ]
    });
    Ok(rows.collect())
}

fn segments(context: &Context, edition: &Edition) -> Result<Vec<Row>> {
    // A segment whose source cannot be read is not known to be right, so it counts as stale.
    let coverage = Coverage::whole(&context.database.cubes, edition, &context.snapshot).ok();
    let mut rows = Vec::new();
    for (at, segment) in edition
        .built
        .segments
        .iter()
        .enumerate()
        .filter(|(_, segment)| !segment.gap)
    {
        let [start, end] = edition.model.bounds_text(segment.range)?.map(text);
        let state = if coverage.as_ref().is_some_and(|coverage| coverage.fresh[at]) {
            "ready"
        } else {
            "stale"
        };
        let [row_count, bytes] = size(segment.parts.iter().flat_map(|part: &Part| &part.cuboids));
        let built_at =
            ScalarValue::TimestampMicrosecond(Some(segment.built_at), Some("UTC".into()));
        rows.push(vec![
            start,
            end,
            text(state.to_owned()),
            row_count,
            bytes,
            built_at,
        ]);
    }
    Ok(rows)
}
