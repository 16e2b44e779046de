//! SQL: statements, and what PostgreSQL means by them.

mod aggregate;
mod column_name;
mod lexeme;
mod optimize;
mod parameters;
mod physical;
mod plan;
mod scalar;
mod session;
pub mod shape;
pub mod statement;
mod tree;
mod type_name;

pub use aggregate::{aggregate_text, merge_function, merged_value, primitive_named, sum_function};
pub use column_name::column_name;
pub use optimize::{
    Barrier, Runner, comparable_bytes, encode_nulls, has_subquery, is_leakproof, plan_subqueries,
    simplify, subquery_of,
};
pub use parameters::{
    NOW, Slot, bind, is_custom_setting, no_parameter, parameter_index, unknown_setting,
};
pub use physical::{physical, without_barriers};
pub use plan::{
    Assignment, Edit, Planned, Planner, Relations, Typed, check_row_width, positional, scan,
};
pub use scalar::{
    Grain, Guarded, Informant, Inquiry, SERVER_VERSION, TimeFunction, add_interval, arithmetic,
    as_arithmetic, as_conversion, as_time_function, bind_inquiries, cast, has_inquiries,
    has_mixed_padding, interval_length, load_function, monotone_input, quote_ident, quote_literal,
    save_function, unpadded,
};
pub use session::session_state;
pub use tree::{
    computes, factor_out, has_node, has_part, has_placeholder, is_placeholder, map_named, only_if,
};
pub use type_name::pg_type;
