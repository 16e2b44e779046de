//! The extended query protocol: prepared statements and portals.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use foldhash::HashMap;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    BindComplete, CloseComplete, ParseComplete, PortalSuspended,
};

use super::client::Client;
use super::reply;
use super::request::{Body, Formats, Target};
use super::rows::Cursor;
use super::socket::{Socket, Step};
use super::statement::{Started, Statements, complete};
use crate::exec::{Prepared, Session, Status};
use crate::types::{Error, PgType, Result, SqlState, parse_value};

/// The type that a client declares to leave a parameter's type open, as it does with zero.
const UNKNOWN_OID: u32 = 705;

/// A session's statements and portals by name.
#[derive(Default)]
pub struct Extended {
    pub statements: Statements,
    portals: HashMap<String, Portal>,
}

/// A statement with its parameters. It lasts until its transaction ends.
struct Portal {
    statement: Arc<Prepared>,
    formats: Formats,
    progress: Progress,
}

enum Progress {
    Bound(Vec<ScalarValue>),
    Sending(Cursor),
    /// It has failed, or has run and returns no rows.
    Spent,
}

impl Extended {
    pub fn parse(
        &mut self,
        socket: &mut Socket,
        session: &mut Session,
        mut body: Body,
    ) -> Result<()> {
        let (name, sql) = (body.string()?, body.string()?);
        let declared = body.list(|body| declared_type(body.int32()? as u32))?;
        body.end()?;
        self.statements
            .add(name, || session.prepare(sql, &declared))?;
        socket.send(ParseComplete::new());
        Ok(())
    }

    pub fn bind(&mut self, socket: &mut Socket, session: &Session, mut body: Body) -> Result<()> {
        let (name, statement_name) = (body.string()?, body.string()?);
        let (value_formats, values, formats) =
            (body.formats()?, body.list(Body::value)?, body.formats()?);
        body.end()?;
        let statement = self.statements.get(statement_name)?.clone();
        let types = statement.parameters();
        if values.len() != types.len() {
            return Err(SqlState::PROTOCOL_VIOLATION.error(format!(
                "bind message supplies {} parameters, but prepared statement \"{statement_name}\" requires {}", values.len(), types.len()
            )));
        }
        value_formats.check(values.len(), "parameters")?;
        statement
            .columns()
            .map_or(Ok(()), |columns| formats.check(columns.len(), "columns"))?;
        if !name.is_empty() && self.portals.contains_key(name) {
            return Err(
                SqlState::DUPLICATE_CURSOR.error(format!("portal \"{name}\" already exists"))
            );
        }
        let parameters = values.into_iter().zip(types).enumerate().map(
            |(index, (value, &pg_type))| match value {
                Some(bytes) => {
                    parse_value(bytes, value_formats.get(index), pg_type, session.zone())
                }
                None => Ok(ScalarValue::try_from(pg_type.arrow())?),
            },
        );
        let progress = Progress::Bound(parameters.collect::<Result<_>>()?);
        self.portals.insert(
            name.to_owned(),
            Portal {
                statement,
                formats,
                progress,
            },
        );
        socket.send(BindComplete::new());
        Ok(())
    }

    pub fn describe(&self, socket: &mut Socket, mut body: Body) -> Result<()> {
        let target = body.target()?;
        body.end()?;
        let (statement, formats) = match target {
            Target::Statement(name) => {
                let statement = self.statements.get(name)?;
                let types = statement.parameters().iter().map(|pg_type| pg_type.oid());
                socket.send(ParameterDescription::new(types.collect()));
                (statement, &Formats::default())
            }
            Target::Portal(name) => {
                let portal = self.portals.get(name).ok_or_else(|| no_portal(name))?;
                (&portal.statement, &portal.formats)
            }
        };
        match statement.columns() {
            Some(columns) => socket.send(reply::row_description(columns, formats)?),
            None => socket.send(NoData::new()),
        }
        Ok(())
    }

    pub async fn execute(
        &mut self,
        client: &mut Client,
        session: &mut Session,
        mut body: Body<'_>,
    ) -> Step {
        let (name, limit) = (body.string()?, body.int32()?);
        body.end()?;
        let portal = self.portals.get_mut(name).ok_or_else(|| no_portal(name))?;
        let before = session.status();
        let limit = if limit > 0 { limit as u64 } else { u64::MAX };
        portal
            .run(name, limit, client, session, &mut self.statements)
            .await?;
        self.after_statement(before, session);
        Ok(())
    }

    pub fn close(&mut self, socket: &mut Socket, mut body: Body) -> Result<()> {
        let target = body.target()?;
        body.end()?;
        match target {
            Target::Statement(name) => self.statements.close(name),
            Target::Portal(name) => drop(self.portals.remove(name)),
        }
        socket.send(CloseComplete::new());
        Ok(())
    }

    /// Closes the portals of a transaction block that the last statement ended.
    pub fn after_statement(&mut self, before: Status, session: &Session) {
        if before != Status::Idle && session.status() == Status::Idle {
            self.close_portals();
        }
    }

    pub fn close_portals(&mut self) {
        self.portals.clear();
    }

    /// A simple query takes the place of the unnamed statement and portal.
    pub fn close_unnamed(&mut self) {
        self.statements.close("");
        self.portals.remove("");
    }
}

impl Portal {
    async fn run(
        &mut self,
        name: &str,
        limit: u64,
        client: &mut Client,
        session: &mut Session,
        statements: &mut Statements,
    ) -> Step {
        let mut cursor = match std::mem::replace(&mut self.progress, Progress::Spent) {
            Progress::Bound(parameters) => match statements
                .start(client, session, &self.statement, parameters)
                .await?
            {
                Started::Rows(rows) => Cursor::new(rows, session.zone()),
                Started::Done(tag) => {
                    complete(&mut client.socket, tag);
                    return Ok(());
                }
            },
            _ if session.status() == Status::Failed => {
                let message = "current transaction is aborted, commands ignored until end of transaction block";
                return Err(SqlState::IN_FAILED_TRANSACTION.error(message).into());
            }
            Progress::Sending(cursor) => cursor,
            Progress::Spent => {
                return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                    .error(format!("portal \"{name}\" cannot be run"))
                    .into());
            }
        };
        match cursor.send(client, &self.formats, limit).await? {
            None => client.socket.send(PortalSuspended::new()),
            tag => complete(&mut client.socket, tag),
        }
        self.progress = Progress::Sending(cursor);
        Ok(())
    }
}

fn declared_type(oid: u32) -> Result<Option<PgType>> {
    match (oid, PgType::from_oid(oid)) {
        (0 | UNKNOWN_OID, _) => Ok(None),
        (_, None) => Err(SqlState::FEATURE_NOT_SUPPORTED.error(format!(
            "parameters of the type with OID {oid} are not supported"
        ))),
        (_, known) => Ok(known),
    }
}

fn no_portal(name: &str) -> Error {
    SqlState::INVALID_CURSOR_NAME.error(format!("portal \"{name}\" does not exist"))
}
