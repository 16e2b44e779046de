//! Reads what a request brings: its credentials, its path, its query string and its body.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use url::form_urlencoded;

use super::caller::User;
use super::failure::Failure;
use super::routes::App;
use super::server::Peer;
use crate::limits::{HTTP_BODY_TIMEOUT, MAX_HTTP_BODY_BYTES, UNCHARGED_INPUT_BYTES};
use crate::types::{Error, SqlState};

pub fn malformed(cause: impl std::fmt::Display) -> Error {
    let error = SqlState::PROTOCOL_VIOLATION.error("the request is malformed");
    error.detail(cause.to_string())
}

pub fn peer(parts: &Parts) -> &Peer {
    parts.extensions.get().expect("the server has added it")
}

/// A user who has sent a name and a password with the request.
pub struct Basic(pub User);

impl FromRequestParts<Arc<App>> for Basic {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Failure> {
        let decoded = parts.headers.get(AUTHORIZATION).and_then(|header| {
            let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
            let bytes = STANDARD.decode(encoded.trim()).ok();
            String::from_utf8(bytes.filter(|_| scheme.eq_ignore_ascii_case("basic"))?).ok()
        });
        let credentials = decoded.as_deref().and_then(|text| text.split_once(':'));
        let (name, password) = credentials.ok_or_else(|| {
            SqlState::INVALID_AUTHORIZATION
                .error("the request has no credentials")
                .hint("Send a role's name and password by Basic authentication.")
        })?;
        let peer = peer(parts);
        let role = app
            .database
            .check_password(peer.address, name, password)
            .await?;
        Ok(Self(User::new(app, role, peer)))
    }
}

/// What the path names.
pub struct Named<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Arc<App>> for Named<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Failure> {
        let path = Path::from_request_parts(parts, app).await;
        Ok(Self(path.map_err(malformed)?.0))
    }
}

/// What the query string asks for.
pub struct Asked<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<App>> for Asked<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self, Failure> {
        Ok(Self(Query::try_from_uri(&parts.uri).map_err(malformed)?.0))
    }
}

/// A body in JSON, whatever type it says it has. An empty one counts as `{}`.
pub struct Sent<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Sent<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Failure> {
        let body = read(request, app, MAX_HTTP_BODY_BYTES).await?;
        let json = match body.trim_ascii_start() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(malformed("Its body must be a JSON object.").into()),
        };
        Ok(Self(serde_json::from_slice(json).map_err(malformed)?))
    }
}

/// The fields of a form of up to `LIMIT` bytes.
#[derive(Default)]
pub struct Fields<const LIMIT: usize = MAX_HTTP_BODY_BYTES>(Vec<u8>);

impl<const LIMIT: usize> Fields<LIMIT> {
    /// Each value of a field, with the line ends that the user typed.
    pub fn all(&self, name: &str) -> impl Iterator<Item = String> {
        let fields = form_urlencoded::parse(&self.0).filter(move |(key, _)| *key == *name);
        fields.map(|(_, value)| value.replace("\r\n", "\n"))
    }

    /// The first, or empty text.
    pub fn get(&self, name: &str) -> String {
        self.all(name).next().unwrap_or_default()
    }
}

impl<const LIMIT: usize> FromRequest<Arc<App>> for Fields<LIMIT> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Failure> {
        read(request, app, LIMIT).await.map(Self)
    }
}

async fn read(request: Request, app: &App, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut chunks = request.into_body().into_data_stream();
    let whole = async {
        let (mut body, mut _memory) = (Vec::new(), None);
        while let Some(chunk) = chunks.try_next().await.map_err(malformed)? {
            if body.len() + chunk.len() > limit {
                let message = format!("the request's body is longer than {limit} bytes");
                return Err(Failure {
                    status: StatusCode::PAYLOAD_TOO_LARGE,
                    error: SqlState::LIMIT_EXCEEDED.error(message),
                });
            }
            body.extend_from_slice(&chunk);
            if body.len() > UNCHARGED_INPUT_BYTES {
                _memory = Some(app.database.reserve("a request", body.len())?);
            }
        }
        Ok(body)
    };
    timeout(HTTP_BODY_TIMEOUT, whole)
        .await
        .map_err(|_| Failure {
            status: StatusCode::REQUEST_TIMEOUT,
            error: SqlState::PROTOCOL_VIOLATION.error("the request's body did not come in time"),
        })?
}
