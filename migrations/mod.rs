//! One numbered step for each catalog format, run at start.
//!
//! A step reads the format before it and puts its writes in one batch, so a crash leaves either
//! format whole. A released step never changes.

#[path = "0001_first_format.rs"]
mod first_format;

/// Writes what turns the previous format into this one.
type Step = fn(&sled::Db, &mut sled::Batch) -> sled::Result<()>;

/// The step at index `n` leads to format `n + 1`.
pub const STEPS: &[Step] = &[first_format::migrate];
