//! Logging in to the console, and the cookie that stands for it.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::extract::{FromRequestParts, State};
use axum::http::header::{COOKIE, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::html;
use quick_cache::sync::Cache;
use ring::digest::{SHA256, digest};
use serde::Deserialize;

use super::format::{encoded, sentence};
use super::layout::{Html, Trouble, document, logo};
use crate::catalog::Role;
use crate::http::caller::User;
use crate::http::failure::Failure;
use crate::http::input::{Asked, Fields, peer};
use crate::http::routes::{App, FETCH_SITE};
use crate::http::server::Peer;
use crate::limits::{CONSOLE_LOGIN_TIME, MAX_LOGIN_MESSAGE_BYTES, REMEMBERED_LOGINS};
use crate::types::SqlState;

/// Who is logged in. A restart logs everyone out.
pub struct Logins {
    /// It has the port in it, since the servers of one host share their cookies.
    cookie: String,
    /// By the digest of the cookie: the role as it logged in, and when that was.
    known: Cache<Vec<u8>, (Arc<Role>, Instant)>,
}

impl Logins {
    pub fn new(port: u16) -> Self {
        Self {
            cookie: format!("orthant_{port}"),
            known: Cache::new(REMEMBERED_LOGINS),
        }
    }

    fn key_in(&self, headers: &HeaderMap) -> Option<Vec<u8>> {
        let lines = headers
            .get_all(COOKIE)
            .into_iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies
            .find(|cookie| cookie.name() == self.cookie)
            .map(|cookie| key_of(cookie.value()))
    }

    fn forget(&self, headers: &HeaderMap) {
        self.key_in(headers).and_then(|key| self.known.remove(&key));
    }

    fn cookie(&self, token: String) -> Cookie<'_> {
        let cookie = Cookie::build((self.cookie.as_str(), token)).path("/");
        cookie.http_only(true).same_site(SameSite::Lax).build()
    }
}

fn key_of(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().into()
}

/// A user with a valid cookie. Anyone else is sent to log in.
pub struct Visitor(pub User);

impl FromRequestParts<Arc<App>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let (headers, is_safe) = (&parts.headers, parts.method.is_safe());
        let login = app
            .logins
            .key_in(headers)
            .and_then(|key| app.logins.known.get(&key));
        let login = login.filter(|(_, since)| since.elapsed() < CONSOLE_LOGIN_TIME);
        let role = login.and_then(|(role, _)| app.database.resume(&role));
        let Some(role) = role.filter(|role| app.database.admit(role).is_ok()) else {
            app.logins.forget(headers);
            let address = match parts
                .uri
                .path_and_query()
                .filter(|here| is_safe && here.as_str() != "/")
            {
                Some(here) => format!("/login?next={}", encoded(here.as_str())),
                None => "/login".into(),
            };
            return Err(Redirect::to(&address).into_response());
        };
        // An origin that is named has been checked. Only browsers have cookies, and they name one.
        if !is_safe && !headers.contains_key(ORIGIN) && !headers.contains_key(FETCH_SITE) {
            let error =
                SqlState::INSUFFICIENT_PRIVILEGE.error("the request does not name its origin");
            return Err(Trouble::from(error).into_response());
        }
        Ok(Self(User::new(app, role, peer(parts))))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    next: String,
}

pub async fn page(Asked(to): Asked<Destination>) -> Html {
    form(&to.next, "", None)
}

fn form(next: &str, user: &str, refusal: Option<&str>) -> Html {
    let body = html! {
        main.login id="main" {
            p.brand { (logo()) }
            form.card method="post" action="/login" {
                h1 { "Log in" }
                p.note { "Use your database role and password." }
                @if let Some(refusal) = refusal { p.alert role="alert" { (sentence(refusal)) } }
                input type="hidden" name="next" value=(next);
                label.field { "User"
                    input name="user" value=(user) required autofocus[user.is_empty()]
                        autocomplete="username" autocapitalize="none" spellcheck="false";
                }
                label.field { "Password"
                    input type="password" name="password" required autofocus[!user.is_empty()]
                        autocomplete="current-password";
                }
                button.primary { "Log in" }
            }
        }
    };
    document("Log in", body)
}

pub async fn log_in(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    fields: Fields<MAX_LOGIN_MESSAGE_BYTES>,
) -> Response {
    let [user, password, next] = ["user", "password", "next"].map(|name| fields.get(name));
    let role = app
        .database
        .check_password(peer.address, &user, &password)
        .await;
    let role = match role.and_then(|role| app.database.admit(&role).map(|()| role)) {
        Ok(role) => role,
        Err(error) => {
            let Failure { status, error } = error.into();
            // 401 would promise a challenge for the browser's own dialog.
            let status = if status == StatusCode::UNAUTHORIZED {
                StatusCode::FORBIDDEN
            } else {
                status
            };
            return (status, form(&next, &user, Some(&error.message))).into_response();
        }
    };
    app.logins.forget(&headers);
    let token = hex::encode(rand::random::<[u8; 32]>());
    app.logins
        .known
        .insert(key_of(&token), (role, Instant::now()));
    let mut cookie = app.logins.cookie(token);
    // A proxy may have ended the TLS.
    let is_https = headers
        .get(ORIGIN)
        .is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    cookie.set_secure(peer.is_encrypted || is_https);
    cookie.set_max_age(cookie::time::Duration::seconds(
        CONSOLE_LOGIN_TIME.as_secs() as i64,
    ));
    let is_own = next.starts_with('/')
        && !next.starts_with("//")
        && next
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let redirect = Redirect::to(if is_own { &next } else { "/" });
    ([(SET_COOKIE, cookie.to_string())], redirect).into_response()
}

pub async fn log_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    app.logins.forget(&headers);
    let mut cookie = app.logins.cookie(String::new());
    cookie.make_removal();
    ([(SET_COOKIE, cookie.to_string())], Redirect::to("/login")).into_response()
}
