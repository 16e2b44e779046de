//! A session's prepared statements. The protocol and `PREPARE` both make them, and share their names.

use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::sql::sqlparser::ast;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::control::needs_snapshot;
use super::modify::Modification;
use super::query::QueryText;
use super::{Outcome, Session};
use crate::limits::MAX_PREPARED_STATEMENTS;
use crate::sql;
use crate::sql::statement::{Alteration, Command, Statement, parse};
use crate::types::{PgType, Result, ResultColumn, SqlState};

/// A statement that is ready to run, any number of times.
#[derive(Default)]
pub struct Prepared {
    pub(super) body: Body,
    pub(super) parameters: Vec<PgType>,
    pub(super) columns: Option<Arc<[ResultColumn]>>,
    pub(super) _memory: Option<MemoryReservation>,
}

#[derive(Default)]
pub(super) enum Body {
    #[default]
    Empty,
    /// A lone query, which is parsed only if its shape has no plan yet.
    Query(QueryText),
    Statement(Statement),
}

impl Prepared {
    pub(super) fn of(body: Body, memory: Option<MemoryReservation>) -> Self {
        Self {
            body,
            _memory: memory,
            ..Self::default()
        }
    }

    pub fn parameters(&self) -> &[PgType] {
        &self.parameters
    }

    /// The columns of its result, if it has one and came from [`Session::add_statement`].
    pub fn columns(&self) -> Option<&Arc<[ResultColumn]>> {
        self.columns.as_ref()
    }

    /// Whether the text held no statement.
    pub fn is_empty(&self) -> bool {
        matches!(self.body, Body::Empty)
    }

    /// The cube that it creates or alters, by the name that this then has.
    pub fn defined_cube(&self) -> Option<&str> {
        match &self.body {
            Body::Statement(Statement::CreateCube(create)) => Some(&create.name),
            Body::Statement(Statement::AlterCube { name, change, .. }) => match &**change {
                Alteration::Rename(new) => Some(new),
                _ => Some(name),
            },
            _ => None,
        }
    }

    /// Whether it changes nothing outside its session: no row, definition, job or file.
    pub fn only_reads(&self) -> bool {
        match &self.body {
            Body::Empty | Body::Query(_) => true,
            Body::Statement(statement) => only_reads(statement),
        }
    }

    /// Whether it could run another statement or portal, and so perhaps itself.
    pub(super) fn is_command(&self) -> bool {
        matches!(self.body, Body::Statement(Statement::Command(_)))
    }

    /// The client decodes rows by the types that it was told, however long ago.
    pub(super) fn check_result_type(&self, outcome: &Outcome) -> Result<()> {
        let pg_type = |column: &ResultColumn| column.pg_type;
        if let (Some(told), Outcome::Rows(rows)) = (&self.columns, outcome)
            && !told
                .iter()
                .map(pg_type)
                .eq(rows.columns.iter().map(pg_type))
        {
            return Err(SqlState::FEATURE_NOT_SUPPORTED
                .error("cached plan must not change result type")
                .hint("Prepare the statement again."));
        }
        Ok(())
    }
}

fn only_reads(statement: &Statement) -> bool {
    let is_query = |statement: &Statement| {
        matches!(statement, Statement::Standard(sql) if matches!(**sql, ast::Statement::Query(_)))
            && Modification::of(statement).is_none()
    };
    match statement {
        Statement::Command(Command::Prepare { statement, .. }) => {
            parse(statement).is_ok_and(|all| all.iter().all(is_query))
        }
        Statement::Command(_)
        | Statement::ShowCreateCube { .. }
        | Statement::ExplainCube(_)
        | Statement::ExplainCreateCube(_)
        | Statement::RecommendCubes => true,
        Statement::Standard(sql) if matches!(**sql, ast::Statement::Explain { .. }) => true,
        // Those that need no snapshot deal with settings and transactions.
        _ => is_query(statement) || !needs_snapshot(statement),
    }
}

impl Session {
    /// Prepares a statement under a name. The empty name loses its last one even if this fails.
    pub fn add_statement(
        &mut self,
        name: &str,
        sql: &str,
        declared: &[Option<PgType>],
    ) -> Result<()> {
        if name.is_empty() {
            self.close_statement(name);
        } else if self.statements.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(SqlState::DUPLICATE_STATEMENT.error(message));
        } else if self.statements.len() >= MAX_PREPARED_STATEMENTS {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!(
                    "a session can have at most {MAX_PREPARED_STATEMENTS} prepared statements"
                ))
                .hint("DEALLOCATE those that are no longer needed."));
        }
        let prepared = self.prepare(sql, declared, !name.is_empty())?;
        self.statements.insert(name.to_owned(), Arc::new(prepared));
        Ok(())
    }

    pub fn statement(&self, name: &str) -> Result<&Arc<Prepared>> {
        self.statements.get(name).ok_or_else(|| {
            let message = format!("prepared statement \"{name}\" does not exist");
            SqlState::INVALID_STATEMENT_NAME.error(message)
        })
    }

    pub fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    /// `PREPARE`.
    pub(super) fn prepare_named(
        &mut self,
        name: &str,
        types: &[ast::DataType],
        sql: &str,
    ) -> Result<Outcome> {
        let declared: Vec<_> = types
            .iter()
            .map(|name| sql::pg_type(name).map(Some))
            .try_collect()?;
        self.add_statement(name, sql, &declared)?;
        Ok(Outcome::done("PREPARE"))
    }

    /// `EXECUTE`. It is boxed because it runs another statement.
    pub(super) fn execute_named<'a>(
        &'a mut self,
        name: &'a str,
        arguments: &'a [String],
    ) -> BoxFuture<'a, Result<Outcome>> {
        async move {
            let (statement, context) = (self.statement(name)?.clone(), self.context());
            if statement.is_command() {
                return Err(SqlState::FEATURE_NOT_SUPPORTED.error(format!(
                    "prepared statement \"{name}\" cannot be run by EXECUTE"
                )));
            }
            let (expected, given) = (statement.parameters.len(), arguments.len());
            if given != expected {
                return Err(SqlState::SYNTAX_ERROR
                    .error(format!(
                        "wrong number of parameters for prepared statement \"{name}\""
                    ))
                    .detail(format!("Expected {expected} parameters but got {given}.")));
            }
            let values = arguments
                .iter()
                .zip(&statement.parameters)
                .map(|(text, &pg_type)| {
                    context
                        .standalone(text, pg_type, "EXECUTE parameter")?
                        .constant(&context.parameters(Vec::new()))
                });
            let values = values.collect::<Result<_>>()?;
            self.execute(&statement, values).await
        }
        .boxed()
    }

    /// `DEALLOCATE` of one statement, or of all that have names.
    pub(super) fn deallocate(&mut self, name: Option<&str>) -> Result<Outcome> {
        let Some(name) = name else {
            self.statements.retain(|name, _| name.is_empty());
            return Ok(Outcome::done("DEALLOCATE ALL"));
        };
        self.statement(name)?;
        self.close_statement(name);
        Ok(Outcome::done("DEALLOCATE"))
    }
}
