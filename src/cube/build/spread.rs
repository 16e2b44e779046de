//! Cuts a build into errands for workers. Only the names and sizes of files pass through here.
//!
//! Each share of the facts gives a part of every segment that it has rows of. The parts of a segment
//! are then joined, as far as a worker's memory allows, with its cuboids dealt out among the workers.

use std::collections::BTreeMap;

use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::errand::{Brief, Done, Errand};
use super::gather::{Gathered, Gatherer};
use crate::catalog::{Part, TimeRange, ValueFile};
use crate::cube::cuboid::write_list;
use crate::cube::measure::Kind;
use crate::cube::merge::bytes_to_roll_up;
use crate::cube::publication::counted;
use crate::cube::{Model, Progress};
use crate::storage::RowGroup;
use crate::types::Result;

/// Other machines that read and write the server's storage.
pub trait Crew: Send + Sync {
    /// How many shares so many fact rows should be cut into. None if they are too few to send away.
    fn shares(&self, rows: u64, progress: &dyn Progress) -> Result<Option<usize>>;

    /// The outcome of exactly one attempt at each errand, in their order.
    fn run(
        &self,
        brief: &Brief,
        errands: Vec<Errand>,
        progress: &dyn Progress,
    ) -> Result<Vec<Done>>;
}

pub struct Spread {
    pub gathered: BTreeMap<TimeRange, Gathered>,
    /// What the lists of distinct values gain.
    pub values: Vec<ValueFile>,
    pub tasks: usize,
}

struct Foreman<'a> {
    crew: &'a dyn Crew,
    brief: Brief,
    progress: &'a dyn Progress,
    tasks: usize,
}

/// Has workers gather `groups`, unless there are none, the rows are few, or they cannot reach a table.
pub fn spread(
    build: &Gatherer,
    groups: &[RowGroup],
    known: &[ValueFile],
) -> Result<Option<Spread>> {
    let Gatherer {
        cubes,
        model,
        progress,
        ..
    } = *build;
    let Some(crew) = cubes.crew.as_deref() else {
        return Ok(None);
    };
    let addresses = build
        .lookups
        .iter()
        .map(|(_, list)| cubes.store.addresses(&list.files));
    let (Some(lookups), Some(facts)) = (addresses.collect(), cubes.store.share_of(groups)) else {
        return Ok(None);
    };
    let Some(count) = crew.shares(facts.rows(), progress)? else {
        return Ok(None);
    };
    let brief = Brief {
        cube: model.record.clone(),
        tables: model.tables.clone(),
        lookups,
        targets: build.targets.outline(),
        values: known.to_vec(),
        ticket: build.staging.ticket(),
        proof: write_list(build.staging, &DataType::Int64, [])?,
    };
    build.staging.sync()?;
    let (mut foreman, shares) = (
        Foreman {
            crew,
            brief,
            progress,
            tasks: 0,
        },
        facts.cut(count),
    );

    if model.states.iter().any(|state| state.kind == Kind::Set) {
        let listing = shares.iter().cloned().map(Errand::ListValues).collect();
        let lists = foreman.run("listing distinct values", 0.0, listing)?;
        let numbering =
            Errand::NumberValues(lists.into_iter().flat_map(|done| done.values).collect());
        let new = foreman.run("giving them ids", 0.15, vec![numbering])?;
        foreman
            .brief
            .values
            .extend(new.into_iter().flat_map(|done| done.values));
    }
    let gathering = shares.into_iter().map(Errand::Gather).collect();
    let done = foreman.run("aggregating the facts", 0.2, gathering)?;
    let room = done.iter().map(|done| done.room).min().unwrap_or(0);
    let pieces = done
        .into_iter()
        .flat_map(|done| done.gathered)
        .into_group_map();
    let mut gathered = foreman.join_pieces(pieces.into_iter().collect())?;
    gathered
        .keys()
        .for_each(|&period| build.targets.admit(period));
    while foreman.join_parts(model, &mut gathered, room, count)? {}
    Ok(Some(Spread {
        gathered,
        values: foreman.brief.values.split_off(known.len()),
        tasks: foreman.tasks,
    }))
}

impl Foreman<'_> {
    /// `begun` is about the share of the build that comes before.
    fn run(&mut self, what: &str, begun: f64, errands: Vec<Errand>) -> Result<Vec<Done>> {
        if errands.is_empty() {
            return Ok(Vec::new());
        }
        self.tasks += errands.len();
        self.progress.advance(begun);
        self.progress.report(format!(
            "{what} in {} on workers",
            counted(errands.len(), "task")
        ));
        self.crew.run(&self.brief, errands, self.progress)
    }

    fn join_pieces(
        &mut self,
        pieces: BTreeMap<TimeRange, Vec<Gathered>>,
    ) -> Result<BTreeMap<TimeRange, Gathered>> {
        let has_several_uses =
            |pieces: &[Gathered]| pieces.len() > 1 && !pieces[0].lookups.is_empty();
        let errands = pieces.values().filter(|pieces| has_several_uses(pieces));
        let errands = errands.map(|pieces| {
            Errand::JoinUses(pieces.iter().map(|piece| piece.lookups.clone()).collect())
        });
        let mut joined = self
            .run("joining the lookups' keys", 0.7, errands.collect())?
            .into_iter();
        let whole = |(period, pieces): (TimeRange, Vec<Gathered>)| {
            let lookups = match has_several_uses(&pieces) {
                true => joined.next().expect("each errand has an outcome").uses,
                false => pieces[0].lookups.clone(),
            };
            let sources = pieces
                .iter()
                .map(|piece| &piece.sources)
                .kmerge()
                .dedup()
                .copied()
                .collect();
            let parts = pieces.into_iter().flat_map(|piece| piece.parts).collect();
            (
                period,
                Gathered {
                    parts,
                    sources,
                    lookups,
                },
            )
        };
        Ok(pieces.into_iter().map(whole).collect())
    }

    /// One round of joining, in about `width` errands. Returns whether it has made fewer parts.
    fn join_parts(
        &mut self,
        model: &Model,
        gathered: &mut BTreeMap<TimeRange, Gathered>,
        room: usize,
        width: usize,
    ) -> Result<bool> {
        let mut lots = Vec::new();
        for (&period, segment) in gathered.iter_mut() {
            for lot in fitting(model, std::mem::take(&mut segment.parts), room) {
                match lot.len() {
                    1 => segment.parts.extend(lot),
                    _ => lots.push((period, lot)),
                }
            }
        }
        let hands = lots
            .iter()
            .map(|(_, lot)| deal(lot, width.div_ceil(lots.len())))
            .collect_vec();
        let errands = lots.iter().zip(&hands).flat_map(|((_, lot), hands)| {
            hands
                .iter()
                .map(|hand| Errand::JoinParts(lot.clone(), hand.clone()))
        });
        let mut done = self
            .run("joining parts", 0.75, errands.collect())?
            .into_iter();

        let mut is_fewer = false;
        for ((period, lot), hands) in lots.into_iter().zip(hands) {
            let joined = done
                .by_ref()
                .take(hands.len())
                .map(|done| done.joined)
                .collect_vec();
            let parts = &mut gathered.entry(period).or_default().parts;
            let Some(joined) = joined.into_iter().collect::<Option<Vec<_>>>() else {
                parts.extend(lot);
                continue;
            };
            let files = hands
                .concat()
                .into_iter()
                .zip(joined.iter().flat_map(|part| &part.cuboids));
            let cuboids = files
                .sorted_by_key(|(at, _)| *at)
                .map(|(_, file)| file.clone())
                .collect();
            parts.push(Part {
                cuboids,
                ..joined[0].clone()
            });
            is_fewer = true;
        }
        Ok(is_fewer)
    }
}

/// `parts` in lots, each of which can be joined within `room` bytes or is alone.
fn fitting(model: &Model, parts: Vec<Part>, room: usize) -> Vec<Vec<Part>> {
    let layout = model.layouts.last().expect("a model has a layout");
    let (mut lots, mut taken): (Vec<Vec<Part>>, _) = (Vec::new(), vec![0; layout.cuboids.len()]);
    for part in parts {
        let files = layout.cuboids.iter().zip(&part.cuboids);
        let own = files
            .map(|(cuboid, file)| bytes_to_roll_up(model, layout, cuboid, file))
            .collect_vec();
        taken
            .iter_mut()
            .zip(&own)
            .for_each(|(taken, own)| *taken += own);
        match lots
            .last_mut()
            .filter(|_| taken.iter().all(|&bytes| bytes <= room))
        {
            Some(lot) => lot.push(part),
            None => {
                lots.push(vec![part]);
                taken = own;
            }
        }
    }
    lots
}

/// The places of the cuboids, in up to `count` hands with about as many rows in each.
fn deal(parts: &[Part], count: usize) -> Vec<Vec<usize>> {
    let rows = |at: usize| parts.iter().map(|part| part.cuboids[at].rows).sum::<u64>();
    let cuboids = 0..parts[0].cuboids.len();
    let mut hands = vec![(0, Vec::new()); count.min(cuboids.len())];
    for at in cuboids.sorted_by_key(|&at| std::cmp::Reverse(rows(at))) {
        let (held, hand) = hands.iter_mut().min().expect("there is a hand");
        *held += rows(at);
        hand.push(at);
    }
    hands.into_iter().map(|(_, hand)| hand).collect()
}
