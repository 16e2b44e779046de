//! The console's addresses. Nothing changes on a `GET`.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::{MethodRouter, get, post};
use xxhash_rust::xxh3::xxh3_64;

use super::{activity, advice, cube, cubes, design, jobs, login, overview, query, result, streams};
use crate::http::routes::App;

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/pages.css"),
);
const SCRIPT: &str = concat!(
    include_str!("assets/editor.js"),
    include_str!("assets/forms.js")
);
const ICON: &str = include_str!("assets/icon.svg");

/// Is part of the assets' addresses, so that a browser can keep them for good.
pub static VERSION: LazyLock<u64> =
    LazyLock::new(|| xxh3_64([STYLE, SCRIPT, ICON].concat().as_bytes()));

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(overview::page))
        .route("/login", get(login::page).post(login::log_in))
        .route("/logout", post(login::log_out))
        .route("/query", get(query::page))
        .route("/query/tables", get(query::tables))
        .route("/query/columns", get(query::columns))
        .route("/query/run", post(result::run))
        .route("/query/csv", post(result::download))
        .route("/cubes", get(cubes::page))
        .route("/cubes/{name}", get(cube::page))
        .route("/cubes/{name}/{action}", post(cube::act))
        .route("/design", get(design::page).post(design::redraw))
        .route("/design/analyze", post(design::analyze))
        .route("/design/create", post(design::create))
        .route("/design/estimate", post(advice::estimate))
        .route("/design/advice", post(advice::recommendations))
        .route("/design/accept", post(advice::accept))
        .route("/operations", get(activity::page))
        .route("/operations/jobs", get(jobs::page))
        .route("/operations/jobs/{id}/{action}", post(jobs::act))
        .route("/operations/streams", get(streams::page))
        .route("/operations/streams/{name}/{action}", post(streams::act))
        .route(
            "/assets/console.css",
            asset("text/css; charset=utf-8", STYLE),
        )
        .route(
            "/assets/console.js",
            asset("text/javascript; charset=utf-8", SCRIPT),
        )
        .route("/assets/icon.svg", asset("image/svg+xml", ICON))
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<App>> {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "max-age=31536000, immutable"),
    ];
    get(move || std::future::ready((headers.clone(), text)))
}
