//! Tables whose rows are in someone else's files or database.

mod columns;
mod database;
mod files;
mod location;
mod options;
mod statements;

pub use location::reachable;
pub use options::Unread;
pub use statements::{
    add_external_column, create_external_table, refresh_table, set_source_options,
};
