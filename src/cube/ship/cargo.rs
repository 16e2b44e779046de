//! Gathers what an export ships, as files of the store and a manifest that names them.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::cut::Cutter;
use super::lookups::{Copier, tables};
use super::manifest::ShippedSegment;
use super::{Manifest, Referred, Slice};
use crate::catalog::{Origin, Part, Segment, Snapshot, StoredLayout, TimeRange};
use crate::cube::model::Layout;
use crate::cube::{Coverage, Cubes, Edition, Model, Progress};
use crate::storage::Staging;
use crate::types::{Result, SqlState};

pub struct Cargo {
    pub(super) manifest: Manifest,
    /// The files that were written for this export alone.
    pub(super) _staging: Staging,
}

impl Model {
    /// What a bundle of this cube, or of a slice of it, is known by.
    pub fn origin(&self, slice: Option<&Slice>) -> Origin {
        Origin {
            facts: self.tables[0].identity,
            cube: self.record.oid,
            name: self.name().into(),
            slice: slice.map(Slice::text),
        }
    }
}

impl Slice {
    /// Refuses a slice that no cuboid could be cut to.
    pub fn check_stored(&self, model: &Model) -> Result<()> {
        if !self.kept(model.current_layout()).is_empty() {
            return Ok(());
        }
        let (name, list) = (model.name(), model.labels(self.dimensions.iter()));
        Err(SqlState::NOT_IN_PREREQUISITE_STATE
            .error(format!("no cuboid of cube \"{name}\" has all of {list}"))
            .hint(format!(
                "Add one with ALTER CUBE ... ADD AGGREGATION GROUP (INCLUDES (...) MANDATORY ({list}))."
            )))
    }
}

impl Cargo {
    /// A slice comes with, for each join, the lookup rows to take if any.
    pub fn gather(
        cubes: &Cubes,
        edition: &Edition,
        snapshot: &Snapshot,
        slice: Option<(&Slice, &[Option<Referred>])>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (model, staging) = (&*edition.model, cubes.store.stage());
        let (slice, referred) = slice.unzip();
        let kept = |layout: &Layout| match slice {
            Some(slice) => slice.kept(layout),
            None => (0..layout.cuboids.len()).collect(),
        };
        let layouts = model.layouts.iter();
        let layouts: BTreeMap<_, _> = layouts.map(|own| (own.number, (own, kept(own)))).collect();
        let has_cuboids = |part: &Part| !layouts[&part.layout].1.is_empty();

        let (exact, mut empty) = exact_segments(cubes, edition, snapshot)?;
        let mut cutter = slice.map(|slice| Cutter::new(cubes, model, slice, &staging, progress));
        let mut segments = Vec::new();
        for segment in exact.iter().filter(|own| own.parts.iter().all(has_cuboids)) {
            let mut parts = Vec::new();
            for part in &segment.parts {
                let (layout, kept) = &layouts[&part.layout];
                parts.extend(match &mut cutter {
                    Some(cutter) => cutter.cut(part, layout, kept)?,
                    None => Some(part.clone()),
                });
            }
            match parts.is_empty() {
                true => empty.push(segment.range),
                false => segments.push(ShippedSegment {
                    range: segment.range,
                    parts,
                    built_at: segment.built_at,
                }),
            }
        }
        drop(cutter);
        segments.extend(
            TimeRange::union(empty)
                .into_iter()
                .map(|range| ShippedSegment {
                    range,
                    parts: Vec::new(),
                    built_at: 0,
                }),
        );
        segments.sort_by_key(|segment| segment.range);

        let mut definition = Model::definition(&model.record)?;
        slice.inspect(|slice| slice.restrict(&mut definition));
        let derived = model.scalars(&definition.derived, "derived column", &cubes.state)?;
        let copier = Copier {
            cubes,
            model,
            snapshot,
            derived: &derived,
            staging: &staging,
            progress,
        };
        let copy = |join: usize| match referred.map(|all| all[join].as_ref()) {
            Some(None) => Ok(None),
            rows => copier.copy(join + 1, rows.flatten()).map(Some),
        };
        let (current, orders) = (model.record.layout, &model.record.cuboids);
        let parts = segments.iter().flat_map(|segment| &segment.parts);
        let earlier = parts.map(|part| part.layout).filter(|&own| own != current);
        let stored = |number: u32| {
            let (layout, kept) = &layouts[&number];
            (number, stored_layout(model, layout, kept, slice.is_some()))
        };
        let manifest = Manifest {
            origin: model.origin(slice),
            statement: definition.stored_text()?,
            tables: tables(model, snapshot, &derived),
            stored_dimensions: (model.dimensions.iter().map(|own| own.column.clone())).collect(),
            stored_states: model.states.iter().map(|own| own.column.clone()).collect(),
            layout: current,
            cuboids: (layouts[&current].1.iter().map(|&at| orders[at].clone())).collect(),
            earlier_layouts: earlier.unique().map(stored).collect(),
            segments,
            lookups: (0..model.joins.len()).map(copy).try_collect()?,
            sources: BTreeMap::new(),
        };
        Ok(Self {
            manifest,
            _staging: staging,
        })
    }
}

/// The segments that hold every row of their times, and the times that are known to have no row.
fn exact_segments<'a>(
    cubes: &Cubes,
    edition: &'a Edition,
    snapshot: &Snapshot,
) -> Result<(Vec<&'a Segment>, Vec<TimeRange>)> {
    let coverage = match edition.model.options.is_as_built {
        true => Coverage::as_built(cubes, edition, snapshot, |_| true)?,
        false => Coverage::whole(cubes, edition, snapshot, |_| true)?,
    };
    let holders = coverage.holders(edition).map(AsRef::as_ref);
    let exact = holders.filter(|own: &&Segment| coverage.holds(own.range));
    let exact = exact.collect_vec();
    let sides = [TimeRange::NULL, TimeRange::NOT_NULL];
    let mut holes = (sides.map(|side| side.subtract(exact.iter().map(|own| own.range)))).concat();
    holes.retain(|&hole| coverage.holds(hole));
    Ok((exact, holes))
}

/// What the shipped files of an earlier layout hold. Those that are cut lose dropped dimensions.
fn stored_layout(model: &Model, layout: &Layout, kept: &[usize], is_cut: bool) -> StoredLayout {
    let mut stored = model.record.earlier_layouts[&layout.number].clone();
    if is_cut {
        let name = |&at: &usize| model.dimensions[at].column.clone();
        let names = |&at: &usize| layout.cuboids[at].dimensions.iter().map(name).collect();
        stored.cuboids = kept.iter().map(names).collect();
    }
    stored
}
