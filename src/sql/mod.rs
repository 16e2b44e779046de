//! SQL: statements, and what PostgreSQL means by them.

mod aggregate;
mod column_name;
mod optimize;
mod parameters;
mod plan;
mod scalar;
mod session;
pub mod shape;
pub mod statement;
mod type_name;

pub use aggregate::{aggregate_text, merge_function, sum_function};
pub use column_name::column_name;
pub use optimize::{Runner, has_subquery, physical, plan_subqueries};
pub use parameters::{NOW, bind, parameter_index};
pub use plan::{
    Assignment, Edit, Planned, Planner, Relations, Typed, check_row_width, positional, scan,
};
pub use scalar::{
    Grain, Informant, Inquiry, SERVER_VERSION, TimeFunction, add_interval, arithmetic,
    as_arithmetic, as_conversion, as_time_function, bind_inquiries, cast, has_inquiries,
    interval_length, monotone_input, quote_ident,
};
pub use session::session_state;
pub use type_name::pg_type;
