//! A session's prepared statements, and running a statement in either protocol.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use foldhash::HashMap;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::client::Client;
use super::copy;
use super::socket::{Socket, Step};
use crate::exec::{Outcome, Prepared, Rows, Session};
use crate::types::{Result, SqlState};

/// Prepared statements by name. The empty name is replaced by each new use.
#[derive(Default)]
pub struct Statements(HashMap<String, Arc<Prepared>>);

/// What is left to send once a statement has started.
pub enum Started {
    Rows(Rows),
    /// The command tag, or `None` for an empty statement.
    Done(Option<String>),
}

impl Statements {
    /// Names the statement that `prepare` makes. The unnamed one is lost even if that fails.
    pub fn add(&mut self, name: &str, prepare: impl FnOnce() -> Result<Prepared>) -> Result<()> {
        if name.is_empty() {
            self.close(name);
        } else if self.0.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(SqlState::DUPLICATE_STATEMENT.error(message));
        }
        self.0.insert(name.to_owned(), Arc::new(prepare()?));
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Prepared>> {
        self.0.get(name).ok_or_else(|| {
            let message = format!("prepared statement \"{name}\" does not exist");
            SqlState::INVALID_STATEMENT_NAME.error(message)
        })
    }

    pub fn close(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Runs a statement up to its first row, or to its end if it returns none.
    pub async fn start(
        &mut self,
        client: &mut Client,
        session: &mut Session,
        statement: &Prepared,
        parameters: Vec<ScalarValue>,
    ) -> Step<Started> {
        let tag = match client.watch(session.execute(statement, parameters)).await? {
            Outcome::Rows(rows) => return Ok(Started::Rows(rows)),
            Outcome::Empty => return Ok(Started::Done(None)),
            Outcome::Done(tag) => tag,
            Outcome::CopyIn(copy) => copy::receive(client, session, copy).await?,
            Outcome::Deallocate { name, tag } => {
                match name {
                    Some(name) => {
                        self.get(&name)?;
                        self.close(&name);
                    }
                    None => self.0.retain(|name, _| name.is_empty()),
                }
                tag.to_owned()
            }
        };
        Ok(Started::Done(Some(tag)))
    }
}

/// Tells the client that a statement has ended.
pub fn complete(socket: &mut Socket, tag: Option<String>) {
    match tag {
        Some(tag) => socket.send(CommandComplete::new(tag)),
        None => socket.send(EmptyQueryResponse::new()),
    }
}
