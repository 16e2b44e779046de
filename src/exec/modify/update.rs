//! `UPDATE`, and `DELETE`, which is an update that assigns nothing.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, FromTable, TableFactor, UpdateTableFromKind};
use futures::TryStreamExt;

use super::clauses::{Clauses, EditPlan};
use super::editor::Editor;
use super::numbered::numbered;
use super::returned::Returned;
use crate::catalog::Table;
use crate::exec::access::Test;
use crate::exec::dispatch::Description;
use crate::exec::load::Target;
use crate::exec::{Context, Outcome, Session, query};
use crate::sql::statement::{RelationName, identifier};
use crate::types::{PgType, Privilege, Result, refuse_clauses, unsupported};

pub struct Update<'a> {
    command: &'static str,
    table: RelationName,
    clauses: Clauses<'a>,
}

impl<'a> Update<'a> {
    pub fn of(with: Option<&'a ast::With>, update: &'a ast::Update) -> Result<Self> {
        let is_foreign = update.or.is_some()
            || update.output.is_some()
            || update.limit.is_some()
            || !update.order_by.is_empty()
            || matches!(update.from, Some(UpdateTableFromKind::BeforeSet(_)));
        refuse_clauses(&[(is_foreign, "this form of UPDATE")])?;
        let clauses = Clauses {
            with,
            names: Vec::new(),
            from: match &update.from {
                Some(UpdateTableFromKind::AfterSet(tables)) => tables,
                _ => &[],
            },
            selection: update.selection.as_ref(),
            assignments: &update.assignments,
            returning: update.returning.as_deref().unwrap_or_default(),
        };
        Self::new("UPDATE", &update.table, clauses)
    }

    pub fn of_delete(with: Option<&'a ast::With>, delete: &'a ast::Delete) -> Result<Self> {
        let is_foreign = !delete.tables.is_empty()
            || delete.output.is_some()
            || delete.limit.is_some()
            || !delete.order_by.is_empty();
        let table = match &delete.from {
            FromTable::WithFromKeyword(tables) if tables.len() == 1 && !is_foreign => &tables[0],
            _ => return Err(unsupported("this form of DELETE")),
        };
        let clauses = Clauses {
            with,
            from: delete.using.as_deref().unwrap_or_default(),
            selection: delete.selection.as_ref(),
            returning: delete.returning.as_deref().unwrap_or_default(),
            ..Clauses::default()
        };
        Self::new("DELETE", table, clauses)
    }

    fn new(
        command: &'static str,
        target: &ast::TableWithJoins,
        mut clauses: Clauses<'a>,
    ) -> Result<Self> {
        let (table, alias) = match &target.relation {
            TableFactor::Table {
                name,
                alias,
                args: None,
                version: None,
                with_ordinality: false,
                sample: None,
                with_hints,
                ..
            } if target.joins.is_empty()
                && with_hints.is_empty()
                && alias.as_ref().is_none_or(|alias| alias.columns.is_empty()) =>
            {
                (RelationName::of(name)?, alias.as_ref())
            }
            _ => {
                return Err(unsupported(format!(
                    "\"{target}\" as the table of {command}"
                )));
            }
        };
        clauses.names = vec![alias.map_or(table.name.clone(), |alias| identifier(&alias.name))];
        Ok(Self {
            command,
            table,
            clauses,
        })
    }

    fn plan(
        &self,
        context: &Context,
        declared: &[Option<PgType>],
    ) -> Result<(Arc<Table>, EditPlan)> {
        let command = match self.clauses.assignments {
            [] => Privilege::Delete,
            _ => Privilege::Update,
        };
        let (table, mut tests) = (
            Target::find(context, &self.table, &[], command)?.table,
            vec![Test::Using(command)],
        );
        if self.clauses.reads() {
            context.check(Privilege::Select, table.oid)?;
            tests.push(Test::Using(Privilege::Select));
        }
        let rows = numbered(context, &table)?;
        let rows = context.permitted(&context.actor, &table, rows, &tests, &Cell::new(0))?;
        let plan = self.clauses.plan(context, &table, &rows, declared)?;
        Ok((table, plan))
    }

    pub fn describe(&self, context: &Context, declared: &[Option<PgType>]) -> Result<Description> {
        let (_, plan) = self.plan(context, declared)?;
        Ok((plan.planned.parameters.clone(), plan.returned()))
    }

    pub async fn run(
        &self,
        session: &mut Session,
        declared: &[Option<PgType>],
        parameters: &[ScalarValue],
    ) -> Result<Outcome> {
        session
            .lock_table(&self.table, self.command, |_| true)
            .await?;
        session.close_writer()?;
        let context = session.context();
        let (table, plan) = self.plan(&context, declared)?;
        let (mut returned, width) = (Returned::new(plan.returned()), plan.assigned.len());
        let mut editor = Editor::new(&context, &table, plan.assigned, self.clauses.reads())?;
        let (mut rows, mut last) = (query::run(&context, plan.planned, parameters)?, None);
        while let Some(batch) = rows.batches.try_next().await? {
            // A row that joins to several others is changed by the first.
            let numbers = batch.column(0).as_primitive::<Int64Type>().values().iter();
            let is_first: BooleanArray =
                numbers.map(|&row| last.replace(row) != Some(row)).collect();
            let batch = filter_record_batch(&batch, &is_first)?;
            let numbers = batch.column(0).as_primitive::<Int64Type>().values();
            editor
                .edit(session, numbers, &batch.columns()[1..=width])
                .await?;
            returned.add(&context, &batch)?;
        }
        editor.finish(session).await?;
        returned.finish(self.command)
    }
}
