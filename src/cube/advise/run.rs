//! Turns the log into wishes, and the wishes into advice.

use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::{Cube, Snapshot};
use crate::cube::design::{Asked, Sizes};
use crate::cube::lattice::Demand;
use crate::cube::route::{Grouping, Probed, groupings, probe};
use crate::cube::{Cubes, Edition, Model, Progress};
use crate::limits::ADVISED_SHAPES;
use crate::types::{Result, SqlState, Tz};

/// A cuboid is not worth having if a query must read more than this share of the fact rows from it.
const MOST_READ: f64 = 0.25;

/// A read of no more cuboid rows than this beats planning a raw query, however small the table.
const FEW_ROWS: f64 = 4096.0;

pub struct Advice {
    /// One or more statements.
    pub ddl: String,
    /// The logged executions that it would have served.
    pub queries: u64,
    pub seconds_saved: f64,
    /// What the cubes would grow by.
    pub bytes: u64,
}

pub(super) struct Wish<'a> {
    pub grouping: Grouping,
    pub asked: &'a Asked,
    /// Its share of the query's time.
    pub seconds: f64,
}

pub(super) struct Advisor<'a> {
    pub cubes: &'a Arc<Cubes>,
    pub snapshot: &'a Snapshot,
    /// That of the session which would run the statements.
    pub zone: Tz,
    pub progress: &'a dyn Progress,
}

/// Best first.
pub fn advise(
    cubes: &Arc<Cubes>,
    snapshot: &Snapshot,
    log: &[Asked],
    zone: Tz,
    progress: &dyn Progress,
) -> Result<Vec<Advice>> {
    let raw = log
        .iter()
        .filter(|asked| asked.is_raw)
        .sorted_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let mut wishes = Vec::new();
    for asked in raw.take(ADVISED_SHAPES) {
        let mut found = groupings(&asked.plans[0])?;
        found.retain(|grouping| {
            grouping
                .block
                .relations
                .iter()
                .any(|relation| relation.table.is_some())
        });
        let seconds = asked.seconds / found.len() as f64;
        wishes.extend(found.into_iter().map(|grouping| Wish {
            grouping,
            asked,
            seconds,
        }));
    }
    let advisor = Advisor {
        cubes,
        snapshot,
        zone,
        progress,
    };
    let (mut wishes, mut advice) = (wishes.iter().collect_vec(), Vec::new());
    let enabled = snapshot.cubes().filter(|cube| !cube.disabled);
    let editions: Vec<_> = enabled
        .map(|cube| cubes.edition(snapshot, cube))
        .try_collect()?;
    wishes.retain(|wish| {
        !editions
            .iter()
            .any(|edition| advisor.is_covered(wish, edition))
    });
    for edition in &editions {
        advice.extend(passing(advisor.extend(edition, &mut wishes))?.flatten());
    }
    advice.extend(advisor.create(&wishes)?);
    advice.sort_by(|a, b| b.seconds_saved.total_cmp(&a.seconds_saved));
    Ok(advice)
}

/// A definition that is refused, or that fails on some row, is no advice. Only a cancel ends the search.
pub(super) fn passing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.state == SqlState::QUERY_CANCELED => Err(error),
        other => Ok(other.ok()),
    }
}

impl Advisor<'_> {
    pub fn probe(&self, wish: &Wish, edition: &Arc<Edition>) -> Result<Probed> {
        self.progress.check()?;
        probe(self.cubes, self.snapshot, &wish.grouping, edition)
    }

    pub fn demand(&self, wish: &Wish, edition: &Arc<Edition>) -> Option<Demand> {
        match self.probe(wish, edition) {
            Ok(Probed::Reads(demand)) => Some(demand),
            _ => None,
        }
    }

    /// Whether a cube needs no more than a build.
    pub fn is_covered(&self, wish: &Wish, edition: &Arc<Edition>) -> bool {
        let (model, demand) = (&edition.model, self.demand(wish, edition));
        let covers = |demand: Demand| {
            (0..model.record.cuboids.len()).any(|at| model.cuboid(at).covers(demand.dimensions))
        };
        demand.is_some_and(covers)
    }

    pub fn sizes(&self, edition: &Edition) -> Result<Sizes> {
        Sizes::of(self.cubes, &edition.model, self.snapshot, self.progress)
    }

    pub fn draft(&self, record: Cube) -> Result<Arc<Edition>> {
        let model = Model::bind(Arc::new(record), self.snapshot, &self.cubes.state)?;
        Ok(Edition::draft(Arc::new(model), &self.cubes.store))
    }
}

/// The share of its time that a query would save with a cuboid of its own, if that is worthwhile.
pub(super) fn saving(sizes: &Sizes, demand: Demand) -> Option<f64> {
    let segments = sizes.guess(Default::default());
    let read = sizes.rows(demand.dimensions) * segments / sizes.guess(demand.points);
    (read <= FEW_ROWS || read <= MOST_READ * sizes.facts)
        .then(|| 1.0 - (read / sizes.facts).min(MOST_READ))
}

impl Advice {
    /// `served` has each wish with the share of its time that is saved.
    pub(super) fn new(ddl: String, served: &[(&Wish, f64)], bytes: f64) -> Self {
        let queries = served
            .iter()
            .map(|(wish, _)| wish.asked)
            .unique_by(|asked| std::ptr::from_ref(*asked));
        Self {
            ddl,
            queries: queries.map(|asked| asked.calls).sum(),
            seconds_saved: served
                .iter()
                .map(|(wish, share)| wish.seconds * share)
                .sum(),
            bytes: bytes as u64,
        }
    }
}
