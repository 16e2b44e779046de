//! The codes of a dimension that pass a filter.

use std::ops::Range;

use itertools::Itertools;

/// Sorted ranges of codes that neither overlap nor touch.
#[derive(Default)]
pub struct CodeSet(pub Vec<Range<u32>>);

impl CodeSet {
    pub fn of(ranges: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut ranges = ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .collect_vec();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    pub fn intersect(&self, other: &Self) -> Self {
        let shared = self.0.iter().flat_map(|range| {
            let near = &other.0[other.0.partition_point(|theirs| theirs.end <= range.start)..];
            let near = near.iter().take_while(|theirs| theirs.start < range.end);
            near.map(|theirs| theirs.start.max(range.start)..theirs.end.min(range.end))
        });
        Self(shared.collect())
    }

    /// Tells whether a code passes. For the usual one or two ranges, it takes no branch that depends on it.
    pub fn test(&self) -> impl Fn(u32) -> bool {
        let bounds = |at: usize| {
            self.0
                .get(at)
                .map_or((0, 0), |range| (range.start, range.end - range.start))
        };
        let (first, second, all) = (bounds(0), bounds(1), self.0.as_slice());
        move |code| match all.len() {
            ..=2 => {
                (code.wrapping_sub(first.0) < first.1) | (code.wrapping_sub(second.0) < second.1)
            }
            _ => all
                .get(all.partition_point(|range| range.end <= code))
                .is_some_and(|range| range.start <= code),
        }
    }

    /// The same values as codes of a part, given the place of each of those among all values.
    pub fn within(&self, map: Option<&[u32]>) -> Self {
        let Some(map) = map else {
            return Self(self.0.clone());
        };
        let local = |code: u32| map.partition_point(|&other| other < code) as u32;
        Self::of(
            self.0
                .iter()
                .map(|range| local(range.start)..local(range.end)),
        )
    }

    /// The first range that reaches `codes`, if any does.
    fn reaching(&self, codes: &Range<u32>) -> Option<&Range<u32>> {
        let first = self.0.partition_point(|range| range.end <= codes.start);
        self.0.get(first).filter(|range| range.start < codes.end)
    }

    pub fn overlaps(&self, codes: &Range<u32>) -> bool {
        self.reaching(codes).is_some()
    }

    pub fn covers(&self, codes: &Range<u32>) -> bool {
        self.reaching(codes)
            .is_some_and(|range| range.start <= codes.start && codes.end <= range.end)
    }
}
