//! Tells `INSERT`, `UPDATE` and `DELETE` from other statements, with or without `WITH` before them.

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, SetExpr, Statement as Sql};

use super::update::Update;
use crate::exec::dispatch::Description;
use crate::exec::{Context, Outcome, Session, load};
use crate::sql::statement::Statement;
use crate::types::{PgType, Result};

/// A statement that changes a table's rows.
pub struct Modification<'a> {
    with: Option<&'a ast::With>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Insert(&'a ast::Insert, &'a [String]),
    Update(&'a ast::Update),
    Delete(&'a ast::Delete),
}

impl<'a> Modification<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let (sql, lots) = match statement {
            Statement::Standard(sql) => (sql, &[][..]),
            Statement::LongInsert(sql, lots) => (sql, &lots[..]),
            _ => return None,
        };
        let (with, sql) = match &**sql {
            Sql::Query(query) => match &*query.body {
                SetExpr::Insert(sql) | SetExpr::Update(sql) | SetExpr::Delete(sql) => {
                    (query.with.as_ref(), sql)
                }
                _ => return None,
            },
            sql => (None, sql),
        };
        let kind = match sql {
            Sql::Insert(insert) => Kind::Insert(insert, lots),
            Sql::Update(update) => Kind::Update(update),
            Sql::Delete(delete) => Kind::Delete(delete),
            _ => return None,
        };
        Some(Self { with, kind })
    }

    pub fn describe(&self, context: &Context, declared: &[Option<PgType>]) -> Result<Description> {
        let update = match self.kind {
            Kind::Insert(insert, _) => {
                return load::describe_insert(context, self.with, insert, declared);
            }
            Kind::Update(update) => Update::of(self.with, update),
            Kind::Delete(delete) => Update::of_delete(self.with, delete),
        };
        update?.describe(context, declared)
    }

    pub async fn run(
        &self,
        session: &mut Session,
        declared: &[Option<PgType>],
        parameters: &[ScalarValue],
    ) -> Result<Outcome> {
        let update = match self.kind {
            Kind::Insert(insert, lots) => {
                return load::insert(session, self.with, (insert, lots), declared, parameters)
                    .await;
            }
            Kind::Update(update) => Update::of(self.with, update)?,
            Kind::Delete(delete) => Update::of_delete(self.with, delete)?,
        };
        update.run(session, declared, parameters).await
    }
}
