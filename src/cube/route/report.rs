//! Says how each fact table is read, and why.

use std::fmt;

use itertools::Itertools;

use crate::catalog::TimeRange;
use crate::cube::coverage::Doubt;
use crate::cube::scan::BoundScan;
use crate::sql::statement::quote;
use crate::types::Result;

/// A reason lists this many ranges at most.
const LISTED_RANGES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Cube,
    Hybrid,
    Raw,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cube => "cube",
            Self::Hybrid => "hybrid",
            Self::Raw => "raw",
        })
    }
}

/// One read of a fact table.
pub struct FactRead {
    pub route: Route,
    /// The cube that is read, or the one that came closest.
    pub cube: Option<String>,
    pub cuboid: Option<String>,
    pub segments: Option<String>,
    pub reason: Option<String>,
}

impl FactRead {
    pub(super) fn raw(cube: Option<String>, reason: String) -> Self {
        Self {
            route: Route::Raw,
            cube,
            cuboid: None,
            segments: None,
            reason: Some(reason),
        }
    }

    pub(super) fn of(bound: &BoundScan) -> Result<Self> {
        let model = &bound.scan.edition.model;
        let is_complete = bound.is_complete();
        Ok(Self {
            route: if is_complete {
                Route::Cube
            } else {
                Route::Hybrid
            },
            cube: Some(model.name().into()),
            cuboid: Some(model.cuboid_label(bound.scan.cuboid)),
            segments: Some(listed(
                bound,
                bound.segments().map(|segment| segment.range),
            )?),
            reason: (!is_complete).then(|| why_incomplete(bound)).transpose()?,
        })
    }
}

fn listed(bound: &BoundScan, ranges: impl IntoIterator<Item = TimeRange>) -> Result<String> {
    let (nulls, times): (Vec<_>, Vec<_>) = ranges
        .into_iter()
        .partition(|&range| range == TimeRange::NULL);
    let ranges = [TimeRange::union(times), TimeRange::union(nulls)].concat();
    let texts = ranges
        .iter()
        .take(LISTED_RANGES)
        .map(|&range| bound.scan.edition.model.range_text(range));
    let more =
        (ranges.len() > LISTED_RANGES).then(|| format!("{} more", ranges.len() - LISTED_RANGES));
    Ok(texts
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .chain(more)
        .join(", "))
}

/// Why no segment is of use to a read, and the statement that would change that.
pub fn why_unread(bound: &BoundScan) -> Result<String> {
    let (model, reason) = (&bound.scan.edition.model, why_incomplete(bound)?);
    Ok(match bound.edges().next() {
        Some((ragged, _)) if bound.coverage.holds(bound.window) => format!(
            "{reason}; to store the time itself: ALTER CUBE {} ADD DIMENSION {}",
            quote(model.name()),
            model.sql_text(&ragged.time)
        ),
        _ => reason,
    })
}

/// Names the rows that must be read raw, and the statement that would put them in the cube.
fn why_incomplete(bound: &BoundScan) -> Result<String> {
    let (edition, coverage) = (&bound.scan.edition, &bound.coverage);
    let (model, name) = (&edition.model, quote(edition.model.name()));
    let missing = bound.missing();
    let real = edition
        .built
        .segments
        .iter()
        .zip(&coverage.fresh)
        .filter(|(segment, _)| !segment.gap);
    let behind = |wanted: (bool, bool)| {
        let ranges = real
            .clone()
            .filter(move |(segment, fresh)| (bound.scan.is_served_by(segment), **fresh) == wanted)
            .map(|(segment, _)| segment.range);
        ranges
            .filter(|&range| missing.iter().any(|missing| missing.overlaps(range)))
            .collect_vec()
    };
    let holes = TimeRange::ALL.subtract(real.clone().map(|(segment, _)| segment.range));
    let unbuilt = holes
        .into_iter()
        .filter(|&hole| missing.iter().any(|missing| missing.overlaps(hole)))
        .collect_vec();

    let mut causes = Vec::new();
    for (cause, ranges) in [
        ("not built", unbuilt),
        ("stale", behind((true, false))),
        (
            "built before ALTER CUBE added what the query needs",
            behind((false, false)),
        ),
        ("rows added since the build", behind((true, true))),
    ] {
        if !ranges.is_empty() {
            causes.push(format!("{cause} ({})", listed(bound, ranges)?));
        }
    }
    let mut reasons = Vec::new();
    let lost = TimeRange::common(&coverage.lost, &[bound.window]);
    if !lost.is_empty() {
        let built = edition.built.segments.iter().map(|segment| segment.range);
        let absent = TimeRange::common(&TimeRange::ALL.subtract(built), &lost);
        if model.record.shipment.is_some() && !absent.is_empty() {
            let absent = listed(bound, absent)?;
            return Ok(format!(
                "cube {name} was shipped without some times ({absent})"
            ));
        }
        let lost = listed(bound, lost)?;
        return Ok(match coverage.doubt {
            Some(Doubt::Returned) => format!(
                "a renamed or repacked file has rows that cube {name} has sealed ({lost}), so give it its old path or take those rows out"
            ),
            Some(Doubt::Outgrown) => format!(
                "a file has gained rows among those that cube {name} has sealed ({lost}), so move the new rows to a file of their own"
            ),
            None => {
                format!("cube {name} has no sealed segment with what the query needs ({lost})")
            }
        });
    }
    for (ragged, _) in bound.edges() {
        let (time, dimension) = (
            model.sql_text(&ragged.time),
            model.labels([ragged.dimension]),
        );
        let raw = match model.record.shipment {
            Some(_) => "which only raw rows could divide",
            None => "so that period is read raw",
        };
        reasons.push(format!(
            "a bound on {time} falls inside a period of dimension {dimension}, {raw}"
        ));
    }
    if !causes.is_empty() {
        reasons.push(format!(
            "cube {name}: {}; to bring it up to date: BUILD CUBE {name}",
            causes.join(", ")
        ));
    }
    Ok(reasons.join("; "))
}
