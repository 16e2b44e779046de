//! Takes each connection through its login and its session.

use std::net::IpAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::client::{Client, shutting_down};
use super::connection::Connection;
use super::login::login;
use super::reply;
use super::socket::{Failure, Socket};
use crate::exec::Database;
use crate::limits::{LOGIN_TIMEOUT, MAX_PENDING_LOGINS, SHUTDOWN_GRACE};
use crate::net;
use crate::tls::Tls;
use crate::types::SqlState;

/// Whether clients can use TLS, and whether they must.
pub struct Encryption {
    pub tls: Option<Tls>,
    pub is_required: bool,
}

/// What all connections share.
pub(super) struct Door {
    pub database: Arc<Database>,
    pub encryption: Encryption,
    /// A place for each connection that has yet to log in.
    lobby: Semaphore,
}

/// Serves `database` until `shutdown` is cancelled. Returns once every session has ended.
pub async fn serve(
    listener: TcpListener,
    database: Arc<Database>,
    encryption: Encryption,
    shutdown: CancellationToken,
) {
    let door = Arc::new(Door {
        database,
        encryption,
        lobby: Semaphore::new(MAX_PENDING_LOGINS),
    });
    let attend = |stream, peer, shutdown| attend(stream, peer, door.clone(), shutdown);
    net::accept(listener, shutdown, attend).await;
}

async fn attend(stream: TcpStream, peer: IpAddr, door: Arc<Door>, shutdown: CancellationToken) {
    let Ok(memory) = door.database.reserve("a message", 0) else {
        return;
    };
    let mut socket = Socket::new(stream, memory);
    let attempt = timeout(LOGIN_TIMEOUT, async {
        let _place = door.lobby.try_acquire().map_err(|_| {
            SqlState::TOO_MANY_CONNECTIONS.error(format!(
                "more than {MAX_PENDING_LOGINS} clients are logging in"
            ))
        })?;
        login(&mut socket, peer, &door).await
    });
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
        let _ = timeout(SHUTDOWN_GRACE, socket.close()).await;
    }
}
