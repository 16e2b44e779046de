//! Chooses the segments and parts that are to become one.

use itertools::Itertools;

use crate::catalog::{Part, TimeRange};
use crate::cube::Edition;
use crate::limits::{CROWDED_PIECES, CROWDED_VALUE_FILES, QUIET_TIME};

/// A part of no more cuboid rows than this takes a fraction of a second to write again.
const SMALL_PART_ROWS: u64 = 1 << 20;

/// A larger piece is written again only once those after it add up to this share of it. So a row is
/// written a number of times that grows with the logarithm of the whole.
const GROWTH: u64 = 4;

/// The place from which pieces of these sizes, oldest first, are worth joining. One of at most
/// `small` always is.
pub fn worth_joining(sizes: &[u64], small: u64) -> usize {
    let mut after: u64 = sizes.iter().sum();
    let is_worth = |size: &u64| {
        after -= size;
        *size <= small || *size <= GROWTH * after
    };
    sizes.iter().position(is_worth).unwrap_or(sizes.len())
}

#[derive(Clone, Copy)]
pub enum Merging {
    /// All the segments that lie within this range.
    Within(TimeRange),
    /// The pieces of each period, where at this time they are many or no more seem to be coming.
    Due(i64),
}

impl Merging {
    /// Whether there may be anything to merge. This reads no file.
    pub fn is_wanted(self, edition: &Edition) -> bool {
        !self.groups(edition).is_empty() || has_crowded_values(edition)
    }

    /// The places of the segments that are to become one.
    pub(super) fn groups(self, edition: &Edition) -> Vec<Vec<usize>> {
        let (segments, calendar) = (&edition.built.segments, edition.model.calendar());
        let span = |range: TimeRange| match self {
            Self::Within(asked) if range != TimeRange::NULL => asked,
            _ => calendar.period(range.start),
        };
        let is_chosen = |at: usize| match self {
            _ if edition.damage_in(at).is_some() => false,
            Self::Within(asked) => asked.covers(segments[at].range),
            Self::Due(_) => true,
        };
        // A segment with no parts goes with the one before it.
        let layouts = segments.iter().scan(None, |last, segment| {
            *last = segment.parts.iter().map(|part| part.layout).min().or(*last);
            Some(*last)
        });
        let layouts = layouts.collect_vec();
        let belong_together = |&a: &usize, &b: &usize| {
            let (one, other) = (&segments[a], &segments[b]);
            is_chosen(a)
                && is_chosen(b)
                && one.sealed == other.sealed
                && span(one.range).covers(TimeRange {
                    end: other.range.end,
                    ..one.range
                })
                && layouts[a].zip(layouts[b]).is_none_or(|(a, b)| a == b)
        };
        let real = segments
            .iter()
            .positions(|segment| !segment.gap)
            .collect_vec();
        let groups = real.chunk_by(belong_together).filter(|group| {
            let members = group.iter().map(|&at| &segments[at]);
            let parts = members
                .clone()
                .flat_map(|segment| &segment.parts)
                .collect_vec();
            let pieces = self
                .divide(parts)
                .iter()
                .map(|(_, joined)| joined.len())
                .fold(group.len(), usize::max);
            let is_due = match self {
                Self::Within(_) => true,
                Self::Due(now) => {
                    let quiet = now.saturating_sub(QUIET_TIME.as_micros() as i64);
                    pieces >= CROWDED_PIECES
                        || members.clone().all(|segment| segment.built_at <= quiet)
                }
            };
            is_chosen(group[0]) && pieces > 1 && is_due
        });
        groups.map(<[usize]>::to_vec).collect()
    }

    /// For each layout, the parts that stay as they are and those that become one.
    pub(super) fn divide(self, mut parts: Vec<&Part>) -> Vec<(Vec<&Part>, Vec<&Part>)> {
        let rows = |part: &Part| part.cuboids.iter().map(|file| file.rows).sum::<u64>();
        parts.sort_by_key(|part| (part.layout, std::cmp::Reverse(rows(part))));
        let layouts = parts.chunk_by(|a, b| a.layout == b.layout).map(|alike| {
            let first = match self {
                Self::Within(_) => 0,
                Self::Due(_) => worth_joining(
                    &alike.iter().map(|part| rows(part)).collect_vec(),
                    SMALL_PART_ROWS,
                ),
            };
            (alike[..first].to_vec(), alike[first..].to_vec())
        });
        layouts.collect()
    }
}

pub(super) fn has_crowded_values(edition: &Edition) -> bool {
    let files = edition.built.values.iter().counts_by(|file| &file.column);
    let is_dropped = |column: &String| {
        edition
            .model
            .states
            .iter()
            .all(|state| state.column != *column)
    };
    !edition.has_lost_ids
        && files
            .into_iter()
            .any(|(column, count)| count >= CROWDED_VALUE_FILES || is_dropped(column))
}
