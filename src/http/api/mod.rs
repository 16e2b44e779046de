//! The REST API. Its OpenAPI document is made from the handlers.

mod cubes;
mod jobs;
mod query;
mod spec;

pub use spec::routes;
