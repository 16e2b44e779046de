//! What a query asks of a cuboid.

use super::DimensionSet;

#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// All that it groups or filters by.
    pub dimensions: DimensionSet,
    /// Those that it filters by a few values.
    pub points: DimensionSet,
    /// Those that it filters in any way.
    pub filtered: DimensionSet,
}
