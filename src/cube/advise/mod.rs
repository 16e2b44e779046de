//! Recommends cubes for the queries that have read raw tables.
//!
//! Each aggregate of a logged query is a *wish*. `extend` tries the wishes on the cubes that exist.
//! For the rest, `star` finds the fact table and its lookups, and `create` gathers wishes with the same
//! joins into one definition. The router is asked about every wish, so nothing is recommended that it
//! would not use.

mod create;
mod draft;
mod extend;
mod run;
mod star;

pub use run::{Advice, advise};
