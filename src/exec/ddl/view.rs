//! `CREATE [OR REPLACE] VIEW`.

use tokio::task::block_in_place;

use super::drop::check_kind;
use super::table::{columns_of, skips_existing};
use crate::catalog::{Change, Column, Relation, View};
use crate::exec::Session;
use crate::exec::access::Need;
use crate::sql::statement::CreateView;
use crate::types::{Result, SqlState, boolean, unsupported};

pub(super) fn create(session: &mut Session, create: &CreateView) -> Result<()> {
    let (context, query) = (session.context(), create.query.clone());
    let (planned, uses) = block_in_place(|| context.plan_new_view(&query))?;
    if !planned.parameters.is_empty() {
        return Err(SqlState::UNDEFINED_PARAMETER.error("a view cannot have parameters"));
    }
    let mut columns = columns_of(&planned.columns, &create.names)?;
    let reads_temporary = uses
        .iter()
        .any(|used| context.snapshot.temporary_schema_of(used.oid).is_some());
    let schema = session.schema_for(&create.name, create.temporary || reads_temporary)?;
    let name = create.name.name.clone();
    if skips_existing(session, schema, &name, create.if_not_exists) {
        return Ok(());
    }
    if reads_temporary && !create.temporary {
        session
            .notifier()
            .notice(format!("view \"{name}\" will be a temporary view"));
    }
    let (oid, comment) = match context.snapshot.relation(schema, &name) {
        Some(Relation::View(old)) if create.or_replace => {
            context.check(Need::Ownership, old.oid)?;
            check_replacement(old, &columns)?;
            columns[..old.columns.len()].clone_from_slice(&old.columns);
            (old.oid, old.comment.clone())
        }
        Some(table) if create.or_replace => return check_kind(table, "view").map(drop),
        _ => (context.database.catalog.next_oid(), None),
    };
    let mut view = View {
        oid,
        schema,
        name,
        columns,
        query,
        uses,
        zone: context.zone.name().into(),
        comment,
        security_invoker: false,
    };
    set_options(&mut view, &create.options)?;
    session.add_change(Change::CreateView(view))
}

pub(super) fn set_options(view: &mut View, options: &[(String, String)]) -> Result<()> {
    for (name, value) in options {
        if name != "security_invoker" {
            return Err(unsupported(format!("the view option {name}")));
        }
        view.security_invoker = boolean(value)?;
    }
    Ok(())
}

fn check_replacement(old: &View, columns: &[Column]) -> Result<()> {
    let name = &old.name;
    let is_kept =
        |(old, new): (&Column, &Column)| old.name == new.name && old.pg_type == new.pg_type;
    if columns.len() < old.columns.len() || !old.columns.iter().zip(columns).all(is_kept) {
        return Err(SqlState::INVALID_TABLE_DEFINITION
            .error(format!(
                "cannot drop, rename or retype columns of view \"{name}\""
            ))
            .hint("Drop the view and create it again."));
    }
    Ok(())
}
