//! The exchange of `COPY ... FROM STDIN`.

use pgwire::messages::copy::CopyInResponse;

use super::client::Client;
use super::request::Body;
use super::socket::{Failure, Step};
use crate::exec::{CopyIn, Session};
use crate::types::SqlState;

/// Feeds the client's data to `copy`, and returns the command tag.
pub async fn receive(client: &mut Client, session: &mut Session, mut copy: CopyIn) -> Step<String> {
    let formats = vec![copy.binary().into(); copy.columns()];
    client.socket.send(CopyInResponse::new(
        copy.binary().into(),
        formats.len() as i16,
        formats,
    ));
    client.socket.flush().await?;
    loop {
        match client.read_in_statement(session.idle_timeout()).await? {
            (b'd', data) => client.watch(copy.write(data.freeze())).await?,
            (b'c', _) => return client.watch(copy.finish(session)).await,
            (b'f', reason) => {
                let reason = Body(&reason).string()?;
                return Err(SqlState::QUERY_CANCELED
                    .error(format!("COPY from stdin failed: {reason}"))
                    .into());
            }
            // Drivers send Flush and Sync before they know that the statement is a COPY.
            (b'H' | b'S', _) => {}
            (b'X', _) => return Err(Failure::Closed),
            (tag, _) => {
                return Err(Failure::violation(format!(
                    "unexpected message type {tag:#04x} during COPY from stdin"
                )));
            }
        }
    }
}
