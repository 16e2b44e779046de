//! Runs a request's SQL in a session that ends with it, so that nothing carries over to another.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use futures::TryStreamExt;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout_at};

use super::patient::Patience;
use super::routes::App;
use super::server::Peer;
use crate::catalog::Role;
use crate::exec::{
    DATABASE, Database, Notice, Outcome, Prepared, Provenance, Registration, Rows, Session, Status,
    statement_timed_out,
};
use crate::limits::MAX_HTTP_NOTICES;
use crate::types::{Format, PgType, Result, ResultColumn, SqlState, Tz, parse_value, unsupported};

/// Someone who has logged in.
pub struct User {
    database: Arc<Database>,
    pub role: Arc<Role>,
    patience: Patience,
}

impl User {
    pub fn new(app: &App, role: Arc<Role>, peer: &Peer) -> Self {
        Self {
            database: app.database.clone(),
            role,
            patience: peer.patience.clone(),
        }
    }

    pub fn is_on_replica(&self) -> bool {
        !self.database.catalog.is_primary()
    }

    pub fn session(&self) -> Result<Caller> {
        self.session_with(&[])
    }

    pub fn session_with(&self, settings: &[(String, String)]) -> Result<Caller> {
        for (name, value) in settings {
            checked(name).and(checked(value))?;
        }
        let (mut session, place) = self.database.open_session(&self.role, DATABASE, settings)?;
        Ok(Caller {
            notices: session.notices(),
            session,
            patience: self.patience.clone(),
            deadline: None,
            _place: place,
        })
    }
}

/// A user's session. Dropping it stops its statement, and rolls back.
pub struct Caller {
    session: Session,
    notices: UnboundedReceiver<Notice>,
    patience: Patience,
    /// When the statement under way has to stop.
    deadline: Option<Instant>,
    _place: Registration,
}

/// What a statement has come to.
#[derive(Default)]
pub struct Answer {
    rows: Option<Rows>,
    /// The rows that have been taken.
    count: u64,
    /// The command tag of a statement without rows.
    tag: String,
}

impl Answer {
    pub fn has_rows(&self) -> bool {
        self.rows.is_some()
    }

    pub fn columns(&self) -> &[ResultColumn] {
        self.rows.as_ref().map_or(&[], |rows| &rows.columns)
    }

    pub fn provenance(&self) -> Option<&Provenance> {
        self.rows.as_ref()?.provenance.as_ref()
    }

    /// The command tag, once the rows have been taken.
    pub fn command(&self) -> String {
        let of_rows = |rows: &Rows| rows.completion(self.count);
        self.rows.as_ref().map_or_else(|| self.tag.clone(), of_rows)
    }
}

impl Caller {
    pub fn zone(&self) -> Tz {
        self.session.zone()
    }

    /// Whether every statement of `sql` changes nothing outside its session.
    pub fn only_reads(&mut self, sql: &str) -> Result<bool> {
        Ok(self.parse(sql)?.iter().all(Prepared::only_reads))
    }

    /// Runs statements in one transaction, up to the first row of the last.
    pub async fn start(&mut self, sql: &str) -> Result<Answer> {
        let started = async {
            let mut answer = Answer::default();
            for statement in self.parse(sql)? {
                while self.take(&mut answer).await?.is_some() {}
                answer = self.execute(&statement, Vec::new()).await?;
            }
            Ok(answer)
        };
        let started = started.await;
        self.noted(started)
    }

    /// The same for one statement, with its parameters as text. A type that is not `declared` is inferred.
    pub async fn start_one(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
        declared: &[Option<PgType>],
    ) -> Result<Answer> {
        let started = async {
            self.session.add_statement("", checked(sql)?, declared)?;
            let statement = self.session.statement("")?.clone();
            let (types, given) = (statement.parameters(), parameters.len());
            if given != types.len() {
                let message = format!(
                    "the statement takes {} parameters, not {given}",
                    types.len()
                );
                return Err(SqlState::PROTOCOL_VIOLATION.error(message));
            }
            let values = parameters
                .iter()
                .zip(types)
                .map(|(text, &pg_type)| match text {
                    Some(text) => parse_value(text.as_bytes(), Format::Text, pg_type, self.zone()),
                    None => Ok(ScalarValue::try_from(pg_type.arrow())?),
                });
            let values = values.collect::<Result<_>>()?;
            self.execute(&statement, values).await
        };
        let started = started.await;
        self.noted(started)
    }

    /// The next rows. After the last, [`Self::commit`] is due.
    pub async fn next(&mut self, answer: &mut Answer) -> Result<Option<RecordBatch>> {
        let batch = self.take(answer).await;
        self.noted(batch)
    }

    pub async fn commit(&mut self) -> Result<()> {
        let committed = match self.session.status() {
            Status::Idle => self.session.sync().await,
            _ => Err(SqlState::ACTIVE_TRANSACTION
                .error("the transaction was left open, and has been rolled back")
                .hint("Each request has a session of its own, so send BEGIN and COMMIT together.")),
        };
        self.noted(committed)
    }

    /// Runs statements to their end.
    pub async fn run(&mut self, sql: &str) -> Result<()> {
        let mut answer = self.start(sql).await?;
        while self.next(&mut answer).await?.is_some() {}
        self.commit().await
    }

    pub fn parse(&mut self, sql: &str) -> Result<Vec<Prepared>> {
        self.session.parse(checked(sql)?)
    }

    /// The last of the notices that have come since the last call.
    pub fn notices(&mut self) -> Vec<String> {
        let mut last = VecDeque::new();
        while let Ok(notice) = self.notices.try_recv() {
            if last.len() == MAX_HTTP_NOTICES {
                last.pop_front();
            }
            last.push_back(notice.message);
        }
        last.into()
    }

    async fn execute(&mut self, statement: &Prepared, values: Vec<ScalarValue>) -> Result<Answer> {
        self.patience.set(self.session.client_timeout());
        self.deadline = (self.session.statement_timeout()).map(|time| Instant::now() + time);
        let mut answer = Answer::default();
        match within(self.deadline, self.session.execute(statement, values)).await? {
            Outcome::Rows(rows) => answer.rows = Some(rows),
            Outcome::Done(tag) => answer.tag = tag,
            Outcome::Empty => {}
            Outcome::CopyIn(_) | Outcome::CopyOut(_) => {
                return Err(unsupported("COPY with STDIN or STDOUT over HTTP")
                    .hint("Use a PostgreSQL client, or a file on the server."));
            }
        }
        Ok(answer)
    }

    async fn take(&mut self, answer: &mut Answer) -> Result<Option<RecordBatch>> {
        let Some(rows) = &mut answer.rows else {
            return Ok(None);
        };
        // Batches that are always ready would otherwise leave no chance to cancel.
        consume_budget().await;
        let batch = within(self.deadline, rows.batches.try_next()).await?;
        answer.count += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
        Ok(batch)
    }

    fn noted<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.session.fail(error))
    }
}

/// PostgreSQL's protocol cannot carry a zero byte in a statement, so none is expected there.
fn checked(text: &str) -> Result<&str> {
    match text.contains('\0') {
        true => Err(SqlState::INVALID_ENCODING.error("text cannot have a zero byte")),
        false => Ok(text),
    }
}

async fn within<T>(deadline: Option<Instant>, work: impl Future<Output = Result<T>>) -> Result<T> {
    match deadline {
        None => work.await,
        Some(deadline) if deadline <= Instant::now() => Err(statement_timed_out()),
        Some(deadline) => timeout_at(deadline, work)
            .await
            .map_err(|_| statement_timed_out())?,
    }
}
