//! The HTTP front end.

mod routes;

pub use routes::serve;
