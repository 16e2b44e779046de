//! Creating and dropping tables and views.

mod drop;
mod external;
mod table;
mod view;

pub(super) use drop::drop_relations;
pub(super) use external::create_external_table;
pub(super) use table::{check_distinct, create_table};
pub(super) use view::create_view;
