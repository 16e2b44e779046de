//! One-dimensional arrays: making them, taking them apart, and comparing with their elements.

mod build;
mod functions;
mod members;
mod moments;
mod sets;
mod sorted;

pub use build::{construct, slice, subscript};
pub use functions::plan;
pub use members::{Members, Quantifier};
pub use sets::{field_of, ordinality, set_function};
pub use sorted::Sorted;
