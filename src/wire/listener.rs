//! Accepts connections, and ends them when the server stops.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::cancel::Registry;
use super::client::{Client, shutting_down};
use super::connection::Connection;
use super::login::login;
use super::reply;
use super::socket::{Failure, Socket};
use crate::exec::Database;
use crate::limits::{ACCEPT_RETRY_DELAY, LOGIN_TIMEOUT, SHUTDOWN_GRACE};

/// Serves `database` until `shutdown` is cancelled. Returns once every session has ended.
pub async fn serve(listener: TcpListener, database: Arc<Database>, shutdown: CancellationToken) {
    let registry = Registry::default();
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    // A token of its own keeps sessions from sharing a lock.
                    let shutdown = shutdown.child_token();
                    connections.spawn(attend(stream, database.clone(), registry.clone(), shutdown));
                }
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            },
            Some(_) = connections.join_next() => {}
            () = shutdown.cancelled() => break,
        }
    }
    drop(listener);
    let all_ended = async { while connections.join_next().await.is_some() {} };
    if timeout(SHUTDOWN_GRACE, all_ended).await.is_err() {
        connections.shutdown().await;
    }
}

async fn attend(
    stream: TcpStream,
    database: Arc<Database>,
    registry: Registry,
    shutdown: CancellationToken,
) {
    if stream.set_nodelay(true).is_err() {
        return;
    }
    let mut socket = Socket::new(stream);
    let attempt = timeout(LOGIN_TIMEOUT, login(&mut socket, &database, &registry));
    let logged_in = match shutdown.run_until_cancelled(attempt).await {
        Some(in_time) => in_time.unwrap_or(Err(Failure::Closed)),
        None => Err(shutting_down()),
    };
    let failure = match logged_in {
        Ok((mut session, registration)) => {
            let client = Client {
                socket,
                registration,
                notices: session.notices(),
                shutdown,
                deadline: None,
            };
            let mut connection = Connection::new(client, session);
            let Err(failure) = connection.run().await;
            socket = connection.client.socket;
            failure
        }
        Err(failure) => failure,
    };
    if let Failure::Statement(error) | Failure::Fatal(error) = failure {
        tracing::debug!("closing a connection: {error}");
        socket.send(reply::error("FATAL", error));
        let _ = timeout(SHUTDOWN_GRACE, socket.flush()).await;
    }
}
