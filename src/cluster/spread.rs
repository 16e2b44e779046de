//! Cuts a build into errands for workers. Only the names and sizes of files pass through here.
//!
//! Each share of the facts gives a part of every segment that it has rows of. The parts of a segment
//! are then joined, as far as a worker's memory allows, with its cuboids dealt out among the workers.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Cluster;
use crate::catalog::{Part, TimeRange};
use crate::cube::{
    Brief, Build, Done, Errand, Gathered, Harvest, Model, Progress, counted, fitting_lots,
};
use crate::storage::Share;
use crate::types::{Result, SqlState};

struct Foreman<'a> {
    cluster: &'a Cluster,
    brief: Brief,
    progress: &'a dyn Progress,
    tasks: usize,
}

impl Cluster {
    /// Has workers make a build's pass, unless the rows are few or they cannot reach a table.
    pub fn gather(&self, build: &Build, progress: &dyn Progress) -> Result<Option<Harvest>> {
        let addresses = build.addresses();
        let Some((facts, lookups)) =
            addresses.filter(|(facts, _)| self.is_worth_sending(facts.rows()))
        else {
            return Ok(None);
        };
        let count = self.share_count(facts.rows(), self.awaited_cores(progress)?);
        let foreman = Foreman {
            cluster: self,
            brief: build.brief(lookups)?,
            progress,
            tasks: 0,
        };
        let harvest = foreman.gather(build, facts, count).inspect_err(|error| {
            if error.state == SqlState::DATA_CORRUPTED {
                build.find_damage();
            }
        });
        harvest.map(Some)
    }
}

impl Foreman<'_> {
    /// Cuts `facts` into `count` shares.
    fn gather(mut self, build: &Build, facts: Share, count: usize) -> Result<Harvest> {
        let (shares, known) = (facts.cut(count), self.brief.values.len());
        if build.needs_ids() {
            self.number_values(&shares)?;
        }
        let gathering = shares.into_iter().map(Errand::Gather).collect();
        let done = self.run("aggregating the facts", 0.2, gathering)?;
        let room = done.iter().map(|done| done.room).min().unwrap_or(0);
        let pieces = done.into_iter().flat_map(|done| done.gathered);
        let mut gathered = self.join_pieces(pieces.into_group_map().into_iter().collect())?;
        while self.join_parts(&build.edition.model, &mut gathered, room, count)? {}
        Ok(Harvest {
            gathered,
            values: self.brief.values.split_off(known),
            tasks: self.tasks,
        })
    }

    /// Adds to the brief the lists that give an id to each new value of a distinct count.
    fn number_values(&mut self, shares: &[Share]) -> Result<()> {
        let values = |done: Vec<Done>| done.into_iter().flat_map(|done| done.values);
        let listing = shares.iter().cloned().map(Errand::ListValues).collect();
        let lists = self.run("listing distinct values", 0.0, listing)?;
        let numbering = Errand::NumberValues(values(lists).collect());
        let new = self.run("giving them ids", 0.15, vec![numbering])?;
        self.brief.values.extend(values(new));
        Ok(())
    }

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
        self.cluster
            .run_errands(&self.brief, errands, self.progress)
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
            for lot in fitting_lots(model, std::mem::take(&mut segment.parts), room) {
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
