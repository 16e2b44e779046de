//! Aggregates, each planned as a scalar expression over primitives whose results can be merged.
//!
//! `avg(x)` is `sum(x) / count(x)`, and `approx_count_distinct(x)` is
//! `hll_estimate(hll_sketch(x))`. A cube stores the primitives, and [`merge_function`] rolls them up.

mod accumulators;
mod basic;
mod bivariate;
mod call;
mod collect;
mod comoments;
mod distinct_count;
mod fold;
mod framed;
mod merge;
mod ordered_set;
mod percentile;
mod primitive;
mod queue;
mod state;
mod sums;
mod top_n;
mod variance;

pub use basic::extreme_of;
pub use call::{Call, named};
pub use framed::{is_framed, over_frames};
pub use merge::{aggregate_text, merge_function, merged_value, primitive_named};
pub use primitive::sum_function;
