//! One numbered step for each catalog format, run at start.
//!
//! A step reads the format before it and puts its writes in one batch, so a crash leaves either
//! format whole. A released step never changes. One that changes entries also updates [`DIGEST`].

#[path = "0002_digest.rs"]
mod digest;
#[path = "0001_first_format.rs"]
mod first_format;
#[path = "0004_shipping.rs"]
mod shipping;
#[path = "0003_sources.rs"]
mod sources;

pub use digest::{DIGEST, entry_digest};

/// Writes what turns the previous format into this one.
type Step = fn(&sled::Db, &mut sled::Batch) -> sled::Result<()>;

/// The step at index `n` leads to format `n + 1`.
pub const STEPS: &[Step] = &[
    first_format::migrate,
    digest::migrate,
    sources::migrate,
    shipping::migrate,
];
