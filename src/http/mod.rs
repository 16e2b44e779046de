//! The REST API, the console, and the probes that monitoring reads.
//!
//! Like `wire`, this is only a front end. Each request gets a session of its own for the role that
//! sent it, and all that it shows or does is SQL in that session.

mod actions;
mod api;
mod caller;
mod cells;
mod console;
mod failure;
mod input;
mod patient;
mod probes;
mod records;
mod routes;
mod server;
mod stream;

pub use server::serve;
