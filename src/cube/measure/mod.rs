//! What a cuboid keeps of each measure. One definition of each kind of state serves the build,
//! the derivation of one cuboid from another, and the query.
//!
//! The planner has already taken a measure apart (`avg(x)` is `sum(x) / count(x)`), so only
//! aggregates that can be merged arrive here.

mod adder;
mod bitmap_function;
mod integers;
mod merged;
mod sets;
mod state;
mod union;
mod values;

pub use adder::Adder;
pub use bitmap_function::{bitmap_count, bitmap_of, bitmap_union};
pub use integers::Integers;
pub use state::{Accumulator, Kind, Phase, State, ignores_repeats};
pub use values::Values;
