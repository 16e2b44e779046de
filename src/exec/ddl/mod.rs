//! Creating, altering and dropping schemas, tables and views.

mod alter;
mod comment;
mod define;
mod drop;
mod external;
mod keys;
mod schema;
mod table;
mod temporary;
mod view;

pub(super) use define::define;
pub(super) use drop::drop_objects;
pub(super) use external::{create_external_table, refresh_table};
pub(super) use table::{check_distinct, check_storable, position_of};
