//! `EXPLAIN CREATE CUBE` and `RECOMMEND CUBES`.

use std::sync::Arc;

use bytesize::ByteSize;
use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, StringViewArray};
use itertools::Itertools;

use super::define::define;
use crate::cube::{self, Estimate, counted};
use crate::exec::outcome::result_columns;
use crate::exec::{Context, Outcome, Rows, Session, log};
use crate::sql::statement::CreateCube;
use crate::types::{PgType, Result, ResultColumn};

fn counts(values: impl Iterator<Item = u64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(
        values.map(|value| value as i64),
    ))
}

pub fn estimate_columns() -> Arc<[ResultColumn]> {
    use PgType::{Int8, Text};
    result_columns([
        ("dimensions", Text),
        ("row_count", Int8),
        ("bytes", Int8),
        ("costly_dimensions", Text),
    ])
}

pub async fn explain_create(session: &mut Session, statement: &CreateCube) -> Result<Outcome> {
    let context = session.context();
    let record = define(&context, statement)?;
    let Context {
        database, snapshot, ..
    } = context;
    let all =
        cube::aside(move |progress| cube::estimate(&database.cubes, record, &snapshot, progress))
            .await?;
    session.notifier().notice(format!(
        "about {} rows and {} in {}",
        all.iter().map(|cuboid| cuboid.rows).sum::<u64>(),
        ByteSize(all.iter().map(|cuboid| cuboid.bytes).sum()),
        counted(all.len(), "cuboid"),
    ));
    let costly = |cuboid: &Estimate| {
        let mut each = cuboid
            .costly
            .iter()
            .map(|(name, factor)| format!("{name} ({factor:.0}x)"));
        (!cuboid.costly.is_empty()).then(|| each.join(", "))
    };
    let arrays: [ArrayRef; 4] = [
        Arc::new(StringViewArray::from_iter_values(
            all.iter().map(|cuboid| &cuboid.dimensions),
        )),
        counts(all.iter().map(|cuboid| cuboid.rows)),
        counts(all.iter().map(|cuboid| cuboid.bytes)),
        Arc::new(all.iter().map(costly).collect::<StringViewArray>()),
    ];
    Rows::of_arrays(Some("EXPLAIN"), estimate_columns(), arrays).map(Outcome::Rows)
}

pub fn advice_columns() -> Arc<[ResultColumn]> {
    use PgType::{Float8, Int8, Text};
    result_columns([
        ("ddl", Text),
        ("queries", Int8),
        ("seconds_saved", Float8),
        ("estimated_bytes", Int8),
    ])
}

pub async fn recommend(session: &mut Session) -> Result<Outcome> {
    session
        .context()
        .check_superuser("read the whole query log")?;
    let Context {
        database,
        snapshot,
        zone,
        ..
    } = session.context();
    let all = cube::aside(move |progress| {
        let log = log::asked(&database, &snapshot, progress)?;
        cube::advise(&database.cubes, &snapshot, &log, zone, progress)
    });
    let all = all.await?;
    if all.is_empty() {
        session
            .notifier()
            .notice("the query log has no raw query that a new or altered cube would speed up");
    }
    let seconds = all
        .iter()
        .map(|advice| (advice.seconds_saved * 1e6).round() / 1e6);
    let arrays: [ArrayRef; 4] = [
        Arc::new(StringViewArray::from_iter_values(
            all.iter().map(|advice| &advice.ddl),
        )),
        counts(all.iter().map(|advice| advice.queries)),
        Arc::new(Float64Array::from_iter_values(seconds)),
        counts(all.iter().map(|advice| advice.bytes)),
    ];
    Rows::of_arrays(None, advice_columns(), arrays).map(Outcome::Rows)
}
