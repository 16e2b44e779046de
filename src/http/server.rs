//! Serves each connection, within the limits on their number and on a client's time.

use std::convert::Infallible;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::http::Request;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::patient::{Patience, Patient};
use super::routes::{add_common_headers, check_origin, routes};
use crate::exec::Database;
use crate::limits::{HTTP_HEAD_TIMEOUT, MAX_HTTP_CONNECTIONS, MAX_HTTP_HEAD_BYTES};
use crate::net;
use crate::tls::Tls;
use crate::types::{Error, SqlState};

/// The connection that a request came on.
#[derive(Clone)]
pub struct Peer {
    pub address: IpAddr,
    pub is_encrypted: bool,
    pub patience: Patience,
}

/// Answers requests until `shutdown` is cancelled. Returns once every connection has ended.
pub async fn serve(
    listener: TcpListener,
    database: Arc<Database>,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) {
    let port = listener.local_addr().map_or(0, |address| address.port());
    let routes = routes(database, port);
    let places = Arc::new(Semaphore::new(MAX_HTTP_CONNECTIONS));
    let attend = |stream, address, shutdown| {
        let (place, routes, tls) = (
            places.clone().try_acquire_owned(),
            routes.clone(),
            tls.clone(),
        );
        async move {
            if let Ok(_place) = place {
                attend(stream, address, tls, routes, shutdown).await;
            }
        }
    };
    net::accept(listener, shutdown, attend).await;
}

async fn attend(
    stream: TcpStream,
    address: IpAddr,
    tls: Option<Tls>,
    routes: Router,
    shutdown: CancellationToken,
) {
    let peer = Peer {
        address,
        is_encrypted: tls.is_some(),
        patience: Patience::default(),
    };
    let stream = Patient::new(stream, peer.patience.clone());
    let Some(tls) = tls else {
        return converse(stream, peer, routes, shutdown).await;
    };
    let handshake = timeout(HTTP_HEAD_TIMEOUT, tls.acceptor.accept(stream));
    if let Some(Ok(Ok(stream))) = shutdown.run_until_cancelled(handshake).await {
        converse(stream, peer, routes, shutdown).await;
    }
}

/// If the client hangs up, `hyper` drops the answer that is under way, and with it the statement.
async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    routes: Router,
    shutdown: CancellationToken,
) {
    let (routes, stopping) = (TowerToHyperService::new(routes), shutdown.clone());
    let service = service_fn(move |mut request: Request<Incoming>| {
        peer.patience.reset();
        request.extensions_mut().insert(peer.clone());
        let checked = check_origin(request.method(), request.headers());
        respond(checked.map(|()| routes.call(request)), stopping.clone())
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HTTP_HEAD_TIMEOUT)
        .max_buf_size(MAX_HTTP_HEAD_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if shutdown
        .run_until_cancelled(&mut connection)
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn respond(
    routed: Result<impl Future<Output = Result<Response, Infallible>>, Error>,
    shutdown: CancellationToken,
) -> Result<Response, Infallible> {
    let answered = async {
        let caught = AssertUnwindSafe(routed?).catch_unwind();
        let caught = shutdown.run_until_cancelled(caught).await;
        let stopping = || SqlState::ADMIN_SHUTDOWN.error("the server is stopping");
        let Ok(response) = caught.ok_or_else(stopping)?.map_err(Error::from_panic)?;
        Ok::<_, Failure>(response)
    };
    let mut response = answered.await.into_response();
    add_common_headers(response.headers_mut());
    Ok(response)
}
