//! Tables of PostgreSQL and MySQL, read by sending them a query.

mod conditions;
mod connection;
mod mysql;
mod postgres;
mod request;
mod sink;
mod table;

pub use request::RemoteRequest;
pub use table::{Arriving, RemoteTable};
