//! Planning, routing and running queries.

mod cache;
mod catalog;
mod execute;
mod explain;
mod explain_cube;
mod heavy;
mod light;
mod operators;
mod ready;
mod results;
mod route;
mod tables;
mod text;

pub(super) use cache::PlanCache;
pub(super) use execute::{plan, run, run_parsed};
pub(super) use explain::Explain;
pub(super) use explain_cube::{explain_cube, explain_cube_columns};
pub(super) use text::QueryText;
