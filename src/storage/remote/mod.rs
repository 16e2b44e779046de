//! Tables of PostgreSQL and MySQL, read by sending them a query.

mod conditions;
mod connection;
mod mysql;
mod postgres;
mod sink;
mod table;

pub use table::{Arriving, RemoteRequest, RemoteTable};
