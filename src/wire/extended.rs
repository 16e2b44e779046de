//! The extended query protocol: prepared statements and portals.

use datafusion::common::ScalarValue;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    BindComplete, CloseComplete, ParseComplete, PortalSuspended,
};

use super::client::Client;
use super::reply;
use super::request::{Body, Target, check_formats};
use super::rows::send_rows;
use super::socket::{Socket, Step};
use super::statement::{Started, complete, proceed};
use crate::exec::Session;
use crate::limits::MAX_VALUE_BYTES;
use crate::types::{Formats, PgType, Result, SqlState, parse_value};

/// The type that a client declares to leave a parameter's type open, as it does with zero.
const UNKNOWN_OID: u32 = 705;

pub fn parse(socket: &mut Socket, session: &mut Session, mut body: Body) -> Result<()> {
    let (name, sql) = (body.string()?, body.string()?);
    let declared = body.list(|body| declared_type(body.int32()? as u32))?;
    body.end()?;
    session.add_statement(name, sql, &declared)?;
    socket.send(ParseComplete::new());
    Ok(())
}

pub fn bind(socket: &mut Socket, session: &mut Session, mut body: Body) -> Result<()> {
    let (name, statement_name) = (body.string()?, body.string()?);
    let (value_formats, values, formats) =
        (body.formats()?, body.list(Body::value)?, body.formats()?);
    body.end()?;
    let statement = session.statement(statement_name)?.clone();
    let types = statement.parameters();
    let (given, required) = (values.len(), types.len());
    if given != required {
        return Err(SqlState::PROTOCOL_VIOLATION.error(format!(
            "bind message supplies {given} parameters, but prepared statement \"{statement_name}\" requires {required}"
        )));
    }
    check_formats(&value_formats, given, "parameters")?;
    if let Some(columns) = statement.columns() {
        check_formats(&formats, columns.len(), "columns")?;
    }
    let parameters = values
        .into_iter()
        .zip(types)
        .enumerate()
        .map(|(index, (value, &pg_type))| match value {
            Some(bytes) if bytes.len() > MAX_VALUE_BYTES => Err(SqlState::LIMIT_EXCEEDED.error(
                format!("a parameter can have at most {MAX_VALUE_BYTES} bytes"),
            )),
            Some(bytes) => parse_value(bytes, value_formats.get(index), pg_type, session.zone()),
            None => Ok(ScalarValue::try_from(pg_type.arrow())?),
        });
    let parameters = parameters.collect::<Result<_>>()?;
    session.bind(name, statement, parameters, formats)?;
    socket.send(BindComplete::new());
    Ok(())
}

pub fn describe(socket: &mut Socket, session: &Session, mut body: Body) -> Result<()> {
    let target = body.target()?;
    body.end()?;
    let (columns, formats) = match target {
        Target::Statement(name) => {
            let statement = session.statement(name)?;
            let types = statement.parameters().iter().map(|pg_type| pg_type.oid());
            socket.send(ParameterDescription::new(types.collect()));
            (statement.columns(), &Formats::default())
        }
        Target::Portal(name) => {
            let portal = session.portal(name)?;
            (portal.columns.as_ref(), &portal.formats)
        }
    };
    match columns {
        Some(columns) => socket.send(reply::row_description(columns, formats)?),
        None => socket.send(NoData::new()),
    }
    Ok(())
}

pub async fn execute(client: &mut Client, session: &mut Session, mut body: Body<'_>) -> Step {
    let (name, limit) = (body.string()?, body.int32()?);
    body.end()?;
    let limit = if limit > 0 { limit as u64 } else { u64::MAX };
    let formats = session.portal(name)?.formats.clone();
    client.start_statement(session.statement_timeout());
    let outcome = client.watch(session.run_portal(name, limit)).await?;
    match proceed(client, session, outcome).await? {
        Started::Done(tag) => complete(&mut client.socket, tag),
        Started::Rows(mut rows) => {
            match send_rows(client, &mut rows, &formats, session.zone()).await? {
                sent if sent == limit => client.socket.send(PortalSuspended::new()),
                sent => complete(&mut client.socket, Some(rows.completion(sent))),
            }
        }
    }
    Ok(())
}

pub fn close(socket: &mut Socket, session: &mut Session, mut body: Body) -> Result<()> {
    let target = body.target()?;
    body.end()?;
    match target {
        Target::Statement(name) => session.close_statement(name),
        Target::Portal(name) => session.close_portal(name),
    }
    socket.send(CloseComplete::new());
    Ok(())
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
