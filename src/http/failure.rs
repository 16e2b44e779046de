//! An error with its HTTP status, and its form in JSON.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};
use utoipa::{IntoResponses, ToSchema};

use crate::types::{Error, SqlState};

pub struct Failure {
    pub status: StatusCode,
    pub error: Error,
}

impl Failure {
    pub fn missing(error: Error) -> Self {
        let status = StatusCode::NOT_FOUND;
        Self { status, error }
    }

    /// The failure of a statement on the cube or job that the path names.
    pub fn of_named(error: Error) -> Self {
        match error.state {
            SqlState::UNDEFINED_OBJECT => Self::missing(error),
            _ => error.into(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = error.state.code();
        let status = match (&code[..2], error.state) {
            ("28", _) => StatusCode::UNAUTHORIZED,
            (_, SqlState::INSUFFICIENT_PRIVILEGE) => StatusCode::FORBIDDEN,
            ("40", _) | (_, SqlState::LOCK_NOT_AVAILABLE | SqlState::SNAPSHOT_TOO_OLD) => {
                StatusCode::CONFLICT
            }
            (_, SqlState::TOO_MANY_CONNECTIONS) => StatusCode::TOO_MANY_REQUESTS,
            ("XX", _) | (_, SqlState::IO_ERROR) => StatusCode::INTERNAL_SERVER_ERROR,
            (_, SqlState::CONNECTION_FAILURE) => StatusCode::BAD_GATEWAY,
            ("53", _) | (_, SqlState::ADMIN_SHUTDOWN | SqlState::NOT_READY) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, error }
    }
}

/// What every failed request returns.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    error: Cause,
}

#[derive(Serialize, ToSchema)]
struct Cause {
    /// PostgreSQL's SQLSTATE.
    code: String,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let error = Cause {
            code: error.state.code().into(),
            message: error.message,
            detail: error.detail,
            hint: error.hint,
        };
        Self { error }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Problem::from(self.error))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Basic realm="Orthant", charset="UTF-8""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

impl IntoResponses for Failure {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        let statuses = [
            ("400", "The request or its SQL is wrong"),
            ("401", "The user or the password is wrong"),
            (
                "403",
                "The role may not, or the request came from another site's page",
            ),
            ("404", "There is no such cube or job"),
            ("default", "Any other failure"),
        ];
        let response = |(status, meaning): (&str, &str)| {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(meaning);
            (
                status.into(),
                response.content("application/json", content).build().into(),
            )
        };
        statuses.map(response).into()
    }
}
