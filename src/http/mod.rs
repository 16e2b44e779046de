//! The HTTP front end.

mod encrypted;
mod routes;

pub use routes::serve;
