//! `COMMENT ON`.

use super::drop::check_kind;
use super::{position_of, schema};
use crate::catalog::{Change, Relation, Table, View};
use crate::exec::Session;
use crate::exec::access::Need;
use crate::sql::statement::Subject;
use crate::types::Result;

pub(super) fn comment(
    session: &mut Session,
    subject: &Subject,
    text: Option<String>,
) -> Result<()> {
    let context = session.context();
    let (relation, column) = match subject {
        Subject::Schema(name) => {
            let mut schema = schema::owned(&context, name)?;
            schema.comment = text;
            return session.add_change(Change::CreateSchema(schema));
        }
        Subject::Relation(kind, name) => (
            check_kind(context.require(name, Need::Ownership)?, kind)?,
            None,
        ),
        Subject::Column(name, column) => {
            let relation = context.require(name, Need::Ownership)?;
            (
                relation,
                Some(position_of(relation.columns(), relation.name(), column)?),
            )
        }
    };
    let change = match relation {
        Relation::Table(table) => {
            let mut table = Table::clone(table);
            *column.map_or(&mut table.comment, |at| &mut table.columns[at].comment) = text;
            Change::CreateTable(table)
        }
        Relation::View(view) => {
            let mut view = View::clone(view);
            *column.map_or(&mut view.comment, |at| &mut view.columns[at].comment) = text;
            Change::CreateView(view)
        }
    };
    session.add_change(change)
}
