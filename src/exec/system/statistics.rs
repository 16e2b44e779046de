//! `pg_stats`: what `ANALYZE` has found.

use super::inventory::Inventory;
use super::view::{Definition, Row, Rows::Kept};

pub const VIEWS: &[Definition] = &[Definition(
    12_040,
    "pg_stats",
    "schemaname name, tablename name, attname name, inherited bool, null_frac float4,
    avg_width int4, n_distinct float4, most_common_vals _text, most_common_freqs _float4,
    histogram_bounds _text, correlation float4",
    Kept(columns),
)];

fn columns(all: &Inventory) -> Vec<Row> {
    let rows = all.columns().filter_map(|(class, column)| {
        let found = class
            .table()?
            .statistics
            .get(&column.number)
            .filter(|found| found.rows > 0 && class.is_revealed)?;
        let share = |count: u64| count as f64 / found.rows as f64;
        // PostgreSQL gives a count that seems to grow with the table as a negative share of its rows.
        let distinct = match share(found.distinct) {
            ..=0.1 => found.distinct as f64,
            share => -share,
        };
        Some(row![
            schemaname = all.schema_of(class),
            tablename = class.name,
            attname = column.name,
            null_frac = share(found.nulls).to_string(),
            avg_width = found.bytes / (found.rows - found.nulls).max(1),
            n_distinct = distinct.to_string(),
            correlation = None::<u64>,
        ])
    });
    rows.collect()
}
