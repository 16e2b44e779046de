//! The API's routes, and the document that describes them.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use bytes::Bytes;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{cubes, jobs, query};
use crate::http::cells::write_json;
use crate::http::failure::Problem;
use crate::http::probes;
use crate::http::routes::App;

#[derive(OpenApi)]
#[openapi(
    info(title = "Orthant", description = "Each call runs as SQL, with the privileges of its role."),
    components(schemas(Problem)),
    security(("basic" = []))
)]
struct Document;

pub fn routes() -> Router<Arc<App>> {
    let (routes, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(query::query))
        .routes(routes!(query::explain))
        .routes(routes!(cubes::list_cubes, cubes::define_cube))
        .routes(routes!(cubes::get_cube, cubes::drop_cube))
        .routes(routes!(cubes::build_cube))
        .routes(routes!(cubes::merge_segments))
        .routes(routes!(cubes::optimize_cube))
        .routes(routes!(cubes::recommend_cubes))
        .routes(routes!(jobs::list_jobs))
        .routes(routes!(jobs::get_job))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(jobs::retry_job))
        .routes(routes!(jobs::list_streams))
        .routes(routes!(probes::health))
        .routes(routes!(probes::ready))
        .routes(routes!(probes::metrics))
        .split_for_parts();
    let basic = SecurityScheme::Http(Http::new(HttpAuthScheme::Basic));
    (document.components.get_or_insert_default()).add_security_scheme("basic", basic);
    let mut json = Vec::new();
    write_json(&document, &mut json);
    let reply = ([(CONTENT_TYPE, "application/json")], Bytes::from(json));
    routes.route(
        "/api/openapi.json",
        get(move || std::future::ready(reply.clone())),
    )
}
