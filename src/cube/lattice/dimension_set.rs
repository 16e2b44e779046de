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

    pub fn with(self, dimension: usize) -> Self {
        Self(self.0 | 1 << dimension)
    }

    pub fn without(self, dimension: usize) -> Self {
        Self(self.0 & !(1 << dimension))
    }

    /// This set and every smaller one that is not empty.
    pub fn subsets(self) -> impl Iterator<Item = Self> {
        let next = move |set: &Self| Some(Self(set.0.wrapping_sub(1) & self.0));
        std::iter::successors(Some(self), next).take_while(|set| set.0 != 0)
    }

    /// The dimensions of a cuboid's record.
    pub fn of_order(order: &[u8]) -> Self {
        order.iter().map(|&dimension| dimension.into()).collect()
    }

    /// The record of a cuboid that is sorted as the dimensions are listed.
    pub fn listed_order(self) -> Vec<u8> {
        self.iter().map(|dimension| dimension as u8).collect()
    }

    /// Those of `sets` that no other covers.
    pub fn widest(sets: &[Self]) -> impl Iterator<Item = usize> {
        let is_covered = |set: Self| sets.iter().any(|&other| other != set && other.covers(set));
        (0..sets.len()).filter(move |&at| !is_covered(sets[at]))
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The dimensions in ascending order.
    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests
            .take_while(|&rest| rest != 0)
            .map(|rest| rest.trailing_zeros() as usize)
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
