//! Joins the records of neighbouring segments, where the result holds the same rows as they did.

use std::sync::Arc;

use crate::catalog::{Consumed, Segment, TimeRange};
use crate::cube::{Coverage, Edition};

/// Some segments in a row, as one.
pub struct Run {
    pub members: Vec<Arc<Segment>>,
    pub range: TimeRange,
    /// [`Consumed::Unknown`] if any of them is stale.
    pub consumed: Consumed,
}

pub struct Neighbours<'a> {
    pub edition: &'a Edition,
    /// None if the tables cannot be read, which only a cube that answers as built can live with.
    pub coverage: Option<&'a Coverage>,
}

impl Neighbours<'_> {
    /// Cuts the segments at these places, which ascend, into as few runs as it can.
    pub fn runs(&self, places: &[usize]) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for &at in places {
            let segment = &self.edition.built.segments[at];
            let is_fresh = self.coverage.is_some_and(|coverage| coverage.fresh[at]);
            let consumed = if is_fresh {
                segment.consumed.clone()
            } else {
                Consumed::Unknown
            };
            if let Some(run) = runs.last_mut()
                && let range = (TimeRange {
                    end: segment.range.end,
                    ..run.range
                })
                && let Some(consumed) =
                    self.joint(range, run.consumed.union(&consumed), segment.sealed)
            {
                run.members.push(segment.clone());
                (run.range, run.consumed) = (range, consumed);
            } else {
                runs.push(Run {
                    members: vec![segment.clone()],
                    range: segment.range,
                    consumed,
                });
            }
        }
        runs
    }

    /// What one segment over `range` can say that it consumed, if it can stand for those there.
    fn joint(&self, range: TimeRange, consumed: Consumed, is_sealed: bool) -> Option<Consumed> {
        let is_exact = self.coverage.is_some_and(|coverage| {
            let mut unheld = coverage.unheld.iter();
            !matches!(consumed, Consumed::Unknown)
                && !coverage.lost.iter().any(|lost| lost.overlaps(range))
                && !unheld.any(|unheld| unheld.reaches(range) && consumed.has(&unheld.file))
        });
        if is_exact {
            return Some(consumed);
        }
        let built = self
            .edition
            .built
            .segments
            .iter()
            .map(|segment| segment.range);
        let is_whole = range.subtract(built).is_empty();
        (self.edition.model.options.is_as_built && is_whole && !is_sealed)
            .then_some(Consumed::Unknown)
    }
}
