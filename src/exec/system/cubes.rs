//! The views of cubes, cuboids and segments.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::DFSchema;
use datafusion::common::cast::as_boolean_array;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;

use super::cell::instant;
use super::view::{Definition, Row, Rows::OfCube};
use crate::catalog::{Cube, CuboidFile};
use crate::cube::{Coverage, Edition};
use crate::exec::Context;
use crate::ops::{Formula, Parameters};
use crate::types::{PgType, Result, parse_column};

pub const VIEWS: &[Definition] = &[
    Definition(
        13_100,
        "cubes",
        "cube_name text, fact_table text, dimensions text, cuboids int8, segments int8,
        row_count int8, bytes int8, hits int8, enabled bool",
        OfCube(cube),
    ),
    Definition(
        13_101,
        "cuboids",
        "cube_name text, dimensions text, row_count int8, bytes int8, hits int8, positions _int2",
        OfCube(cuboids),
    ),
    Definition(
        13_102,
        "segments",
        "cube_name text, range_start text, range_end text, state text, row_count int8, bytes int8,
        built_at timestamptz, sealed bool, complete bool, parts int8",
        OfCube(segments),
    ),
];

/// The rows of the cubes that the role may see, and whose names no filter rules out.
pub(super) fn of_each_cube(
    context: &Context,
    filters: &[Expr],
    rows_of: fn(&Context, &Edition) -> Result<Vec<Row>>,
) -> Result<Vec<Row>> {
    let mut cubes: Vec<_> = context.snapshot.cubes().collect();
    cubes.retain(|cube| context.sees_cube(cube));
    for filter in filters {
        // The query tests every filter again, and meets any error itself.
        if let Ok(passing) = passing(context, filter, &cubes) {
            cubes = passing;
        }
    }
    let mut rows = Vec::new();
    for cube in cubes {
        let edition = context.database.cubes.edition(&context.snapshot, cube)?;
        let named = |row: Row| [row![cube_name = cube.name], row].concat();
        rows.extend(rows_of(context, &edition)?.into_iter().map(named));
    }
    Ok(rows)
}

/// Fails if `filter` reads another column than `cube_name`.
fn passing<'a>(
    context: &Context,
    filter: &Expr,
    cubes: &[&'a Arc<Cube>],
) -> Result<Vec<&'a Arc<Cube>>> {
    let schema = DFSchema::try_from(Schema::new(vec![PgType::Text.field("cube_name", true)]))?;
    let formula = Formula::compile(
        &unnormalize_col(filter.clone()),
        &schema,
        &context.database.state,
    )?;
    let names = parse_column(
        cubes.iter().map(|cube| Some(&*cube.name)),
        PgType::Text,
        context.zone,
    )?;
    let passes = formula.evaluate(cubes.len(), |_| Ok(names.clone()), &Parameters::default())?;
    let pairs = cubes.iter().zip(as_boolean_array(&passes)?);
    Ok(pairs
        .filter_map(|(cube, passes)| passes?.then_some(*cube))
        .collect())
}

/// `row`, with the rows and bytes in `files`.
fn sized<'a>(mut row: Row, files: impl Iterator<Item = &'a CuboidFile>) -> Row {
    let (rows, bytes) = files.fold((0, 0), |(rows, bytes), file| {
        (rows + file.rows, bytes + file.bytes)
    });
    row.extend(row![row_count = rows, bytes = bytes]);
    row
}

fn cube(_: &Context, edition: &Edition) -> Result<Vec<Row>> {
    let model = &edition.model;
    let row = row![
        fact_table = model.tables[0].name,
        dimensions = model.labels(0..model.declared()),
        cuboids = model.record.cuboids.len(),
        segments = edition.built.real().count(),
        enabled = !model.record.disabled,
        hits = model
            .hits
            .iter()
            .map(|hits| hits.load(Ordering::Relaxed))
            .sum::<u64>(),
    ];
    Ok(vec![sized(
        row,
        edition.parts().flat_map(|(_, part)| &part.cuboids),
    )])
}

fn cuboids(_: &Context, edition: &Edition) -> Result<Vec<Row>> {
    let rows = edition.model.hits.iter().enumerate().map(|(cuboid, hits)| {
        let order = &edition.model.record.cuboids[cuboid];
        let row = row![
            positions = order
                .iter()
                .map(|&at| i16::from(at) + 1)
                .collect::<Vec<_>>(),
            dimensions = edition.model.cuboid_label(cuboid),
            hits = hits.load(Ordering::Relaxed)
        ];
        sized(row, edition.files_of(cuboid))
    });
    Ok(rows.collect())
}

/// None if a table cannot be read.
pub(super) fn coverage(context: &Context, edition: &Edition) -> Option<Coverage> {
    Coverage::whole(&context.database.cubes, edition, &context.snapshot, |_| {
        true
    })
    .ok()
}

fn segments(context: &Context, edition: &Edition) -> Result<Vec<Row>> {
    // A segment whose source cannot be read is not known to be right, so it counts as stale.
    let coverage = coverage(context, edition);
    let mut rows = Vec::new();
    for (at, segment) in edition
        .built
        .segments
        .iter()
        .enumerate()
        .filter(|(_, segment)| !segment.gap)
    {
        let [start, end] = edition.model.bounds_text(segment.range)?;
        let is_fresh =
            segment.sealed || coverage.as_ref().is_some_and(|coverage| coverage.fresh[at]);
        let row = row![
            range_start = start,
            range_end = end,
            state = if is_fresh { "ready" } else { "stale" },
            built_at = instant(segment.built_at),
            sealed = segment.sealed,
            complete = !edition.model.is_outdated(segment),
            parts = segment.parts.len(),
        ];
        rows.push(sized(
            row,
            segment.parts.iter().flat_map(|part| &part.cuboids),
        ));
    }
    Ok(rows)
}
