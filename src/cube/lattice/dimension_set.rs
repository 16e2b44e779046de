//! A set of a cube's dimensions.

use std::ops::BitOr;

/// Dimensions, by their place in the cube's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DimensionSet(u64);

impl DimensionSet {
    pub fn contains(self, dimension: usize) -> bool {
        self.0 >> dimension & 1 == 1
    }

    pub fn covers(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The dimensions in ascending order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..u64::BITS as usize).filter(move |&dimension| self.contains(dimension))
    }
}

impl BitOr for DimensionSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<usize> for DimensionSet {
    fn from_iter<I: IntoIterator<Item = usize>>(dimensions: I) -> Self {
        Self(
            dimensions
                .into_iter()
                .fold(0, |set, dimension| set | 1 << dimension),
        )
    }
}
