//! Aggregates, each planned as a scalar expression over primitives whose results can be merged.
//!
//! `avg(x)` is `sum(x) / count(x)`, and `approx_count_distinct(x)` is
//! `hll_estimate(hll_sketch(x))`. A cube stores the primitives, and [`merge_function`] rolls them up.

mod accumulators;
mod basic;
mod call;
mod collect;
mod distinct_count;
mod fold;
mod framed;
mod merge;
mod ordered_set;
mod percentile;
mod primitive;
mod state;
mod top_n;
mod variance;

pub use call::{Call, named};
pub use framed::{is_framed, over_frames};
pub use merge::{aggregate_text, merge_function, primitive_named};
pub use primitive::{extreme_function, sum_function};
