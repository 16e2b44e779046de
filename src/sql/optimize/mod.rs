//! Optimizer rules that keep DataFusion to PostgreSQL's meaning. They run after routing.

mod barrier;
mod correlation;
mod encode_nulls;
mod factor_alternatives;
mod forget_constants;
mod guard_division;
mod guard_filtered;
mod per_row;
mod plan_subqueries;
mod push_filter;
mod push_projection;
mod shield;
mod simplify;
mod split_distinct;

pub use barrier::{Barrier, PassBarrier, is_leakproof};
pub use correlation::{has_subquery, outer_references, refers_to, subquery_of};
pub use encode_nulls::{comparable_bytes, encode_nulls};
pub use forget_constants::ForgetConstants;
pub use guard_filtered::GuardFiltered;
pub use per_row::Runner;
pub use plan_subqueries::{plan_subqueries, rows_of, shared_rows_of};
pub use push_filter::{PushFilter, is_random};
pub use push_projection::PushProjection;
pub use simplify::{Simplify, simplify};
pub use split_distinct::SplitDistinct;
