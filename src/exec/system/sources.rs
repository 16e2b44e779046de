//! The views of what cubes are built from: their tables, and the rows that they still lack.

use super::cubes::coverage;
use super::view::{Definition, Row, Rows::OfCube};
use crate::catalog::TimeRange;
use crate::cube::{Edition, Model};
use crate::exec::Context;
use crate::types::Result;

pub const VIEWS: &[Definition] = &[
    Definition(
        13_141,
        "cube_tables",
        "cube_name text, table_number int4, table_name text, alias text, join_type text,
        joined_to int4, join_condition text, bytes int8",
        OfCube(tables),
    ),
    Definition(
        13_142,
        "missing_ranges",
        "cube_name text, range_start text, range_end text, cause text",
        OfCube(missing),
    ),
];

fn tables(context: &Context, edition: &Edition) -> Result<Vec<Row>> {
    let model = &edition.model;
    let definition = Model::definition(&model.record)?;
    let rows = model.tables.iter().enumerate().map(|(number, table)| {
        let join = number.checked_sub(1);
        let written = join.map(|join| &definition.joins[join]);
        let files = context.files_of(table).ok();
        let files = files.filter(|_| !table.source.is_live() && context.reveals(table.oid));
        row![
            table_number = number,
            table_name = table.name,
            alias = model.aliases[number],
            join_type = written.map(|join| if join.left { "left" } else { "inner" }),
            joined_to = join.map(|join| model.joins[join].parent()),
            join_condition = written.map(|join| join.on.to_string()),
            bytes = files.map(|list| list.files.iter().map(|file| file.bytes).sum::<u64>()),
        ]
    });
    Ok(rows.collect())
}

/// The rows of a stale segment are left out, since `orthant.segments` tells of those.
fn missing(context: &Context, edition: &Edition) -> Result<Vec<Row>> {
    let Some(coverage) = coverage(context, edition) else {
        return Ok(Vec::new());
    };
    let (model, unheld) = (&edition.model, coverage.unheld.iter());
    let lacking = TimeRange::union(unheld.flat_map(|unheld| unheld.occupied.iter().copied()));
    let real = || (edition.built.segments.iter().zip(&coverage.fresh)).filter(|(s, _)| !s.gap);
    let holes = TimeRange::ALL.subtract(real().map(|(segment, _)| segment.range));
    // A build would make whole periods of them.
    let periods = lacking.iter().map(|range| model.whole_periods(*range));
    let unbuilt = TimeRange::common(&TimeRange::union(periods), &holes).into_iter();
    let late = real()
        .filter(|(segment, fresh)| **fresh && coverage.lacks_rows(segment.range))
        .map(|(segment, _)| (segment.range, "new rows"));
    let row = |(range, cause): (TimeRange, &str)| {
        let [start, end] = model.bounds_text(range)?;
        Ok(row![range_start = start, range_end = end, cause = cause])
    };
    unbuilt
        .map(|range| (range, "not built"))
        .chain(late)
        .map(row)
        .collect()
}
