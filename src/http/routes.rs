//! The routes, and the server that answers them.

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::encrypted::Encrypted;
use crate::tls::Tls;

/// Answers requests until `shutdown` is cancelled.
pub async fn serve(listener: TcpListener, tls: Option<Tls>, shutdown: CancellationToken) {
    let routes = Router::new().route("/health", get(async || "ok\n"));
    let server = async {
        match tls {
            Some(tls) => axum::serve(Encrypted::new(listener, tls), routes).await,
            None => axum::serve(listener, routes).await,
        }
    };
    if let Some(Err(error)) = shutdown.run_until_cancelled(server).await {
        tracing::error!("the HTTP server failed: {error}");
    }
}
