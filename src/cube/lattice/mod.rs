//! Which cuboids a cube has.
//!
//! A cuboid is the cube's measures grouped by some of its dimensions. Ordered by inclusion, the
//! cuboids of `a, b, c` form a lattice:
//!
//! ```text
//!           abc          the base cuboid
//!        ab  ac  bc
//!         a   b   c
//! ```
//!
//! A cuboid can be computed from any cuboid above it, and can answer any query that groups and
//! filters by its dimensions only. With `n` dimensions there are `2^n - 1`, so aggregation groups
//! keep the ones worth having. `HIERARCHY (a, b, c)` keeps `a`, `ab` and `abc`; a query by `b`
//! alone is still right, because it is rolled up from `ab`.

mod demand;
mod dimension_set;
mod group;

pub use demand::Demand;
pub use dimension_set::DimensionSet;
pub use group::{Group, cuboids};
