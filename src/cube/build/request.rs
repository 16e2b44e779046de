//! What a build is asked for.

use crate::catalog::{Segment, TimeRange};
use crate::cube::expiry::times_before;
use crate::cube::{Edition, Model};

pub struct Request {
    /// A segment that reaches into one of these is brought up to date whole.
    pub(super) ranges: Vec<TimeRange>,
    /// Whether a stretch with no segment becomes one, rather than one for each period.
    pub(super) is_one_segment: bool,
    /// Whether fresh segments are built again too.
    force: bool,
    /// The times whose segments are sealed once the build is done.
    pub(super) sealed: Option<TimeRange>,
}

impl Request {
    fn of(model: &Model, ranges: Vec<TimeRange>) -> Self {
        Self {
            ranges,
            is_one_segment: false,
            force: false,
            sealed: model.expired,
        }
    }

    /// As [`Self::of`], without what the cube's retention has let go at `now`.
    fn retained(model: &Model, ranges: Vec<TimeRange>, now: i64) -> Self {
        let retired = model.retained_since(now).map(TimeRange::before);
        // Late rows still go into sealed segments, which retention leaves alone.
        let retired = retired
            .map(|retired| retired.subtract(model.expired))
            .unwrap_or_default();
        let kept = ranges
            .into_iter()
            .flat_map(|range| range.subtract(retired.iter().copied()));
        Self::of(model, kept.collect())
    }

    /// `BUILD CUBE`.
    pub fn build(model: &Model, range: Option<TimeRange>, force: bool, now: i64) -> Self {
        Self {
            is_one_segment: range.is_some(),
            force,
            ..Self::retained(model, vec![range.unwrap_or(TimeRange::ALL)], now)
        }
    }

    /// Keeps what is built fresh, and extends it forward.
    pub fn refresh(edition: &Edition, now: i64) -> Self {
        let (model, built) = (&edition.model, &edition.built);
        let timed = built
            .real()
            .filter(|segment| segment.range != TimeRange::NULL);
        let searched = built.segments.iter().map(|segment| segment.range);
        let forward = searched
            .clone()
            .next_back()
            .map(|last| TimeRange::since(last.end));
        let searched = TimeRange::union(searched.chain(forward));
        let ranges = if model.options.is_as_built {
            // Such a segment never gains a row, so a period is built only once it has ended.
            let start = timed
                .clone()
                .next_back()
                .map_or(TimeRange::NOT_NULL.start, |last| last.range.end);
            let ended = model.period_start(now).map(|end| TimeRange { start, end });
            TimeRange::common(
                &searched,
                &TimeRange::union(ended.into_iter().chain(model.expired)),
            )
        } else {
            let earlier = timed
                .map(|first| TimeRange::before(first.range.start))
                .next();
            let earlier = earlier
                .map(|times| times.subtract(model.expired))
                .unwrap_or_default();
            searched
                .iter()
                .flat_map(|range| range.subtract(earlier.iter().copied()))
                .collect()
        };
        Self::retained(model, ranges, now)
    }

    /// Brings what is built up to date, and builds no other times.
    pub fn mend(edition: &Edition) -> Self {
        let built = edition.built.segments.iter().map(|segment| segment.range);
        Self::of(&edition.model, TimeRange::union(built))
    }

    /// Builds the damaged segments again.
    pub fn repair(edition: &Edition) -> Self {
        Self::of(&edition.model, edition.repairable().collect())
    }

    /// Builds again the segments that have other cuboids than the cube, where it may.
    pub fn outdated(edition: &Edition) -> Self {
        let model = &edition.model;
        let outdated = edition
            .built
            .real()
            .filter(|segment| model.is_outdated(segment) && !model.is_final(segment));
        Self::of(model, outdated.map(|segment| segment.range).collect())
    }

    /// Brings the cube up to date, and seals the segments of the rows that are before `before`. Of a
    /// cube that answers as built, the later segments are left alone.
    pub fn seal(model: &Model, before: i64, now: i64) -> Self {
        let sealed = times_before(model, before);
        let mut request = Self::build(model, None, false, now);
        request.ranges.retain(|_| !model.options.is_as_built);
        request.ranges.push(sealed);
        request.sealed = Some(sealed);
        request
    }

    pub(super) fn reaches(&self, range: TimeRange) -> bool {
        self.ranges.iter().any(|asked| asked.overlaps(range))
    }

    pub(super) fn seals(&self, range: TimeRange) -> bool {
        self.sealed.is_some_and(|sealed| sealed.covers(range))
    }

    /// Whether only some of a segment's times are to be sealed.
    pub(super) fn splits(&self, segment: &Segment) -> bool {
        self.sealed
            .is_some_and(|sealed| sealed.overlaps(segment.range))
            && !self.seals(segment.range)
    }

    /// Whether a segment's files are still of use, if it is fresh.
    pub(super) fn keeps(&self, model: &Model, segment: &Segment) -> bool {
        let is_replaced = self.force || model.is_outdated(segment) || self.splits(segment);
        segment.sealed || !(is_replaced && self.reaches(segment.range))
    }
}
