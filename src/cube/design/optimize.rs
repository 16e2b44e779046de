//! Gives a cube other cuboids: for its data when it is built, and for its queries on demand.

use std::cmp::Reverse;
use std::sync::Arc;

use bytesize::ByteSize;
use itertools::Itertools;

use super::{Asked, Sizes, Wanted, choose, default_budget, sort_order};
use crate::catalog::{Change, Chosen, Snapshot};
use crate::cube::lattice::{Demand, DimensionSet};
use crate::cube::merge::derive;
use crate::cube::route::{Probed, groupings, probe};
use crate::cube::{Cubes, Edition, Model, Progress, Publication, counted};
use crate::types::{Result, SqlState};

/// The most dimensions that a query is expected to use, where no log says.
const USUAL_DIMENSIONS: usize = 3;

/// What a cuboid must gain for a query that may come, and for one that has.
const GUESSED_SPEED_UP: f64 = 2.0;
const LOGGED_SPEED_UP: f64 = 1.1;

/// Cuboids are chosen again once the fact table has this many times the rows.
const GROWTH: u64 = 4;

/// With fewer fact rows than this, the base cuboid is as fast as any.
const FEW_FACTS: u64 = 8192;

/// The cuboids for a cube of which only the data is known.
pub(super) fn for_data(
    edition: &Edition,
    sizes: &Sizes,
    progress: &dyn Progress,
) -> Result<Vec<Vec<u8>>> {
    let sets = (1..=USUAL_DIMENSIONS).flat_map(|count| (0..sizes.dimensions()).combinations(count));
    let wanted = sets.map(|set| Wanted {
        demand: Demand {
            dimensions: set.into_iter().collect(),
            ..Demand::default()
        },
        weight: 1.0,
    });
    cuboids(
        edition,
        sizes,
        &wanted.collect_vec(),
        default_budget(sizes),
        GUESSED_SPEED_UP,
        progress,
    )
}

/// `budget` holds unless the cube states its own.
fn cuboids(
    edition: &Edition,
    sizes: &Sizes,
    wanted: &[Wanted],
    budget: u64,
    least_speed_up: f64,
    progress: &dyn Progress,
) -> Result<Vec<Vec<u8>>> {
    let model = &edition.model;
    let budget = model.options.storage_budget.unwrap_or(budget);
    let mut sets = model
        .base()
        .into_iter()
        .chain(irreplaceable(edition, wanted))
        .unique()
        .collect_vec();
    sets.extend(choose(
        sizes,
        wanted,
        &sets,
        budget,
        least_speed_up,
        progress,
    )?);
    if sets.is_empty() {
        return Err(SqlState::INVALID_PARAMETER_VALUE
            .error(format!(
                "no cuboid of cube \"{}\" fits in {}",
                model.name(),
                ByteSize(budget)
            ))
            .hint("Raise its storage_budget."));
    }
    let filtering = wanted
        .iter()
        .filter(|wanted| wanted.demand.filtered.count() > 0);
    let served = filtering.into_group_map_by(|wanted| {
        let covering = sets
            .iter()
            .copied()
            .filter(|set| set.covers(wanted.demand.dimensions));
        covering.min_by_key(|&set| (sizes.rows(set) as u64, set.count()))
    });
    let order = |&set: &DimensionSet| {
        let known = model
            .record
            .cuboids
            .iter()
            .find(|order| DimensionSet::of_order(order) == set);
        let served = served.get(&Some(set)).into_iter().flatten().copied();
        sort_order(known.cloned().unwrap_or_else(|| set.listed_order()), served)
    };
    Ok(sets
        .iter()
        .sorted_by_key(|&&set| (Reverse(set.count()), set))
        .map(order)
        .collect())
}

/// The cuboids that nothing could give again: the widest, of the segments that are not built again or
/// whose rows are to expire. With them come those that serve `wanted` for sealed rows, which no sample has.
fn irreplaceable(edition: &Edition, wanted: &[Wanted]) -> Vec<DimensionSet> {
    let (model, facts) = (&edition.model, &edition.model.tables[0]);
    let current = model.layouts.len() - 1;
    let parts = edition
        .built
        .real()
        .filter(|segment| model.is_final(segment))
        .flat_map(|segment| &segment.parts);
    let layouts = parts.filter_map(|part| model.layout(part.layout));
    let layouts =
        layouts.chain((facts.keep_raw.is_some() || facts.expiry.is_some()).then_some(current));
    let widest = layouts.unique().flat_map(|at| {
        let sets = model.layouts[at]
            .cuboids
            .iter()
            .map(|cuboid| cuboid.set)
            .collect_vec();
        DimensionSet::widest(&sets).map(|at| sets[at]).collect_vec()
    });
    let layout = &model.layouts[current];
    let serving = wanted
        .iter()
        .filter(|_| edition.built.has_sealed())
        .filter_map(|wanted| {
            let smallest = layout
                .covering(wanted.demand.dimensions)
                .min_by_key(|&at| edition.rows(layout, at));
            smallest.map(|at| layout.cuboids[at].set)
        });
    widest
        .chain(serving)
        .filter(|set| set.count() > 0)
        .collect()
}

/// Whether a build would choose cuboids for this many fact rows, had none been chosen before.
pub(super) fn leaves_choice(model: &Model, rows: u64) -> bool {
    !model.has_groups
        && model.declared() > 1
        && rows > 0
        && (rows >= FEW_FACTS || !model.options.base_cuboid)
}

/// Chooses the cuboids of a cube that leaves them to Orthant, if its table has outgrown the last choice.
pub fn choose_if_due(
    cubes: &Cubes,
    edition: &Edition,
    snapshot: &Snapshot,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let model = &edition.model;
    let known = match model.record.chosen {
        _ if !leaves_choice(model, u64::MAX) => return Ok(None),
        Some(Chosen::FromLog) => return Ok(None),
        Some(Chosen::ForRows(rows)) => rows,
        None => 0,
    };
    let rows = cubes.store.list(snapshot, &model.tables[0])?.rows()?;
    if rows <= GROWTH * known || !leaves_choice(model, rows) {
        return Ok(None);
    }
    progress.report("choosing cuboids from a sample of the facts".into());
    // The build meets such an error itself, unless the row lies outside of what it is asked for.
    let Ok(sizes) = Sizes::of(cubes, model, snapshot, progress) else {
        return Ok(None);
    };
    let cuboids = for_data(edition, &sizes, progress)?;
    replace(
        cubes,
        edition,
        snapshot,
        cuboids,
        Chosen::ForRows(rows),
        progress,
    )
    .map(Some)
}

/// Chooses the cuboids for the queries in `log` that the cube could answer, unless there are none.
pub fn optimize(
    cubes: &Arc<Cubes>,
    edition: &Arc<Edition>,
    snapshot: &Snapshot,
    log: &[Asked],
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let (model, mut wanted) = (&edition.model, Vec::new());
    let is_elsewhere = |asked: &&Asked| {
        let is_other = |name: &String| name != model.name() && snapshot.cube(name).is_some();
        !asked.is_raw && asked.cubes.iter().all(is_other)
    };
    for asked in log.iter().filter(|asked| !is_elsewhere(asked)) {
        progress.check()?;
        let (weight, before) = (asked.calls as f64, wanted.len());
        for plan in &asked.plans {
            for grouping in groupings(plan)? {
                if let Probed::Reads(demand) = probe(cubes, snapshot, &grouping, edition)? {
                    wanted.push(Wanted { demand, weight });
                }
            }
            if wanted.len() > before {
                break;
            }
        }
    }
    if wanted.is_empty() {
        return Ok(None);
    }
    progress.report(format!(
        "choosing cuboids for {} in the log",
        counted(wanted.len(), "aggregate")
    ));
    let sizes = Sizes::of(cubes, model, snapshot, progress)?;
    let stored = edition
        .parts()
        .flat_map(|(_, part)| &part.cuboids)
        .map(|file| file.bytes)
        .sum();
    let cuboids = cuboids(
        edition,
        &sizes,
        &wanted,
        default_budget(&sizes).max(stored),
        LOGGED_SPEED_UP,
        progress,
    )?;
    replace(cubes, edition, snapshot, cuboids, Chosen::FromLog, progress).map(Some)
}

/// The new record, and the segments whose new cuboids can be derived from their old ones.
fn replace(
    cubes: &Cubes,
    edition: &Edition,
    snapshot: &Snapshot,
    cuboids: Vec<Vec<u8>>,
    chosen: Chosen,
    progress: &dyn Progress,
) -> Result<Publication> {
    let old = &edition.model.record.cuboids;
    let kept = cuboids.iter().filter(|order| old.contains(order)).count();
    let summary = match (cuboids.len() - kept, old.len() - kept) {
        _ if edition.parts().next().is_none() => {
            format!("chose {}", counted(cuboids.len(), "cuboid"))
        }
        (added, dropped) => format!(
            "kept {}, added {added} and dropped {dropped}",
            counted(kept, "cuboid")
        ),
    };
    let record = edition.model.with_cuboids(&edition.built, cuboids, chosen);
    let model = Arc::new(Model::bind(
        Arc::new(record.clone()),
        snapshot,
        &cubes.state,
    )?);
    let derived = derive(
        cubes,
        &Edition::new(model, edition.built.clone(), &cubes.store),
        progress,
    )?;
    let changes = [Change::CreateCube(record)]
        .into_iter()
        .chain(derived.changes);
    Ok(Publication {
        changes: changes.collect(),
        staged: derived.staged,
        summary,
    })
}
