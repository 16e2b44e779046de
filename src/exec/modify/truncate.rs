//! `TRUNCATE`.

use datafusion::sql::sqlparser::ast;

use crate::catalog::{Change, CommitNumber, Oid, TimeRange};
use crate::exec::load::Target;
use crate::exec::{Outcome, Session};
use crate::sql::statement::RelationName;
use crate::types::{Result, refuse_clauses};

/// Foreign keys are not enforced, so they neither stop it nor make `CASCADE` empty other tables.
pub fn truncate(session: &mut Session, truncate: &ast::Truncate) -> Result<Outcome> {
    let is_foreign =
        truncate.if_exists || truncate.partitions.is_some() || truncate.on_cluster.is_some();
    refuse_clauses(&[(is_foreign, "this form of TRUNCATE")])?;
    session.check_writable("TRUNCATE TABLE")?;
    let context = session.context();
    for named in &truncate.table_names {
        let table = Target::find(&context, &RelationName::of(&named.name)?, &[])?.table;
        let cascades = truncate.cascade == Some(ast::CascadeOption::Cascade)
            && context.snapshot.referrers(table.oid).next().is_some();
        refuse_clauses(&[(cascades, "TRUNCATE ... CASCADE along a foreign key")])?;
        empty_table(session, table.oid)?;
    }
    Ok(Outcome::done("TRUNCATE TABLE"))
}

pub fn empty_table(session: &mut Session, table: Oid) -> Result<()> {
    let snapshot = session.context().snapshot;
    let files = snapshot.files(table).to_vec();
    if files.is_empty() {
        return Ok(());
    }
    for cube in snapshot.cubes_on(table) {
        let (cube, ranges, commit) = (cube.oid, vec![TimeRange::ALL], CommitNumber::PENDING);
        session.add_change(
            Change::Touch {
                cube,
                ranges,
                commit,
            },
            None,
        )?;
    }
    session.add_change(Change::RemoveFiles { table, files }, None)
}
