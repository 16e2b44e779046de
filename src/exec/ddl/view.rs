//! `CREATE [OR REPLACE] VIEW`.

use datafusion::sql::sqlparser::ast;
use tokio::task::block_in_place;

use super::table::{check_distinct, columns_of, skips_existing};
use crate::catalog::{Change, Column, Snapshot, View};
use crate::exec::outcome::{not_supported, refuse_clauses};
use crate::exec::{Outcome, Session};
use crate::sql::statement::{identifier, relation_name};
use crate::types::{Result, SqlState};

pub fn create_view(session: &mut Session, create: &ast::CreateView) -> Result<Outcome> {
    session.check_writable("CREATE VIEW")?;
    check_clauses(create)?;
    let name = relation_name(&create.name)?;
    if skips_existing(session, &name, create.if_not_exists) {
        return Ok(Outcome::done("CREATE VIEW"));
    }
    let context = session.context();
    let query = create.query.to_string();
    let (planned, uses) = block_in_place(|| context.plan_view(&query, &Default::default()))?;
    if !planned.parameters.is_empty() {
        return Err(SqlState::UNDEFINED_PARAMETER.error("a view cannot have parameters"));
    }
    let mut columns = columns_of(&planned.columns);
    if create.columns.len() > columns.len() {
        return Err(
            SqlState::SYNTAX_ERROR.error("CREATE VIEW specifies more column names than columns")
        );
    }
    for (column, named) in columns.iter_mut().zip(&create.columns) {
        column.name = identifier(&named.name);
    }
    check_distinct(columns.iter().map(|column| &column.name))?;
    let oid = match context.snapshot.view(&name) {
        Some(old) if create.or_replace => {
            check_replacement(&context.snapshot, old, &columns)?;
            old.oid
        }
        _ => context.database.catalog.next_oid(),
    };
    let view = View {
        oid,
        name,
        columns,
        query,
        uses,
    };
    session.add_change(Change::CreateView(view), None)?;
    Ok(Outcome::done("CREATE VIEW"))
}

fn check_clauses(create: &ast::CreateView) -> Result<()> {
    if create.materialized {
        return Err(not_supported("a materialized view").hint(
            "CREATE CUBE keeps aggregates ready, and queries use them without naming them.",
        ));
    }
    let is_typed = |c: &ast::ViewColumnDef| c.data_type.is_some() || c.options.is_some();
    let has_options = create.options != ast::CreateTableOptions::None
        || create.or_alter
        || create.secure
        || create.copy_grants
        || create.with_no_schema_binding
        || create.params.is_some()
        || !create.cluster_by.is_empty()
        || create.columns.iter().any(is_typed);
    refuse_clauses(&[
        (create.temporary, "a temporary view"),
        (has_options, "a view with options"),
    ])
}

/// Views are kept as text, so a new column would change what `*` means in those that read this one.
fn check_replacement(snapshot: &Snapshot, old: &View, columns: &[Column]) -> Result<()> {
    let name = &old.name;
    if !columns.starts_with(&old.columns) {
        return Err(SqlState::INVALID_TABLE_DEFINITION
            .error(format!(
                "cannot drop, rename or retype columns of view \"{name}\""
            ))
            .hint("Drop the view and create it again."));
    }
    if columns.len() > old.columns.len() && !snapshot.dependents(old.oid).is_empty() {
        return Err(
            not_supported("adding columns to a view that other views read")
                .hint("Drop the view with CASCADE, and create them all again."),
        );
    }
    Ok(())
}
