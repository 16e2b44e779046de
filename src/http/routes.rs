//! The routes, and the server that answers them.

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Answers requests until `shutdown` is cancelled.
pub async fn serve(listener: TcpListener, shutdown: CancellationToken) {
    let routes = Router::new().route("/health", get(async || "ok\n"));
    let server = axum::serve(listener, routes).into_future();
    if let Some(Err(error)) = shutdown.run_until_cancelled(server).await {
        tracing::error!("the HTTP server failed: {error}");
    }
}
