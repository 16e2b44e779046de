//! `EXPLAIN CUBE`: how each fact table of a query is read, and why.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast;
use tokio::task::block_in_place;

use super::execute::plan;
use super::route::{route_bound, why_unrouted};
use crate::cube::FactRead;
use crate::exec::outcome::text_columns;
use crate::exec::{Context, Rows};
use crate::types::{PgType, Result, ResultColumn};

pub fn explain_cube_columns() -> Arc<[ResultColumn]> {
    text_columns(&["route", "cube_name", "cuboid", "segments", "reason"])
}

pub fn explain_cube(
    context: &Context,
    query: &ast::Query,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Rows> {
    let planned = plan(context, query.clone(), declared)?;
    let reads = block_in_place(|| {
        let routed = route_bound(
            context,
            planned.plan,
            &context.parameters(parameters.to_vec()),
        )?;
        let reads = routed.shown_reads(&context.snapshot, why_unrouted(context))?;
        if reads.is_empty() {
            routed.reads_without_cubes(&context.snapshot)
        } else {
            Ok(reads)
        }
    })?;
    let cells: [fn(&FactRead) -> Option<String>; 5] = [
        |read| Some(read.route.to_string()),
        |read| read.cube.clone(),
        |read| read.cuboid.clone(),
        |read| read.segments.clone(),
        |read| read.reason.clone(),
    ];
    let arrays =
        cells.map(|cell| Arc::new(reads.iter().map(cell).collect::<StringViewArray>()) as ArrayRef);
    let columns = explain_cube_columns();
    let batch = RecordBatch::try_from_iter(columns.iter().map(|column| &column.name).zip(arrays))?;
    Ok(Rows::of(Some("EXPLAIN"), columns, batch))
}
