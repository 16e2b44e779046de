//! Lists the cuboids that aggregation groups ask for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::DimensionSet;
use crate::limits::MAX_CUBOIDS;

/// An aggregation group, whose rules name each included dimension at most once.
pub struct Group {
    pub includes: DimensionSet,
    pub mandatory: DimensionSet,
    pub hierarchies: Vec<Vec<usize>>,
    pub joints: Vec<DimensionSet>,
    pub max_dimensions: Option<usize>,
}

impl Group {
    /// What counts as one dimension, as the ways in which it can be present.
    fn units(&self) -> Vec<Vec<DimensionSet>> {
        let prefixes = |levels: &Vec<usize>| {
            (1..=levels.len())
                .map(|depth| levels[..depth].iter().copied().collect())
                .collect()
        };
        let mut units: Vec<Vec<DimensionSet>> = self.hierarchies.iter().map(prefixes).collect();
        units.extend(self.joints.iter().map(|&joint| vec![joint]));
        let ruled = units
            .iter()
            .flatten()
            .fold(self.mandatory, |all, &set| all | set);
        let free = self
            .includes
            .iter()
            .filter(|&dimension| !ruled.contains(dimension));
        units.extend(free.map(|dimension| vec![DimensionSet::from_iter([dimension])]));
        units
    }

    fn most_units(&self) -> usize {
        self.max_dimensions
            .unwrap_or(usize::MAX)
            .min(self.includes.count())
    }

    /// The number of cuboids, without listing them.
    fn count(&self) -> u128 {
        let mut with_units = vec![0; self.most_units() + 1];
        with_units[0] = 1;
        for unit in self.units() {
            for used in (1..with_units.len()).rev() {
                with_units[used] += with_units[used - 1] * unit.len() as u128;
            }
        }
        with_units.iter().sum::<u128>() - u128::from(self.mandatory.count() == 0)
    }

    fn cuboids(&self) -> impl Iterator<Item = DimensionSet> {
        let mut found = vec![(self.mandatory, 0)];
        for unit in self.units() {
            let open = found.iter().filter(|(_, used)| *used < self.most_units());
            let grown = open
                .cartesian_product(&unit)
                .map(|(&(set, used), &way)| (set | way, used + 1));
            found.extend(grown.collect_vec());
        }
        found
            .into_iter()
            .map(|(set, _)| set)
            .filter(|set| set.count() > 0)
    }
}

/// The cuboids of a cube, widest first, or their number (at least) if there are too many.
///
/// With no group and no base cuboid, each dimension stands alone until a build has chosen better.
pub fn cuboids(dimensions: usize, groups: &[Group], base: bool) -> Result<Vec<DimensionSet>, u128> {
    let mut found = BTreeSet::new();
    if base {
        found.insert((0..dimensions).collect());
    }
    if groups.is_empty() && !base {
        found.extend((0..dimensions).map(|dimension| DimensionSet::default().with(dimension)));
    }
    for group in groups {
        if group.count() > MAX_CUBOIDS as u128 {
            return Err(group.count());
        }
        found.extend(group.cuboids());
        if found.len() > MAX_CUBOIDS {
            return Err(found.len() as u128);
        }
    }
    Ok(found
        .into_iter()
        .sorted_by_key(|set| Reverse(set.count()))
        .collect())
}
