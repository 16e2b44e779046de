//! `orthant demo`: builds cubes over generated data or the user's files, and times queries with and
//! without them.
//!
//! It is an ordinary client of the server that it starts, so whatever it prints can be typed in `psql`.

mod client;
mod files;
mod propose;
mod run;
mod shop;

pub(super) use run::Demo;
