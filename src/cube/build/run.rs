//! A build in three steps: what to read, the pass over it, and the change that publishes the result.

use std::collections::BTreeMap;

use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::facts::wanted_groups;
use super::gather::{Gathered, Gatherer};
use super::targets::Targets;
use super::{Brief, Request};
use crate::catalog::{CommitNumber, Consumed, Segment, Snapshot, Source, TimeRange, ValueFile};
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::{Edition, ValueIds, write_list};
use crate::cube::measure::Kind;
use crate::cube::publication::{Replacement, counted};
use crate::cube::{Cubes, Progress, Publication};
use crate::storage::{Address, RowGroup, Share, Staging};
use crate::types::Result;

/// The work of making segments from the rows that no fresh one holds. Its files are staged, so a
/// crash or a drop leaves only garbage for the sweep.
pub struct Build<'a> {
    cubes: &'a Cubes,
    pub edition: &'a Edition,
    commit: CommitNumber,
    request: Request,
    coverage: Coverage,
    targets: Targets,
    groups: Vec<RowGroup>,
    replaces_values: bool,
    staging: Staging,
}

/// What the pass over the facts has written.
pub struct Harvest {
    pub gathered: BTreeMap<TimeRange, Gathered>,
    /// What the lists of distinct values gain.
    pub values: Vec<ValueFile>,
    /// The tasks that workers ran for it.
    pub tasks: usize,
}

impl<'a> Build<'a> {
    /// None if nothing that `request` asks for is missing or stale.
    pub fn plan(
        cubes: &'a Cubes,
        edition: &'a Edition,
        snapshot: &Snapshot,
        mut request: Request,
    ) -> Result<Option<Self>> {
        let model = &edition.model;
        // New ids make every old bitmap meaningless, so all segments must go at once.
        let replaces_values = edition.has_lost_ids && !edition.built.has_sealed();
        if replaces_values {
            request.ranges.extend(edition.repairable());
        }
        let keeps = |segment: &Segment| request.keeps(model, segment);
        let coverage = Coverage::whole(cubes, edition, snapshot, keeps)?;
        let targets = Targets::new(edition, &coverage, &request);
        if targets.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            groups: wanted_groups(cubes, model, &coverage, &targets)?,
            commit: snapshot.commit(),
            staging: cubes.store.stage(),
            cubes,
            edition,
            request,
            coverage,
            targets,
            replaces_values,
        }))
    }

    /// The lists of distinct values whose ids stay.
    fn known_values(&self) -> &[ValueFile] {
        match self.replaces_values {
            true => &[],
            false => &self.edition.built.values,
        }
    }

    /// Makes the pass in this process.
    pub fn gather(&self, progress: &dyn Progress) -> Result<Harvest> {
        let (cubes, model) = (self.cubes, &self.edition.model);
        let gatherer = Gatherer {
            cubes,
            model,
            lookups: &self.coverage.lookups,
            targets: &self.targets,
            staging: &self.staging,
            progress,
        };
        let mut ids = ValueIds::take(cubes, model, self.known_values())?;
        let gathered = gatherer.gather(&self.groups, &mut ids)?;
        Ok(Harvest {
            gathered: gathered.into_iter().collect(),
            values: ids.finish(),
            tasks: 0,
        })
    }

    /// The facts to read and each lookup's files, if other machines can reach them all.
    pub fn addresses(&self) -> Option<(Share, Vec<Vec<Address>>)> {
        let (store, lookups) = (&self.cubes.store, self.coverage.lookups.iter());
        let lookups = lookups.map(|(_, list)| store.addresses(&list.files));
        store.share_of(&self.groups).zip(lookups.collect())
    }

    /// What other machines need to know to make the pass.
    pub fn brief(&self, lookups: Vec<Vec<Address>>) -> Result<Brief> {
        let brief = Brief {
            cube: self.edition.model.record.clone(),
            tables: self.edition.model.tables.clone(),
            lookups,
            targets: self.targets.outline(),
            values: self.known_values().to_vec(),
            ticket: self.staging.ticket(),
            proof: write_list(&self.staging, &DataType::Int64, [])?,
        };
        self.staging.sync().map(|()| brief)
    }

    /// Whether the facts' values need ids, for an exact distinct count.
    pub fn needs_ids(&self) -> bool {
        let mut states = self.edition.model.states.iter();
        states.any(|state| state.kind == Kind::Set)
    }

    /// Reads the lists that a pass starts from. The next try builds around a damaged one only if
    /// this process knows of it.
    pub fn find_damage(&self) {
        let uses = self.targets.growing.iter().flat_map(|old| &old.lookups);
        let values = self.known_values().iter().map(|list| &list.file);
        for list in values.chain(uses.map(|used| &used.keys)) {
            let _ = self.cubes.store.verify(list);
        }
    }

    pub fn publish(self, harvest: Harvest) -> Result<Publication> {
        let (model, facts) = (&self.edition.model, &self.coverage.facts);
        for &period in harvest.gathered.keys() {
            self.targets.admit(period);
        }
        let summary = self.summary(&harvest);
        let versions = facts.files.iter().map(|file| file.version);
        let seen = versions.sorted().collect_vec();
        let consumed = |used: Vec<u64>| match model.tables[0].source {
            Source::Managed => Consumed::Commit(self.commit),
            _ => Consumed::Files {
                seen: seen.clone(),
                used,
                givers: Vec::new(),
            },
        };
        let mut add = segments(&self.targets, harvest.gathered, consumed);
        add.extend(self.targets.remnants);
        for segment in &mut add {
            segment.sealed = self.request.seals(segment.range);
            segment.settle(self.cubes, model, facts)?;
            if segment.sealed {
                segment.lookups.clear();
            }
        }
        let replacement = Replacement {
            remove: self.targets.replaced,
            add,
            values: harvest.values,
            replaces_values: self.replaces_values,
        };
        Ok(replacement.publish(model.record.oid, Some(self.staging), summary))
    }

    fn summary(&self, harvest: &Harvest) -> String {
        let parts = harvest.gathered.values().flat_map(|period| &period.parts);
        let files = parts.flat_map(|part| &part.cuboids);
        let facts = self.groups.iter().map(|group| group.rows as usize).sum();
        let workers = match harvest.tasks {
            0 => String::new(),
            tasks => format!(" by {} on workers", counted(tasks, "task")),
        };
        format!(
            "built {} from {}{workers}: {} cuboid rows in {}",
            counted(self.targets.periods().len(), "segment"),
            counted(facts, "fact row"),
            files.clone().map(|file| file.rows).sum::<u64>(),
            bytesize::ByteSize(files.map(|file| file.bytes).sum())
        )
    }
}

/// The record of each period and gap. `consumed` is given the versions of the files that gave it rows.
fn segments(
    targets: &Targets,
    mut gathered: BTreeMap<TimeRange, Gathered>,
    consumed: impl Fn(Vec<u64>) -> Consumed,
) -> Vec<Segment> {
    let gap = |range: TimeRange, used: Vec<u64>| Segment {
        range,
        gap: true,
        sealed: false,
        consumed: consumed(used),
        lookups: Vec::new(),
        parts: Vec::new(),
        built_at: chrono::Utc::now().timestamp_micros(),
    };
    let periods = targets
        .periods()
        .into_iter()
        .enumerate()
        .map(|(code, range)| {
            let Gathered {
                parts,
                sources,
                lookups,
            } = gathered.remove(&range).unwrap_or_default();
            let mut segment = Segment {
                gap: false,
                lookups,
                parts,
                ..gap(range, sources)
            };
            if let Some(old) = targets.growing.get(code) {
                segment.consumed = segment.consumed.union(&old.consumed);
                segment.parts.splice(..0, old.parts.iter().cloned());
                if segment.lookups.is_empty() {
                    segment.lookups.clone_from(&old.lookups);
                }
            }
            segment
        });
    let gaps = targets
        .gaps()
        .into_iter()
        .map(|range| gap(range, Vec::new()));
    periods.chain(gaps).collect()
}
