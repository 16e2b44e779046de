//! Accepts connections for both ports, and ends them when the server stops.

use std::net::IpAddr;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::limits::{ACCEPT_RETRY_DELAY, KEEPALIVE_TIME, SHUTDOWN_GRACE};

/// Runs `attend` for each connection until `shutdown` is cancelled. Returns once all have ended.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    shutdown: CancellationToken,
    attend: impl Fn(TcpStream, IpAddr, CancellationToken) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => if tune(&stream).is_ok() {
                    // A token of its own keeps connections from sharing a lock.
                    connections.spawn(attend(stream, peer.ip(), shutdown.child_token()));
                },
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
