//! The console: pages that are rendered here, and a little script that keeps them current.
//!
//! `maud` escapes every value. A form's reply is a fragment of HTML, which the script puts in place,
//! or a toast that may name a page to go to.

mod activity;
mod advice;
mod chart;
mod cube;
mod cubes;
mod design;
mod draft;
mod format;
mod jobs;
mod lattice;
mod layout;
mod login;
mod overview;
mod parts;
mod plot;
mod query;
mod result;
mod routes;
mod schema;
mod shapes;
mod streams;
mod timeline;

pub use layout::Trouble;
pub use login::Logins;
pub use routes::routes;
