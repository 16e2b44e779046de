//! `TRUNCATE`.

use datafusion::sql::sqlparser::ast;

use crate::catalog::{Change, CommitNumber, Oid, Table, TimeRange, serialization_failure};
use crate::exec::load::Target;
use crate::exec::transaction::Isolation;
use crate::exec::{Outcome, Session, cubes};
use crate::sql::statement::RelationName;
use crate::types::{Privilege, Result, refuse_clauses};

/// Foreign keys are not enforced, so they neither stop it nor make `CASCADE` empty other tables.
pub async fn truncate(session: &mut Session, truncate: &ast::Truncate) -> Result<Outcome> {
    let is_foreign =
        truncate.if_exists || truncate.partitions.is_some() || truncate.on_cluster.is_some();
    refuse_clauses(&[(is_foreign, "this form of TRUNCATE")])?;
    session.check_writable("TRUNCATE TABLE")?;
    for named in &truncate.table_names {
        let name = RelationName::of(&named.name)?;
        session
            .lock_table(&name, "TRUNCATE TABLE", |_| true)
            .await?;
        let context = session.context();
        let table = Target::find(&context, &name, &[], Privilege::Truncate)?.table;
        let cascades = truncate.cascade == Some(ast::CascadeOption::Cascade)
            && context.snapshot.referrers(table.oid).next().is_some();
        refuse_clauses(&[(cascades, "TRUNCATE ... CASCADE along a foreign key")])?;
        for cube in context.snapshot.cubes_on(table.oid) {
            cubes::check_rebuildable(&context.snapshot, cube)?;
        }
        if session.settings.current().isolation != Isolation::ReadCommitted
            && session
                .transaction()
                .is_behind(&context.database.catalog.snapshot(), table.oid)
        {
            return Err(serialization_failure("the table's rows have changed"));
        }
        empty_table(session, table.oid)?;
        if table.expiry.is_some() {
            session.add_change(Change::CreateTable(Table {
                expiry: None,
                ..Table::clone(&table)
            }))?;
        }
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
        session.add_change(Change::Touch {
            cube,
            ranges,
            since: files[0].commit,
            commit,
        })?;
    }
    session.add_change(Change::RemoveFiles { table, files })
}
