//! Creating, altering and dropping schemas, tables and views.

mod alter;
mod alter_columns;
mod alter_constraints;
mod comment;
mod define;
mod drop;
mod external;
mod keys;
mod like;
mod schema;
mod table;
mod temporary;
mod view;

pub(super) use define::define;
pub(super) use drop::{check_kind, drop_all, drop_objects, kind_and_name};
pub(super) use external::{Unread, create_external_table, reachable, refresh_table};
pub(super) use keys::add_key;
pub(super) use schema::{create as create_schema, lasting_schema};
pub(super) use table::{check_distinct, check_storable, new_table, position_of};
