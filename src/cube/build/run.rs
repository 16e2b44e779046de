//! Runs a build from the first fact row to the change that publishes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, Int64Array};
use itertools::Itertools;
use rayon::prelude::*;

use super::coder::Coder;
use super::facts::Facts;
use super::pass::Pass;
use super::star::Star;
use super::targets::{Request, Targets};
use crate::catalog::{Change, Consumed, LookupUse, Part, Segment, Snapshot, Source, ValueFile};
use crate::cube::Cubes;
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::{Edition, write_list};
use crate::storage::Staging;
use crate::types::Result;

/// How a build tells of its progress, and learns that it should stop.
pub trait Progress: Sync {
    fn report(&self, message: String);

    /// An error if the build is no longer wanted.
    fn check(&self) -> Result<()>;
}

/// New segments whose files are synced. They exist once `change` is committed, and are garbage if
/// this is dropped first.
pub struct Publication {
    pub change: Change,
    pub staging: Staging,
    pub summary: String,
}

/// Builds what `request` asks for and is missing or stale, if anything is.
pub fn build(
    cubes: &Cubes,
    edition: &Edition,
    snapshot: &Snapshot,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let coverage = Coverage::whole(cubes, edition, snapshot)?;
    let targets = Targets::new(edition, &coverage, request);
    if targets.is_empty() {
        return Ok(None);
    }
    let model = &edition.model;
    let star = Star::load(cubes, model, &coverage)?;
    let coder = Coder::new(cubes, edition, &star, &targets)?;
    let known_ids = coder
        .value_ids
        .iter()
        .map(|ids| ids.read().count())
        .collect_vec();
    let facts = Facts::new(cubes, model, &coverage.facts, &targets)?;
    let staging = cubes.store.stage();
    let mut parts = Pass::new(cubes, &coder, &facts, &staging, progress).run()?;

    let mut add = targets.remnants.clone();
    let sources = coder.sources.lock().iter().copied().into_group_map();
    let segment = |range, used: Option<&Vec<u64>>| {
        let consumed = match model.tables[0].source {
            Source::Managed => Consumed::Commit(snapshot.commit()),
            _ => Consumed::Files {
                seen: coverage
                    .facts
                    .files
                    .iter()
                    .map(|file| file.version)
                    .sorted()
                    .collect(),
                used: used.cloned().unwrap_or_default(),
            },
        };
        let built_at = chrono::Utc::now().timestamp_micros();
        Segment {
            range,
            gap: true,
            consumed,
            lookups: Vec::new(),
            parts: Vec::new(),
            built_at,
        }
    };
    add.extend(targets.gaps().into_iter().map(|range| segment(range, None)));
    let periods = targets.periods();
    let summary = summary(periods.len(), &parts);
    for (period, range) in (0..).zip(periods) {
        let used = sources.get(&period);
        let lookups = match used {
            Some(_) => lookup_uses(&coder, &coverage, period, &staging)?,
            None => Vec::new(),
        };
        let parts = parts.remove(&period).unwrap_or_default();
        add.push(Segment {
            gap: false,
            lookups,
            parts,
            ..segment(range, used)
        });
    }

    let mut values = Vec::new();
    for ((state, ids), known) in model.states.iter().zip(&coder.value_ids).zip(known_ids) {
        let all = ids.read().values()?;
        if all.len() > known {
            let file = write_list(&staging, all.slice(known, all.len() - known))?;
            values.push(ValueFile {
                column: state.column.clone(),
                file,
            });
        }
    }
    staging.sync()?;
    let change = Change::Publish {
        cube: model.record.oid,
        remove: targets.replaced.clone(),
        add,
        values,
    };
    Ok(Some(Publication {
        change,
        staging,
        summary,
    }))
}

fn summary(segments: usize, parts: &BTreeMap<u32, Vec<Part>>) -> String {
    let files = parts.values().flatten().flat_map(|part| &part.cuboids);
    let (rows, bytes) = files.fold((0, 0), |(rows, bytes), file| {
        (rows + file.rows, bytes + file.bytes)
    });
    let plural = if segments == 1 { "" } else { "s" };
    format!(
        "built {segments} segment{plural}: {rows} cuboid rows in {}",
        bytesize::ByteSize(bytes)
    )
}

fn lookup_uses(
    coder: &Coder,
    coverage: &Coverage,
    period: u32,
    staging: &Staging,
) -> Result<Vec<LookupUse>> {
    let uses = coverage.lookups.par_iter().map(|(join, files)| {
        let rows = &coder.star.joins[*join].rows;
        let keys = coder.references[*join].keys(rows, period as usize);
        let digest = rows.digest(&keys);
        Ok(LookupUse {
            version: files.version,
            keys: write_list(staging, Arc::new(Int64Array::from(keys)))?,
            digest,
        })
    });
    uses.collect()
}
