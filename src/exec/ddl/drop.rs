//! `DROP TABLE` and `DROP VIEW`.

use datafusion::sql::sqlparser::ast::{ObjectType, Statement as Sql};
use itertools::Itertools;

use crate::catalog::{Change, Dependent, Oid};
use crate::exec::dispatch::command_name;
use crate::exec::outcome::not_supported;
use crate::exec::{Outcome, Session};
use crate::sql::statement::{quote, relation_name};
use crate::types::{Error, Result, SqlState};

pub fn drop_relations(session: &mut Session, sql: &Sql) -> Result<Outcome> {
    let Sql::Drop {
        object_type: object_type @ (ObjectType::Table | ObjectType::View),
        if_exists,
        names,
        cascade,
        purge: false,
        temporary: false,
        table: None,
        ..
    } = sql
    else {
        return Err(not_supported(command_name(sql)));
    };
    let tag = format!("DROP {object_type}");
    let kind = object_type.to_string().to_lowercase();
    session.check_writable(&tag)?;
    let snapshot = session.context().snapshot;
    let notifier = session.notifier();

    let mut named: Vec<(Oid, String)> = Vec::new();
    for name in names {
        let name = relation_name(name)?;
        let missing = format!("{kind} \"{name}\" does not exist");
        let is_view = snapshot.view(&name).is_some();
        match snapshot.relation(&name) {
            Some(oid) if is_view == (*object_type == ObjectType::View) => named.push((oid, name)),
            Some(_) => {
                let other = if is_view { "VIEW" } else { "TABLE" };
                return Err(SqlState::WRONG_OBJECT_TYPE
                    .error(format!("\"{name}\" is not a {kind}"))
                    .hint(format!("Use DROP {other}.")));
            }
            None if *if_exists => notifier.notice(format!("{missing}, skipping")),
            None => return Err(SqlState::UNDEFINED_TABLE.error(missing)),
        }
    }

    let mut order = Vec::new();
    for (oid, name) in &named {
        let mut readers = snapshot.dependents(*oid);
        readers.retain(|reader| !order.contains(&reader.oid));
        order.extend(readers.iter().map(|reader| reader.oid).chain([*oid]));
        readers.retain(|reader| named.iter().all(|(oid, _)| *oid != reader.oid));
        if !cascade && !readers.is_empty() {
            return Err(in_use(&kind, name, &readers));
        }
        for Dependent { kind, name, .. } in readers {
            notifier.notice(format!("drop cascades to {kind} {}", quote(name)));
        }
    }
    for oid in order.into_iter().unique() {
        session.add_change(Change::Drop(oid), None)?;
    }
    Ok(Outcome::Done(tag))
}

fn in_use(kind: &str, name: &str, readers: &[Dependent]) -> Error {
    let named = |reader: &Dependent| format!("{} \"{}\"", reader.kind, reader.name);
    let drop =
        |reader: &Dependent| format!("DROP {} {}", reader.kind.to_uppercase(), quote(reader.name));
    let verb = if readers.len() == 1 { "uses" } else { "use" };
    SqlState::DEPENDENT_OBJECTS
        .error(format!(
            "cannot drop {kind} \"{name}\" because {} {verb} it",
            readers.iter().map(named).join(", ")
        ))
        .hint(format!(
            "Add CASCADE to drop them together, or first run {}.",
            readers.iter().map(drop).join("; ")
        ))
}
