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
pub(super) use drop::{check_kind, drop_all, drop_objects, kind_and_name};
pub(super) use external::{create_external_table, refresh_table};
pub(super) use schema::lasting_schema;
pub(super) use table::{check_distinct, check_storable, new_table, position_of};
