//! Carries out what a statement has come to, in either protocol.

use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::client::Client;
use super::socket::{Socket, Step};
use super::{copy, copy_out};
use crate::exec::{Outcome, Rows, Session};

/// What is left to send once a statement has started.
pub enum Started {
    Rows(Rows),
    /// The command tag, or `None` for an empty statement.
    Done(Option<String>),
}

/// Takes a statement up to its first row, or to its end if it returns none.
pub async fn proceed(
    client: &mut Client,
    session: &mut Session,
    outcome: Outcome,
) -> Step<Started> {
    Ok(Started::Done(Some(match outcome {
        Outcome::Rows(rows) => return Ok(Started::Rows(rows)),
        Outcome::Empty => return Ok(Started::Done(None)),
        Outcome::Done(tag) => tag,
        Outcome::CopyIn(copy) => copy::receive(client, session, copy).await?,
        Outcome::CopyOut(copy) => Box::pin(copy_out::send(client, copy, session.zone())).await?,
    })))
}

/// Tells the client that a statement has ended.
pub fn complete(socket: &mut Socket, tag: Option<String>) {
    match tag {
        Some(tag) => socket.send(CommandComplete::new(tag)),
        None => socket.send(EmptyQueryResponse::new()),
    }
}
