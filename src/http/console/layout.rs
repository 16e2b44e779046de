//! The frame around every page, and the page for an error.

use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::format::sentence;
use super::routes::VERSION;
use crate::http::caller::User;
use crate::http::failure::Failure;
use crate::types::{Error, SqlState};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const SECTIONS: [(&str, &str); 5] = [
    ("/", "Overview"),
    ("/query", "Query"),
    ("/cubes", "Cubes"),
    ("/design", "Design"),
    ("/operations", "Operations"),
];

/// A page, or a part of one.
pub struct Html(pub Markup);

pub type Reply = Result<Html, Trouble>;

impl IntoResponse for Html {
    fn into_response(self) -> Response {
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (REFERRER_POLICY, "same-origin"),
        ];
        (headers, self.0).into_response()
    }
}

pub struct Page<'a> {
    pub user: &'a User,
    /// The address of the section that it belongs to.
    pub section: &'a str,
    pub title: &'a str,
    /// The seconds after which the script fetches it again.
    pub refresh: Option<u32>,
}

impl Page<'_> {
    pub fn with(self, content: Markup) -> Reply {
        let body = html! {
            (bar(Some(self.user), self.section))
            main id="main" tabindex="-1" data-refresh=[self.refresh] { (content) }
        };
        Ok(document(self.title, body))
    }
}

pub fn document(title: &str, body: Markup) -> Html {
    let asset = |name: &str| format!("/assets/{name}?v={:x}", *VERSION);
    Html(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Orthant" }
                link rel="icon" href=(asset("icon.svg"));
                link rel="stylesheet" href=(asset("console.css"));
                script src=(asset("console.js")) defer {}
            }
            body { (body) div id="toasts" aria-live="polite" {} }
        }
    })
}

pub fn logo() -> Markup {
    html! { img src=(format!("/assets/icon.svg?v={:x}", *VERSION)) alt="" width="24" height="24"; "Orthant" }
}

fn bar(user: Option<&User>, section: &str) -> Markup {
    html! {
        a.skip href="#main" { "Skip to content" }
        header.bar {
            a.brand href="/" { (logo()) }
            nav aria-label="Sections" {
                @for (address, name) in SECTIONS {
                    a href=(address) aria-current=[(address == section).then_some("page")] { (name) }
                }
            }
            @if let Some(user) = user {
                form.account method="post" action="/logout" {
                    @if user.is_on_replica() { span.badge data-state="replica" title="This server takes no changes" { "Replica" } }
                    span.user { (user.role.name) }
                    button.quiet { "Log out" }
                }
            }
        }
        noscript { p.alert { "The console's buttons need JavaScript." } }
    }
}

pub fn alert(error: &Error) -> Markup {
    let is_refusal = [
        SqlState::READ_ONLY_TRANSACTION,
        SqlState::INSUFFICIENT_PRIVILEGE,
    ]
    .contains(&error.state);
    html! {
        div.alert.refusal[is_refusal] role="alert" {
            strong { (sentence(&error.message)) }
            @for line in error.detail.iter().chain(&error.hint) { p { (line) } }
            small { "SQLSTATE " (error.state.code()) }
        }
    }
}

/// A failure as a page. For a form, the script takes the alert out of it.
pub struct Trouble(Failure);

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let Failure { status, error } = self.0;
        let title = if status == StatusCode::NOT_FOUND {
            "Not found"
        } else {
            "That did not work"
        };
        let body = html! {
            (bar(None, ""))
            main.narrow id="main" tabindex="-1" {
                h1 { (title) }
                (alert(&error))
                p { a.button href="/" { "Back to the overview" } }
            }
        };
        (status, document(title, body)).into_response()
    }
}
