//! The routes, and what holds for all of them.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::api;
use super::console::{self, Logins, Trouble};
use super::failure::Failure;
use crate::exec::Database;
use crate::types::{Result, SqlState};

/// What a browser says of the page that a request comes from.
pub const FETCH_SITE: &str = "sec-fetch-site";

/// What all requests share.
pub struct App {
    pub database: Arc<Database>,
    pub logins: Logins,
}

pub fn routes(database: Arc<Database>, port: u16) -> Router {
    let logins = Logins::new(port);
    let all = api::routes().merge(console::routes()).fallback(not_found);
    let all = all.method_not_allowed_fallback(wrong_method);
    all.with_state(Arc::new(App { database, logins }))
}

async fn not_found(uri: Uri) -> Response {
    let error = SqlState::UNDEFINED_OBJECT.error("there is nothing at this address");
    refusal(&uri, Failure::missing(error))
}

async fn wrong_method(method: Method, uri: Uri) -> Response {
    let error = SqlState::PROTOCOL_VIOLATION.error(format!("this address does not take {method}"));
    let status = StatusCode::METHOD_NOT_ALLOWED;
    refusal(&uri, Failure { status, error })
}

fn refusal(uri: &Uri, failure: Failure) -> Response {
    match uri.path().starts_with("/api/") {
        true => failure.into_response(),
        false => Trouble::from(failure).into_response(),
    }
}

/// Refuses a change that a page of another origin has asked for. The browser would send the user's
/// cookie or Basic credentials with it, but it also names the origin, and no page can prevent that.
pub fn check_origin(method: &Method, headers: &HeaderMap) -> Result<()> {
    let text = |name: &str| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let is_own = || match (text(FETCH_SITE), text(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, host)| Some(host) == text(HOST.as_str())),
        (None, None) => true,
    };
    match method.is_safe() || is_own() {
        true => Ok(()),
        false => Err(SqlState::INSUFFICIENT_PRIVILEGE
            .error("a page of another site cannot send this request")
            .hint("A proxy must pass the Host header on as it came.")),
    }
}

pub fn add_common_headers(headers: &mut HeaderMap) {
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    (headers.entry(CACHE_CONTROL)).or_insert(HeaderValue::from_static("no-store"));
}
