//! The message loop of one session, and the simple query protocol.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use pgwire::messages::startup::ParameterStatus;

use super::client::Client;
use super::request::Body;
use super::rows::send_rows;
use super::socket::{Failure, Step};
use super::statement::{Started, complete, proceed};
use super::{extended, reply};
use crate::exec::Session;
use crate::types::{Error, Formats, SqlState};

pub struct Connection {
    pub client: Client,
    session: Session,
}

impl Connection {
    pub fn new(client: Client, session: Session) -> Self {
        Self { client, session }
    }

    /// Answers messages until the connection ends, and returns why it did.
    pub async fn run(&mut self) -> Step<Infallible> {
        self.ready().await?;
        // After an error in the extended protocol, everything up to Sync is dropped.
        let mut skipping = false;
        loop {
            self.client.socket.patience = self.session.client_timeout();
            let (tag, body) = self.client.read(self.session.idle_timeout()).await?;
            if skipping && !matches!(tag, b'S' | b'X') {
                continue;
            }
            let handled = AssertUnwindSafe(self.handle(tag, Body(&body)))
                .catch_unwind()
                .await;
            skipping = match handled.unwrap_or_else(|panic| Err(Error::from_panic(panic).into())) {
                Ok(()) => false,
                Err(Failure::Statement(error)) => {
                    self.session.fail(&error);
                    self.client.queue_notices();
                    self.client.socket.send(reply::error("ERROR", error));
                    true
                }
                Err(failure) => return Err(failure),
            };
            if matches!(tag, b'Q' | b'S' | b'F') {
                skipping = false;
                self.ready().await?;
            } else if skipping || tag == b'H' || self.client.socket.is_full() {
                self.client.socket.flush().await?;
            }
        }
    }

    async fn handle(&mut self, tag: u8, body: Body<'_>) -> Step {
        let Self { client, session } = self;
        match tag {
            b'Q' => self.query(body).await,
            b'P' => Ok(extended::parse(&mut client.socket, session, body)?),
            b'B' => Ok(extended::bind(&mut client.socket, session, body)?),
            b'D' => Ok(extended::describe(&mut client.socket, session, body)?),
            b'E' => extended::execute(client, session, body).await,
            b'C' => Ok(extended::close(&mut client.socket, session, body)?),
            b'S' => Ok(session.sync().await?),
            // Flush, and the rest of the data of a COPY that has failed.
            b'H' | b'd' | b'c' | b'f' => Ok(()),
            b'F' => Err(SqlState::FEATURE_NOT_SUPPORTED
                .error("function call messages are not supported")
                .into()),
            b'X' => Err(Failure::Closed),
            _ => Err(Failure::violation(format!(
                "invalid frontend message type {tag:#04x}"
            ))),
        }
    }

    async fn query(&mut self, mut body: Body<'_>) -> Step {
        let Self { client, session } = self;
        let sql = body.string()?;
        body.end()?;
        // A simple query takes the place of the unnamed statement and portal.
        session.close_statement("");
        session.close_portal("");
        let mut last_tag = None;
        for statement in session.parse(sql)? {
            if last_tag.is_some() {
                complete(&mut client.socket, last_tag);
            }
            client.start_statement(session.statement_timeout());
            let outcome = client
                .watch(session.execute(&statement, Vec::new()))
                .await?;
            last_tag = match proceed(client, session, outcome).await? {
                Started::Rows(mut rows) => {
                    let formats = Formats::default();
                    client
                        .socket
                        .send(reply::row_description(&rows.columns, &formats)?);
                    let sent = send_rows(client, &mut rows, &formats, session.zone()).await?;
                    Some(rows.completion(sent))
                }
                Started::Done(tag) => tag,
            };
        }
        // The last statement is acknowledged only once it is committed.
        session.sync().await?;
        complete(&mut client.socket, last_tag);
        Ok(())
    }

    /// Ends an exchange, and writes everything that it queued.
    async fn ready(&mut self) -> Step {
        let status = self.session.status();

        self.client.queue_notices();
        for (name, value) in self.session.changed_parameters() {
            self.client.socket.send(ParameterStatus::new(name, value));
        }
        self.client.socket.send(reply::ready(status));
        self.client.socket.flush().await
    }
}
