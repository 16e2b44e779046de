//! The server's own relations and functions: `pg_catalog`, `information_schema` and `orthant`.

/// Some of a row's cells, by name. The other columns have their defaults.
macro_rules! row {
    ($($name:ident = $value:expr),* $(,)?) => {
        vec![$((stringify!($name), $crate::exec::system::cell::Cell::text(&$value))),*]
    };
}

mod absent;
mod access;
mod cache;
mod cell;
mod class;
mod constraints;
mod cubes;
mod history;
mod informant;
mod information_schema;
mod inventory;
mod jobs;
mod log;
mod names;
mod privileges;
mod relations;
mod server;
mod servers;
mod sources;
mod statistics;
mod streams;
mod types;
mod view;

pub(super) use inventory::Inventory;
pub(super) use view::{SystemView, is_built_in};
