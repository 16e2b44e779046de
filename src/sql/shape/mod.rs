//! A query's text apart from its literals, which is what the plan cache is keyed by.

mod lift_literals;
mod scan;

#[cfg(test)]
mod tests;

pub use lift_literals::lift_literals;
pub use scan::{Literal, Shape};
