//! Ranges of time, in which segments are declared and fact rows are found.

use serde::{Deserialize, Serialize};

/// A half-open range of microseconds since 1970. NULL is the time `i64::MIN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TimeRange {
    pub start: i64,
    pub end: i64,
}

impl TimeRange {
    pub const ALL: Self = Self {
        start: i64::MIN,
        end: i64::MAX,
    };
    pub const NULL: Self = Self {
        start: i64::MIN,
        end: i64::MIN + 1,
    };
    pub const NOT_NULL: Self = Self {
        start: i64::MIN + 1,
        end: i64::MAX,
    };

    /// The times before `end`, without NULL.
    pub fn before(end: i64) -> Self {
        Self {
            end,
            ..Self::NOT_NULL
        }
    }

    /// The times from `start` on.
    pub fn since(start: i64) -> Self {
        Self {
            start,
            ..Self::NOT_NULL
        }
    }

    /// Whether `other` lies wholly within this.
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, time: i64) -> bool {
        (self.start..self.end).contains(&time)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self {
            start: self.start.max(other.start),
            end: self.end.min(other.end),
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.intersect(other).is_empty()
    }

    /// This range with each bound moved.
    pub fn map(self, moved: impl Fn(i64) -> i64) -> Self {
        Self {
            start: moved(self.start),
            end: moved(self.end),
        }
    }

    /// What is left without `others`, which are sorted and disjoint.
    pub fn subtract(self, others: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut left, mut start) = (Vec::new(), self.start);
        for other in others.into_iter().filter(|other| other.overlaps(self)) {
            left.push(Self {
                start,
                end: other.start,
            });
            start = other.end;
        }
        left.push(Self {
            start,
            end: self.end,
        });
        left.retain(|range| !range.is_empty());
        left
    }

    /// The times that are in both lists, each of which is sorted and disjoint.
    pub fn common(some: &[Self], others: &[Self]) -> Vec<Self> {
        let shared = some.iter().flat_map(|&range| {
            let first = others.partition_point(|other| other.end <= range.start);
            let reached = others[first..]
                .iter()
                .take_while(move |other| other.overlaps(range));
            reached.map(move |other| other.intersect(range))
        });
        shared.collect()
    }

    /// The fewest sorted ranges that hold the same times as `ranges`.
    pub fn union(ranges: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut ranges: Vec<Self> = ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        ranges
    }
}
