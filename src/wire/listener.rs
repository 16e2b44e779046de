//! Accepts connections, and ends them when the server stops.

use std::net::IpAddr;
use std::sync::Arc;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::cancel::Registry;
use super::client::{Client, shutting_down};
use super::connection::Connection;
use super::login::login;
use super::reply;
use super::socket::{Failure, Socket};
use super::throttle::Throttle;
use crate::exec::Database;
use crate::limits::{
    ACCEPT_RETRY_DELAY, KEEPALIVE_TIME, LOGIN_TIMEOUT, MAX_PENDING_LOGINS, SHUTDOWN_GRACE,
};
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
    pub registry: Registry,
    pub throttle: Throttle,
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
        registry: Registry::default(),
        throttle: Throttle::new(),
        lobby: Semaphore::new(MAX_PENDING_LOGINS),
    });
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    // A token of its own keeps sessions from sharing a lock.
                    let shutdown = shutdown.child_token();
                    connections.spawn(attend(stream, peer.ip(), door.clone(), shutdown));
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

/// Has small replies sent at once, and a client whose machine has vanished noticed.
fn tune(stream: &TcpStream) -> std::io::Result<()> {
    let probes = TcpKeepalive::new()
        .with_time(KEEPALIVE_TIME)
        .with_interval(KEEPALIVE_TIME);
    SockRef::from(stream).set_tcp_keepalive(&probes.with_retries(3))?;
    stream.set_nodelay(true)
}

async fn attend(stream: TcpStream, peer: IpAddr, door: Arc<Door>, shutdown: CancellationToken) {
    let (Ok(()), Ok(memory)) = (tune(&stream), door.database.reserve("a message", 0)) else {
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
