//! A session's portals. The protocol and `DECLARE` both make them, and share their names.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::execution::memory_pool::MemoryReservation;
use foldhash::HashMap;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};

use super::cursor::Cursor;
use super::{Outcome, Prepared, Session, Status};
use crate::limits::{MAX_PORTALS, UNCHARGED_INPUT_BYTES};
use crate::sql::statement::Step;
use crate::types::{Error, Formats, PgType, Result, ResultColumn, SqlState};

/// A statement with its parameters. It lasts until its transaction ends, unless it is held.
pub struct Portal {
    pub columns: Option<Arc<[ResultColumn]>>,
    /// How the protocol's Execute sends those columns.
    pub formats: Formats,
    progress: Progress,
    hold: bool,
    /// Its place among the session's portals, or 0 once it has outlived a commit.
    number: u64,
    _memory: Option<MemoryReservation>,
}

enum Progress {
    Bound(Arc<Prepared>, Vec<ScalarValue>),
    Open(Cursor),
    /// It has failed, or has run and returns no rows.
    Spent,
}

#[derive(Default)]
pub(super) struct Portals {
    by_name: HashMap<String, Portal>,
    /// How many there have been.
    pub made: u64,
}

impl Portals {
    /// The empty name is replaced by each new use.
    fn add(
        &mut self,
        name: &str,
        columns: Option<Arc<[ResultColumn]>>,
        formats: Formats,
        progress: Progress,
        hold: bool,
    ) -> Result<&mut Portal> {
        if !name.is_empty() && self.by_name.contains_key(name) {
            return Err(
                SqlState::DUPLICATE_CURSOR.error(format!("cursor \"{name}\" already exists"))
            );
        }
        if !name.is_empty() && self.by_name.len() >= MAX_PORTALS {
            return Err(SqlState::LIMIT_EXCEEDED.error(format!(
                "a session can have at most {MAX_PORTALS} cursors and portals"
            )));
        }
        self.made += 1;
        let portal = Portal {
            columns,
            formats,
            progress,
            hold,
            number: self.made,
            _memory: None,
        };
        Ok(self
            .by_name
            .entry(name.to_owned())
            .insert_entry(portal)
            .into_mut())
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn commit(&mut self) {
        self.by_name.retain(|_, portal| {
            portal.number = 0;
            portal.hold
        });
    }

    /// Closes those that came after the first `made`.
    pub fn roll_back_to(&mut self, made: u64) {
        self.by_name.retain(|_, portal| portal.number <= made);
    }

    pub fn close_all(&mut self) {
        self.by_name.clear();
    }
}

impl Session {
    pub fn bind(
        &mut self,
        name: &str,
        statement: Arc<Prepared>,
        parameters: Vec<ScalarValue>,
        formats: Formats,
    ) -> Result<()> {
        let (columns, bytes) = (
            statement.columns().cloned(),
            ScalarValue::size_of_vec(&parameters),
        );
        let memory =
            (bytes > UNCHARGED_INPUT_BYTES).then(|| self.database.reserve("parameters", bytes));
        let memory = memory.transpose()?;
        self.portals
            .add(
                name,
                columns,
                formats,
                Progress::Bound(statement, parameters),
                false,
            )?
            ._memory = memory;
        Ok(())
    }

    pub fn portal(&self, name: &str) -> Result<&Portal> {
        self.portals
            .by_name
            .get(name)
            .ok_or_else(|| no_portal(name))
    }

    pub fn close_portal(&mut self, name: &str) {
        self.portals.by_name.remove(name);
    }

    /// Runs a portal, or goes on with it, for up to `limit` rows.
    pub async fn run_portal(&mut self, name: &str, limit: u64) -> Result<Outcome> {
        let portal = self
            .portals
            .by_name
            .get_mut(name)
            .ok_or_else(|| no_portal(name))?;
        let cursor = match std::mem::replace(&mut portal.progress, Progress::Spent) {
            Progress::Bound(statement, parameters) => {
                match self.execute(&statement, parameters).await? {
                    Outcome::Rows(rows) => Cursor::new(rows),
                    outcome => return Ok(outcome),
                }
            }
            Progress::Open(cursor) => cursor,
            Progress::Spent => return self.check_not_failed().and(Err(cannot_run(name))),
        };
        if let Some(portal) = self.portals.by_name.get_mut(name) {
            portal.progress = Progress::Open(cursor.clone());
        }
        self.check_not_failed()?;
        cursor.position().ok_or_else(|| cannot_run(name))?;
        Ok(Outcome::Rows(cursor.read(0, limit)))
    }

    /// `DECLARE`. A held cursor goes on reading its snapshot after the commit.
    pub(super) fn declare(
        &mut self,
        name: &str,
        hold: bool,
        query: &str,
        declared: &[Option<PgType>],
        parameters: &[ScalarValue],
    ) -> Result<Outcome> {
        if !hold && !self.is_in_block() {
            return Err(SqlState::NO_ACTIVE_TRANSACTION
                .error("DECLARE CURSOR can only be used in transaction blocks"));
        }
        let rows = self.context().run_query(query, declared, parameters)?;
        let (columns, progress) = (rows.columns.clone(), Progress::Open(Cursor::new(rows)));
        self.portals
            .add(name, Some(columns), Formats::default(), progress, hold)?;
        Ok(Outcome::done("DECLARE CURSOR"))
    }

    /// `FETCH` or `MOVE`. It is boxed because it may have to start the portal's own statement.
    pub(super) fn fetch<'a>(
        &'a mut self,
        name: &'a str,
        step: Step,
        is_move: bool,
    ) -> BoxFuture<'a, Result<Outcome>> {
        async move {
            let portal = self.portal(name)?;
            if portal.columns.is_none() || matches!(&portal.progress, Progress::Bound(statement, _) if statement.is_command()) {
                return Err(cannot_run(name));
            }
            self.run_portal(name, 0).await?;
            let Progress::Open(cursor) = &self.portal(name)?.progress else {
                return Err(cannot_run(name));
            };
            let position = cursor.position().ok_or_else(|| cannot_run(name))?;
            let (skip, count) = extent(step, position as i64)?;
            let mut rows = cursor.clone().read(skip, count);
            rows.tag = Some(super::outcome::FETCH);
            if !is_move {
                return Ok(Outcome::Rows(rows));
            }
            let mut moved = 0;
            while let Some(batch) = rows.batches.try_next().await? {
                moved += batch.num_rows();
                tokio::task::coop::consume_budget().await;
            }
            Ok(Outcome::Done(format!("MOVE {moved}")))
        }
        .boxed()
    }

    /// Whether the statements that follow share this one's transaction.
    pub(super) fn is_in_block(&self) -> bool {
        self.status() != Status::Idle || self.has_several_statements
    }
}

/// The rows to skip and the rows to read, from `position`.
fn extent(step: Step, position: i64) -> Result<(u64, u64)> {
    let (skip, count) = match step {
        Step::Forward(0) | Step::Absolute(0) | Step::Relative(0) if position == 0 => (0, 0),
        Step::Forward(count @ 1..) => (0, count),
        Step::Absolute(row) if row > position => (row - position - 1, 1),
        Step::Relative(rows @ 1..) => (rows - 1, 1),
        _ => return Err(SqlState::NOT_IN_PREREQUISITE_STATE.error("cursor can only scan forward")),
    };
    Ok((skip as u64, count as u64))
}

fn no_portal(name: &str) -> Error {
    SqlState::INVALID_CURSOR_NAME.error(format!("cursor \"{name}\" does not exist"))
}

fn cannot_run(name: &str) -> Error {
    SqlState::NOT_IN_PREREQUISITE_STATE.error(format!("portal \"{name}\" cannot be run"))
}
