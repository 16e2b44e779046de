//! Picks cuboids greedily, by their benefit for each byte.
//!
//! A demand costs the rows of the smallest cuboid that covers it. A cuboid's benefit is the logarithm
//! of how many times it speeds each demand up, weighted and summed. Each demand proposes its own
//! dimensions, and the best proposal takes on further ones for as long as that raises its benefit for
//! each byte. So a dimension that the others determine comes along for free, and no more cuboids are
//! ever looked at than the demands and their neighbours.

use std::collections::BinaryHeap;

use foldhash::HashMap;
use itertools::{Either, Itertools};

use super::Sizes;
use crate::cube::Progress;
use crate::cube::lattice::{Demand, DimensionSet};
use crate::limits::{MAX_CHOSEN_CUBOIDS, MIN_STORAGE_BUDGET};
use crate::types::Result;

/// Any query costs as much as reading this many rows of a cuboid.
const QUERY_ROWS: f64 = 4096.0;

/// A raw read costs this many times its rows, and this many more to plan.
const RAW_FACTOR: f64 = 4.0;
const RAW_ROWS: f64 = 1e6;

/// A demand, and how much it matters.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub demand: Demand,
    pub weight: f64,
}

/// As many bytes as the fact table's files have.
pub fn default_budget(sizes: &Sizes) -> u64 {
    sizes.source_bytes.max(MIN_STORAGE_BUDGET)
}

struct Need {
    weight: f64,
    cost: f64,
    /// The chosen cuboid that gives that cost.
    best: Option<DimensionSet>,
}

struct Chooser<'a> {
    sizes: &'a Sizes,
    needs: HashMap<DimensionSet, Need>,
    /// The needs' dimensions, in a fixed order.
    sets: Vec<DimensionSet>,
    least_speed_up: f64,
    /// What taking one of the limited places is worth in bytes.
    place_bytes: f64,
}

/// The cuboids to have beside the `fixed` ones, in `budget` bytes. Each speeds some demand up at least
/// `least_speed_up` times.
pub fn choose(
    sizes: &Sizes,
    wanted: &[Wanted],
    fixed: &[DimensionSet],
    budget: u64,
    least_speed_up: f64,
    progress: &dyn Progress,
) -> Result<Vec<DimensionSet>> {
    let mut chooser = Chooser::new(sizes, wanted, budget, least_speed_up);
    for &set in fixed {
        chooser.take(set, None);
    }
    // Positive floats order as their bits do. A worth only falls, so only the top needs to be fresh.
    let proposals = chooser
        .sets
        .iter()
        .map(|&set| (chooser.worth(set).to_bits(), set));
    let mut proposals: BinaryHeap<_> = proposals.collect();
    let (mut chosen, mut left) = (Vec::new(), budget as f64);
    let mut misses = 0;
    while chosen.len() < MAX_CHOSEN_CUBOIDS
        && misses < MAX_CHOSEN_CUBOIDS
        && let Some((known @ 1.., seed)) = proposals.pop()
    {
        let worth = chooser.worth(seed).to_bits();
        if worth < known && proposals.peek().is_some_and(|next| worth < next.0) {
            proposals.push((worth, seed));
            continue;
        }
        // The sample has the last word, on a cuboid that the guess does not rule out.
        let fits = |set: &DimensionSet| {
            let may_fit = sizes.guess_bytes(*set, sizes.guess(*set)) <= 4.0 * left
                || *set == seed && chooser.is_few();
            may_fit
                && chooser.benefit(*set, sizes.rows(*set)) > 0.0
                && sizes.bytes(&set.listed_order()) <= left
        };
        progress.check()?;
        let grown = chooser.grown(seed);
        misses += 1;
        if let Some(set) = [grown, seed].into_iter().dedup().find(fits) {
            left -= sizes.bytes(&set.listed_order());
            chooser.take(set, Some(set));
            chosen.push(set);
            misses -= 1;
            proposals.push((chooser.worth(seed).to_bits(), seed));
        }
    }
    let used: foldhash::HashSet<_> = chooser
        .needs
        .values()
        .filter_map(|need| need.best)
        .collect();
    chosen.retain(|set| used.contains(set));
    Ok(chosen)
}

impl<'a> Chooser<'a> {
    fn new(sizes: &'a Sizes, wanted: &[Wanted], budget: u64, least_speed_up: f64) -> Self {
        let smallest =
            (0..sizes.dimensions()).min_by(|&a, &b| sizes.values(a).total_cmp(&sizes.values(b)));
        let mut needs: HashMap<_, Need> = HashMap::default();
        for wanted in wanted {
            // No cuboid is without a dimension.
            let set = match wanted.demand.dimensions {
                set if set.count() > 0 => set,
                _ => smallest.into_iter().collect(),
            };
            let raw = Need {
                weight: 0.0,
                cost: RAW_FACTOR * sizes.facts + RAW_ROWS,
                best: None,
            };
            needs.entry(set).or_insert(raw).weight += wanted.weight;
        }
        Self {
            sizes,
            sets: needs.keys().copied().sorted().collect(),
            needs,
            least_speed_up,
            place_bytes: budget.min(default_budget(sizes)) as f64 / MAX_CHOSEN_CUBOIDS as f64,
        }
    }

    /// Whether the demands are few enough to ask the sample about each.
    fn is_few(&self) -> bool {
        self.sets.len() <= MAX_CHOSEN_CUBOIDS
    }

    /// The demands that a cuboid covers.
    fn within(&self, cuboid: DimensionSet) -> impl Iterator<Item = DimensionSet> {
        match cuboid.count() + 3 < self.sets.len().max(1).ilog2() as usize {
            true => Either::Left(cuboid.subsets().filter(|set| self.needs.contains_key(set))),
            false => Either::Right(
                self.sets
                    .iter()
                    .copied()
                    .filter(move |&set| cuboid.covers(set)),
            ),
        }
    }

    fn benefit(&self, cuboid: DimensionSet, rows: f64) -> f64 {
        let cost = self.sizes.work(rows) + QUERY_ROWS;
        let needs = self.within(cuboid).map(|set| &self.needs[&set]);
        let speed_ups = needs.map(|need| (need.weight, need.cost / cost));
        let worthwhile = speed_ups.filter(|(_, speed_up)| *speed_up >= self.least_speed_up);
        worthwhile.fold(0.0, |sum, (weight, speed_up)| sum + weight * speed_up.ln())
    }

    /// A cuboid's benefit for each byte.
    fn worth(&self, cuboid: DimensionSet) -> f64 {
        let rows = match self.is_few() && self.needs.contains_key(&cuboid) {
            true => self.sizes.rows(cuboid),
            false => self.sizes.guess(cuboid),
        };
        match self.benefit(cuboid, rows) {
            0.0 => 0.0,
            benefit => benefit / (self.sizes.guess_bytes(cuboid, rows) + self.place_bytes + 1.0),
        }
    }

    fn grown(&self, seed: DimensionSet) -> DimensionSet {
        let mut best = (self.worth(seed), seed);
        loop {
            let further = (0..self.sizes.dimensions()).filter(|&at| !best.1.contains(at));
            let wider = further.map(|at| (self.worth(best.1.with(at)), best.1.with(at)));
            match wider.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some(wider) if wider.0 > best.0 => best = wider,
                _ => return best.1,
            }
        }
    }

    fn take(&mut self, cuboid: DimensionSet, chosen: Option<DimensionSet>) {
        let cost = self.sizes.work(self.sizes.rows(cuboid)) + QUERY_ROWS;
        for set in self.within(cuboid).collect_vec() {
            let need = self.needs.get_mut(&set).filter(|need| cost < need.cost);
            need.into_iter()
                .for_each(|need| (need.cost, need.best) = (cost, chosen));
        }
    }
}
