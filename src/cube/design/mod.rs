//! Chooses a cube's cuboids.
//!
//! `sizes` estimates any cuboid's rows from one sample of the facts, and `bytes` its files. `choose`
//! then spends a budget on the cuboids that speed a set of demands up most for each byte. Those
//! demands are the logged queries' in `optimize`. With no log, they are every combination of up to
//! three dimensions, which is what dashboards mostly ask for.

mod asked;
mod bytes;
mod choose;
mod explain;
mod extrapolate;
mod optimize;
mod order;
mod sizes;

pub use asked::Asked;
pub use choose::{Wanted, choose, default_budget};
pub use explain::{Estimate, estimate};
pub use optimize::{choose_if_due, optimize};
pub use order::sort_order;
pub use sizes::Sizes;
