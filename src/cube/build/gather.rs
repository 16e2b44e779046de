//! Reads some row groups of the facts, in as many passes as the lookups call for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::coder::Coder;
use super::facts::Facts;
use super::pass::{CHUNK_ROWS, Pass};
use super::slices::passes;
use super::star::Star;
use super::targets::Targets;
use crate::catalog::{LookupUse, Part, TimeRange, ValueFile};
use crate::cube::coverage::LookupDigests;
use crate::cube::cuboid::{ValueIds, write_list};
use crate::cube::{Cubes, Model, Progress};
use crate::storage::{FileList, RowGroup, Staging};
use crate::types::Result;

/// What some fact rows add to the segment of one period.
#[derive(Default, Serialize, Deserialize)]
pub struct Gathered {
    pub parts: Vec<Part>,
    /// The versions of the files that gave them. Sorted.
    pub sources: Vec<u64>,
    /// What they and the segment's earlier rows take from each lookup.
    pub lookups: Vec<LookupUse>,
}

pub struct Gatherer<'a> {
    pub cubes: &'a Cubes,
    pub model: &'a Arc<Model>,
    pub lookups: &'a [(usize, Arc<FileList>)],
    pub targets: &'a Targets,
    pub staging: &'a Staging,
    pub progress: &'a dyn Progress,
}

impl Gatherer<'_> {
    /// Gives `visit` each pass, with its stretch of the progress.
    fn each_pass(
        &self,
        groups: &[RowGroup],
        mut visit: impl FnMut(&Coder, &Facts, Range<f64>) -> Result<()>,
    ) -> Result<()> {
        let passes = passes(self.cubes, self.model, self.lookups)?;
        let share = |done: usize| done as f64 / passes.len() as f64;
        for (done, slices) in passes.iter().enumerate() {
            let star = Star::load(self.cubes, self.model, self.lookups, slices)?;
            let coder = Coder::new(self.cubes, self.model, &star, self.targets)?;
            let facts = Facts::new(self.model, self.targets, groups)?;
            visit(&coder, &facts, share(done)..share(done + 1))?;
        }
        Ok(())
    }

    /// Aggregates the rows, for each period that has any.
    pub fn gather(
        &self,
        groups: &[RowGroup],
        ids: &mut ValueIds,
    ) -> Result<Vec<(TimeRange, Gathered)>> {
        let (mut parts, mut sources) = (BTreeMap::<u32, Vec<Part>>::new(), BTreeSet::new());
        // By period and join, the sorted fingerprints of the keys referred to.
        let mut keys: BTreeMap<(u32, usize), Vec<i64>> = BTreeMap::new();
        self.each_pass(groups, |coder, facts, stretch| {
            let pass = Pass::new(self.cubes, coder, facts, ids, self.staging, self.progress);
            for (period, written) in pass.run(stretch)? {
                parts.entry(period).or_default().extend(written);
            }
            sources.append(&mut coder.sources.lock());
            for (join, references) in coder.references.iter().enumerate() {
                for (period, new) in (0..).zip(references.keys(&coder.star.joins[join].rows)?) {
                    let all = keys.entry((period, join)).or_default();
                    *all = all.iter().copied().merge(new).dedup().collect();
                }
            }
            Ok(())
        })?;

        let (periods, mut all) = (self.targets.periods(), Vec::new());
        let digests = if sources.is_empty() {
            Vec::new()
        } else {
            self.digests()?
        };
        for (period, sources) in &sources.into_iter().chunk_by(|(period, _)| *period) {
            let old = self.targets.growing.get(period as usize);
            let record =
                |((join, files), digests): (&(usize, Arc<FileList>), &Arc<LookupDigests>)| {
                    let keys = keys.remove(&(period, *join)).unwrap_or_default();
                    let earlier = old.and_then(|old| old.lookups.get(*join));
                    digests.record_use(self.cubes, files, keys, earlier, self.staging)
                };
            let gathered = Gathered {
                parts: parts.remove(&period).unwrap_or_default(),
                sources: sources.map(|(_, version)| version).collect(),
                lookups: self
                    .lookups
                    .iter()
                    .zip(&digests)
                    .map(record)
                    .try_collect()?,
            };
            all.push((periods[period as usize], gathered));
        }
        Ok(all)
    }

    fn digests(&self) -> Result<Vec<Arc<LookupDigests>>> {
        let digests = self.lookups.par_iter().map(|(join, files)| {
            let used = self.model.used_columns(join + 1);
            LookupDigests::of(self.cubes, self.model, *join, used, files)
        });
        digests.collect()
    }

    /// Lists the values that the rows give to exact distinct counts. One may be in several lists.
    pub fn list_values(&self, groups: &[RowGroup]) -> Result<Vec<ValueFile>> {
        let mut lists = Vec::new();
        self.each_pass(groups, |coder, facts, _| {
            loop {
                self.progress.check()?;
                let rows =
                    facts.read(CHUNK_ROWS, |file, batch| coder.code(file, batch).map(drop))?;
                if rows > 0 && coder.bytes().1 < self.cubes.memory_share() / 4 {
                    continue;
                }
                for (at, state) in self.model.states.iter().enumerate() {
                    let own = coder.take_ids(at);
                    if own.count() > 1 {
                        lists.push(ValueFile {
                            column: state.column.clone(),
                            file: write_list(self.staging, &state.input_type, [own.values()])?,
                        });
                    }
                }
                coder.start_part();
                if rows == 0 {
                    return Ok(());
                }
            }
        })?;
        Ok(lists)
    }
}
