//! What load balancers and Prometheus read.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::caller::Caller;
use super::failure::Failure;
use super::input::Basic;
use super::records::Segment;
use super::routes::App;
use crate::types::{Result, SqlState};

/// Answers while the process runs
#[utoipa::path(get, path = "/health", tag = "monitoring", security(()),
    responses((status = 200, body = String, description = "`ok`")))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Answers while the server can take queries
#[utoipa::path(get, path = "/ready", tag = "monitoring", security(()), responses(
    (status = 200, body = String, description = "`primary` or `replica`"),
    (status = 503, body = String, description = "It has fallen too far behind shared storage"),
))]
pub async fn ready(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match app.database.readiness() {
        Ok(()) => (StatusCode::OK, format!("{}\n", app.database.role().name())),
        // Its detail may name the storage, which is not for everyone.
        Err(error) => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{}\n", error.message),
        ),
    }
}

/// Metrics for Prometheus
///
/// The totals name nothing, and need no login. With one, the role's cubes and streams are added.
#[utoipa::path(get, path = "/metrics", tag = "monitoring", security((), ("basic" = [])),
    responses((status = 200, body = String, description = "Prometheus's text format"), Failure))]
pub async fn metrics(State(app): State<Arc<App>>, request: Request) -> Result<Response, Failure> {
    let (mut parts, _) = request.into_parts();
    let mut all = app.database.metrics();
    if parts.headers.contains_key(AUTHORIZATION) {
        let Basic(user) = Basic::from_request_parts(&mut parts, &app).await?;
        // The totals matter most when statements fail.
        if app.database.readiness().is_ok() {
            add_named(&mut all, &mut user.session()?).await?;
        }
    }
    let mut text = String::new();
    encode(&mut text, &all).map_err(|error| SqlState::INTERNAL.error(error.to_string()))?;
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
        .into_response())
}

async fn add_named(all: &mut Registry, caller: &mut Caller) -> Result<()> {
    let (cubes, streams) = (caller.cubes().await?, caller.streams().await?);
    let stale = "SELECT * FROM orthant.segments WHERE state = 'stale'";
    let stale: Vec<Segment> = caller.list(stale, &[]).await?;
    let mut gauge = |name: &str, label: &'static str, help: &str| {
        let family = Family::<[(&str, String); 1], Gauge>::default();
        all.register(format!("{label}_{name}"), help, family.clone());
        move |name: &str, value: u64| {
            family
                .get_or_create(&[(label, name.to_owned())])
                .inc_by(value as i64);
        }
    };
    let bytes = gauge("bytes", "cube", "Bytes of a cube's files");
    let hits = gauge(
        "hits",
        "cube",
        "Reads of a cube since the start, or since it was altered",
    );
    let stale_segments = gauge("stale_segments", "cube", "Segments whose rows are read raw");
    let lag = gauge("lag", "stream", "Messages that a stream has yet to land");
    let rejected = gauge("rejected", "stream", "Messages that a stream has rejected");
    for cube in &cubes {
        bytes(&cube.cube_name, cube.bytes);
        hits(&cube.cube_name, cube.hits);
        stale_segments(&cube.cube_name, 0);
    }
    stale
        .iter()
        .for_each(|segment| stale_segments(&segment.cube_name, 1));
    for stream in &streams {
        rejected(&stream.stream_name, stream.rejected);
        stream.lag.inspect(|&count| lag(&stream.stream_name, count));
    }
    Ok(())
}
