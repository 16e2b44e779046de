//! One client's state, and the steps by which it runs a statement.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::ScalarValue;
use foldhash::HashMap;
use futures::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::access::{Identity, find_role};
use super::portal::Portals;
use super::prepared::{Body, Prepared};
use super::settings::{Assignments, Settings, assign};
use super::split::split;
use super::transaction::Transaction;
use super::{Context, DATABASE, Database, Notice, Notifier, Outcome, Status, dispatch};
use crate::catalog::Oid;
use crate::types::{Error, PgType, Result, SqlState, Tz};

/// One client's state. It needs tokio's multi-threaded runtime, and dropping it rolls back.
pub struct Session {
    pub(super) database: Arc<Database>,
    pub(super) settings: Settings,
    /// The role that logged in.
    pub(super) login: Oid,
    /// The role that statements run as.
    pub(super) actor: Arc<Identity>,
    /// Made for the first temporary table. A rollback may have taken it away again.
    pub(super) temporary_schema: Option<Oid>,
    /// The catalog's count as of the last statement.
    pub(super) fencings: u64,
    pub(super) statements: HashMap<String, Arc<Prepared>>,
    pub(super) portals: Portals,
    /// Whether the message under way holds more than one statement.
    pub(super) has_several_statements: bool,
    assignments: Assignments,
    process: i32,
    /// Begun by the first statement that needs it.
    pub(super) transaction: Option<Transaction>,
    notices: UnboundedSender<Notice>,
}

impl Session {
    /// A session for a user who has logged in. `options` are settings, by name.
    pub fn new(
        database: Arc<Database>,
        user: &str,
        database_name: &str,
        options: &[(String, String)],
        process: i32,
    ) -> Result<Self> {
        if database_name != DATABASE {
            return Err(SqlState::INVALID_CATALOG_NAME
                .error(format!("database \"{database_name}\" does not exist"))
                .hint(format!("Connect to the database \"{DATABASE}\".")));
        }
        let snapshot = database.snapshot();
        let role = find_role(&snapshot, user)?;
        let mut session = Self {
            fencings: database.catalog.fencings(),
            database,
            settings: Settings::new(user, role.settings.iter().chain(options))?,
            login: role.oid,
            actor: Arc::new(Identity::new(&snapshot, role)),
            temporary_schema: None,
            statements: HashMap::default(),
            portals: Portals::default(),
            has_several_statements: false,
            assignments: Assignments::default(),
            process,
            transaction: None,
            notices: unbounded_channel().0,
        };
        session.identify()?;
        session.transaction = None;
        Ok(session)
    }

    /// Splits text into statements without planning them, since one may create what the next reads.
    pub fn parse(&mut self, sql: &str) -> Result<Vec<Prepared>> {
        let statements = split(&self.database, sql, false)?;
        self.has_several_statements = statements.len() > 1;
        Ok(statements)
    }

    /// Works out the types of one statement's parameters and result.
    pub(super) fn prepare(
        &mut self,
        sql: &str,
        declared: &[Option<PgType>],
        is_kept: bool,
    ) -> Result<Prepared> {
        let mut statements = split(&self.database, sql, is_kept)?;
        let Some(prepared) = statements.pop() else {
            return Ok(Prepared::default());
        };
        if !statements.is_empty() {
            return Err(SqlState::SYNTAX_ERROR
                .error("cannot insert multiple commands into a prepared statement"));
        }
        self.start_statement(&prepared.body)?;
        let describe = AssertUnwindSafe(|| match &prepared.body {
            Body::Empty => Ok((Vec::new(), None)),
            Body::Query(query) => query.describe(&self.context(), declared),
            Body::Statement(statement) => dispatch::describe(self, statement, declared),
        });
        let (parameters, columns) = catch_unwind(describe).map_err(Error::from_panic)??;
        Ok(Prepared {
            parameters,
            columns,
            ..prepared
        })
    }

    /// Runs a statement. Dropping the future cancels it, after which [`Self::fail`] is due.
    pub async fn execute(
        &mut self,
        prepared: &Prepared,
        parameters: Vec<ScalarValue>,
    ) -> Result<Outcome> {
        if prepared.is_empty() {
            return Ok(Outcome::Empty);
        }
        self.start_statement(&prepared.body)?;
        let declared: Vec<_> = prepared.parameters.iter().copied().map(Some).collect();
        let run = AssertUnwindSafe(async {
            match &prepared.body {
                Body::Empty => Ok(Outcome::Empty),
                Body::Query(query) => {
                    self.close_writer()?;
                    query
                        .run(&self.context(), &declared, parameters)
                        .map(Outcome::Rows)
                }
                Body::Statement(statement) => {
                    dispatch::run(self, statement, &declared, &parameters).await
                }
            }
        });
        let outcome = run.catch_unwind().await.map_err(Error::from_panic)??;
        prepared.check_result_type(&outcome)?;
        Ok(outcome)
    }

    /// Ends a message's statements: commits them, unless `BEGIN` is in force.
    pub async fn sync(&mut self) -> Result<()> {
        self.apply_assignments()?;
        self.has_several_statements = false;
        match self.status() {
            Status::Idle => self.commit(),
            Status::InTransaction | Status::Failed => Ok(()),
        }
    }

    /// Follows any error: rolls back, or inside `BEGIN` waits for the client to.
    pub fn fail(&mut self, error: &Error) {
        self.database
            .metrics
            .statement_failed(&self.actor.role.name, error);
        self.assignments.lock().clear();
        self.has_several_statements = false;
        match &mut self.transaction {
            Some(transaction) if transaction.status != Status::Idle => {
                transaction.fail();
            }
            _ => self.roll_back(),
        }
    }

    pub fn status(&self) -> Status {
        self.transaction.as_ref().map_or(Status::Idle, |t| t.status)
    }

    pub fn zone(&self) -> Tz {
        self.settings.current().zone
    }

    /// How long a statement may take.
    pub fn statement_timeout(&self) -> Option<Duration> {
        self.settings.current().statement_timeout
    }

    /// How long the client may now stay silent: as long as it likes, if it holds no snapshot.
    pub fn idle_timeout(&self) -> Option<Duration> {
        let holds = self.transaction.is_some() || !self.portals.is_empty();
        self.settings.current().idle_timeout.filter(|_| holds)
    }

    /// How long the client may stall in the middle of a message or a result.
    pub fn client_timeout(&self) -> Option<Duration> {
        self.settings.current().client_timeout
    }

    /// The reported settings that changed since the last call; at first, all of them.
    pub fn changed_parameters(&mut self) -> Vec<(String, String)> {
        self.settings
            .show_standby(!self.database.catalog.is_primary());
        self.settings.take_changes()
    }

    /// Receives this session's notices from now on.
    pub fn notices(&mut self) -> UnboundedReceiver<Notice> {
        let (sender, receiver) = unbounded_channel();
        self.notices = sender;
        receiver
    }
}

/// The error for a statement that has outlasted [`Session::statement_timeout`].
pub fn statement_timed_out() -> Error {
    SqlState::QUERY_CANCELED.error("canceling statement due to statement timeout")
}

/// What statements ask of their session.
impl Session {
    /// What the current statement sees.
    pub(crate) fn context(&mut self) -> Context {
        let transaction = self.transaction();
        let (snapshot, now) = (transaction.snapshot.clone(), transaction.began);
        let settings = self.settings.current();
        Context {
            database: self.database.clone(),
            snapshot,
            actor: self.actor.clone(),
            zone: settings.zone,
            routing: settings.routing,
            search_path: settings.search_path.clone(),
            temporary_schema: self.temporary_schema,
            settings: settings.clone(),
            assignments: self.assignments.clone(),
            process: self.process,
            awaited: Arc::default(),
            now,
        }
    }

    pub(crate) fn notifier(&self) -> Notifier {
        Notifier {
            sender: self.notices.clone(),
            least: self.settings.current().least_severity,
        }
    }

    pub(super) fn apply_assignments(&mut self) -> Result<()> {
        let assignments = std::mem::take(&mut *self.assignments.lock());
        assignments
            .into_iter()
            .try_for_each(|(name, value, local)| assign(self, &name, value.as_deref(), local))
    }
}
