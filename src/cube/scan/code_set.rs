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

    #[inline]
    pub fn contains(&self, code: u32) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= code))
            .is_some_and(|range| range.start <= code)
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
