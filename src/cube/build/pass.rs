//! The pass over the facts. While one chunk is aggregated, the next is read and coded.

use std::collections::BTreeMap;
use std::ops::Range;

use datafusion::execution::memory_pool::MemoryReservation;
use itertools::Itertools;
use rayon::prelude::*;

use super::coder::{CodedBatch, Coder};
use super::dense::Addends;
use super::facts::Facts;
use super::layers::write_all;
use super::roots::Root;
use super::slices::too_large;
use crate::catalog::{InputRange, Part};
use crate::cube::cuboid::ValueIds;
use crate::cube::lattice::DimensionSet;
use crate::cube::measure::{Kind, State};
use crate::cube::{Cubes, Progress};
use crate::storage::Staging;
use crate::types::Result;

/// The most fact rows that a thread codes before they are aggregated.
pub const CHUNK_ROWS: usize = 1 << 18;

/// About this much of a build's time has passed when the last fact row has been read.
const READING_SHARE: f64 = 0.7;

/// Sorting and deriving need this many times the memory that the roots have when they are full.
const FINISHING_FACTOR: usize = 2;

pub struct Pass<'a, 'i> {
    ids: &'a mut ValueIds<'i>,
    coder: &'a Coder<'a>,
    facts: &'a Facts,
    staging: &'a Staging,
    progress: &'a dyn Progress,
    memory: MemoryReservation,
    memory_share: usize,
    roots: Vec<Root>,
    /// For each state, what has gone into the roots.
    inputs: Vec<InputRange>,
    /// The states that dense roots have a sum for.
    summed: Vec<usize>,
    parts: BTreeMap<u32, Vec<Part>>,
}

struct Chunk {
    /// Before any were dropped.
    fact_rows: usize,
    batches: Vec<CodedBatch>,
    counts: Vec<usize>,
}

impl<'a, 'i> Pass<'a, 'i> {
    pub fn new(
        cubes: &Cubes,
        coder: &'a Coder,
        facts: &'a Facts,
        ids: &'a mut ValueIds<'i>,
        staging: &'a Staging,
        progress: &'a dyn Progress,
    ) -> Self {
        let memory_share = cubes.memory_share();
        let memory = cubes.reservation("cube build");
        let (roots, inputs, parts) = Default::default();
        Self {
            ids,
            coder,
            facts,
            staging,
            progress,
            memory,
            memory_share,
            roots,
            inputs,
            summed: vec![0],
            parts,
        }
    }

    /// The parts of each segment, by its code. The pass is this stretch of the build's progress.
    pub fn run(mut self, stretch: Range<f64>) -> Result<BTreeMap<u32, Vec<Part>>> {
        let (coder, facts, threads) = (self.coder, self.facts, rayon::current_num_threads());
        // Two chunks are alive at once, and together take an eighth of the build's memory at most.
        let row_bytes = 4 * coder.axes.len() + 24 * coder.model.states.len();
        let quota = (self.memory_share / 16 / threads / row_bytes).clamp(1, CHUNK_ROWS);
        let read = || -> Result<Chunk> {
            let pieces = (0..threads).into_par_iter().map(|_| {
                let mut batches = Vec::new();
                let rows = facts.read(quota, |file, batch| {
                    coder.code(file, batch).map(|b| batches.push(b))
                })?;
                Ok((rows, batches))
            });
            let (rows, batches): (Vec<usize>, Vec<_>) =
                pieces.collect::<Result<Vec<_>>>()?.into_iter().unzip();
            let batches = batches.into_iter().flatten().collect();
            Ok(Chunk {
                fact_rows: rows.iter().sum(),
                batches,
                counts: coder.counts(),
            })
        };

        self.progress
            .report(format!("reading {} fact rows", facts.rows));
        let (mut chunk, mut done, mut reported) = (read()?, 0, std::time::Instant::now());
        while chunk.fact_rows > 0 {
            self.progress.check()?;
            let (added, next) = rayon::join(|| self.add(&chunk), read);
            added?;
            done += chunk.fact_rows;
            chunk = next?;
            if !self.reserve()? {
                // It was coded with the dictionaries that end with this part.
                self.add(&chunk)?;
                done += chunk.fact_rows;
                self.flush()?;
                chunk = read()?;
            }
            let share = READING_SHARE * done as f64 / facts.rows as f64;
            self.progress
                .advance(stretch.start + share * (stretch.end - stretch.start));
            if reported.elapsed().as_secs() >= 2 {
                self.progress
                    .report(format!("aggregated {done} of {} fact rows", facts.rows));
                reported = std::time::Instant::now();
            }
        }
        self.flush()?;
        Ok(self.parts)
    }

    /// Makes the roots of a new part, whose axes have so far had these `counts` of codes.
    fn start_part(&mut self, counts: &[usize]) -> Result<()> {
        let (coder, model) = (self.coder, self.coder.model);
        let cuboids = (0..model.record.cuboids.len()).map(|cuboid| model.cuboid(cuboid));
        let cuboids = cuboids.collect_vec();
        let rows = (self.facts.rows as usize).min(self.memory_share / 64);
        let root = |cuboid| Root::new(coder, cuboid, counts, rows);
        self.roots = DimensionSet::widest(&cuboids).map(root).try_collect()?;
        self.inputs = vec![InputRange::default(); model.states.len()];
        Ok(())
    }

    /// Widens the bounds on what has gone into each exact sum.
    fn note_inputs(&mut self, chunk: &Chunk) {
        let model = self.coder.model;
        for (at, state) in model
            .states
            .iter()
            .enumerate()
            .filter(|(_, state)| state.kind == Kind::Sum)
        {
            let nulls = model.state(&Kind::Nulls, &state.input);
            for batch in &chunk.batches {
                let values = batch.inputs[at].integers();
                let has_nulls = nulls.is_none_or(|nulls| !batch.inputs[nulls].integers().is_zero());
                self.inputs[at] = self.inputs[at].union(InputRange {
                    min: values.min,
                    max: values.max,
                    has_nulls,
                });
            }
        }
    }

    fn add(&mut self, chunk: &Chunk) -> Result<()> {
        if self.roots.is_empty() {
            self.start_part(&chunk.counts)?;
        }
        self.note_inputs(chunk);
        let model = self.coder.model;
        let counts = self
            .roots
            .iter()
            .map(|root| root.counts(self.coder, &chunk.counts))
            .collect_vec();
        let may_be_dense = |(root, counts): (&Root, &Vec<usize>)| {
            root.is_dense() || root.radixes(counts).is_some()
        };
        let is_sum = |state: &State| matches!(state.kind, Kind::Rows | Kind::Nulls | Kind::Sum);
        let is_dense =
            model.states.iter().all(is_sum) && self.roots.iter().zip(&counts).any(may_be_dense);
        let addends = is_dense.then(|| Addends::of(&chunk.batches, &mut self.summed));
        if let Some(addends) = &addends {
            let mut room = self.memory_share / 4;
            for (root, counts) in self.roots.iter_mut().zip(&counts) {
                root.prepare(counts, addends, &mut room)?;
            }
        }
        let roots = self.roots.par_iter_mut().zip(&counts).with_max_len(1);
        roots.try_for_each(|(root, counts)| root.add(&chunk.batches, counts, addends.as_ref()))
    }

    /// Accounts for the memory in use, and says whether the roots may grow further.
    fn reserve(&mut self) -> Result<bool> {
        let (lookups, values) = self.coder.bytes();
        let (fixed, roots) = (
            lookups + self.ids.bytes(),
            self.roots.iter().map(Root::bytes),
        );
        let all = fixed + FINISHING_FACTOR * (values + roots.sum::<usize>());
        if all <= self.memory_share && self.memory.try_resize(all).is_ok() {
            return Ok(true);
        }
        let held = self.memory.size().max(fixed);
        if fixed > self.memory_share / 4 * 3 || self.memory.try_resize(held).is_err() {
            return Err(too_large(self.coder.model, lookups));
        }
        Ok(false)
    }

    /// Writes what the roots hold as a part of each segment that they have rows of.
    fn flush(&mut self) -> Result<()> {
        let (model, roots) = (self.coder.model, std::mem::take(&mut self.roots));
        if roots.is_empty() {
            return Ok(());
        }
        self.progress.report(format!(
            "deriving and writing {} cuboids",
            model.record.cuboids.len()
        ));
        let joins = (model.declared()..).zip(&self.coder.references);
        let matched = joins
            .filter(|(_, references)| references.all_matched())
            .map(|(at, _)| at)
            .collect_vec();
        let sums = model
            .states
            .iter()
            .zip(&self.inputs)
            .filter(|(state, _)| state.kind == Kind::Sum);
        let inputs: BTreeMap<_, _> = sums
            .map(|(state, range)| (state.column.clone(), *range))
            .collect();
        let exchange = |at: usize| self.ids.exchange(at, self.coder.take_ids(at), self.staging);
        let ids: Vec<_> = (0..model.states.len()).map(exchange).try_collect()?;
        let parts = write_all(
            self.coder,
            roots,
            &ids,
            &matched,
            self.staging,
            self.progress,
        )?;
        self.coder.start_part();
        for (period, cuboids) in parts {
            self.parts.entry(period).or_default().push(Part {
                layout: model.record.layout,
                cuboids,
                inputs: inputs.clone(),
            });
        }
        Ok(())
    }
}
