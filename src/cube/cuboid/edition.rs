//! A cube as one snapshot has it.

use std::sync::Arc;

use itertools::Itertools;

use super::{Merged, load_domain, load_value_ids};
use crate::catalog::{Built, Cube, CuboidFile, FileName, InputRange, Part, Segment, TimeRange};
use crate::cube::model::{Layout, StoredCuboid};
use crate::cube::{Cubes, Model};
use crate::ops::Dictionary;
use crate::storage::{Owner, Store};
use crate::types::{Result, SqlState};

/// A cube's model together with what has been built for it.
#[derive(Clone)]
pub struct Edition {
    pub model: Arc<Model>,
    pub built: Arc<Built>,
    pub(in crate::cube) owner: Owner,
    /// The store's count of damaged files when this was made.
    pub(in crate::cube) known_damage: u64,
    /// Whether a list of a distinct count's values is damaged.
    pub(in crate::cube) has_lost_ids: bool,
    /// For each segment, or empty if nothing is damaged.
    damage: Vec<Option<FileName>>,
}

impl Edition {
    pub fn new(model: Arc<Model>, built: Arc<Built>, store: &Store) -> Self {
        let known_damage = store.damage_count();
        let is_damaged = |file: &&FileName| known_damage > 0 && store.is_damaged(file);
        let lost_ids = built
            .values
            .iter()
            .map(|values| &values.file)
            .find(is_damaged);
        let damage_in = |segment: &Arc<Segment>| {
            // A sealed segment's bitmaps can still be counted, though no value can join them.
            let ids = lost_ids.filter(|_| !segment.sealed && !segment.gap);
            segment.file_names().find(is_damaged).or(ids).cloned()
        };
        let parts = built.segments.iter().flat_map(|segment| &segment.parts);
        let files = parts.map(|part| &part.cuboids[0].file.0).join(" ");
        let Cube { oid, layout, .. } = *model.record;
        Self {
            owner: Owner::named(&format!("{} {layout} {known_damage} {files}", oid.0)),
            damage: match known_damage {
                0 => Vec::new(),
                _ => built.segments.iter().map(damage_in).collect(),
            },
            has_lost_ids: lost_ids.is_some(),
            known_damage,
            model,
            built,
        }
    }

    /// A cube that is only thought of.
    pub fn draft(model: Arc<Model>, store: &Store) -> Arc<Self> {
        Arc::new(Self {
            owner: Owner::named(&model.record.statement),
            ..Self::new(model, Arc::default(), store)
        })
    }

    /// This with each model that offers only what some of its parts have.
    pub fn narrower(&self) -> impl Iterator<Item = Arc<Self>> {
        let models = self.model.narrower.iter();
        let used =
            models.filter(|(layout, _)| self.parts().any(|(_, part)| part.layout == *layout));
        used.map(|(_, model)| {
            Arc::new(Self {
                model: model.clone(),
                ..self.clone()
            })
        })
    }

    /// A file that the segment at this place needs, and that has been found damaged.
    pub fn damage_in(&self, segment: usize) -> Option<&FileName> {
        self.damage.get(segment)?.as_ref()
    }

    /// The ranges of the damaged segments that can be built again.
    pub fn repairable(&self) -> impl Iterator<Item = TimeRange> {
        let segments = self.built.segments.iter().zip(&self.damage);
        let damaged = segments.filter(|(segment, damage)| damage.is_some() && !segment.sealed);
        damaged.map(|(segment, _)| segment.range)
    }

    /// Fails if the segment at this place is damaged. Only a sealed one is read all the same.
    pub fn check_intact(&self, segment: usize) -> Result<()> {
        let Some(file) = self.damage_in(segment) else {
            return Ok(());
        };
        let range = self.model.range_text(self.built.segments[segment].range)?;
        Err(SqlState::DATA_CORRUPTED
            .error(format!(
                "file \"{}\" of sealed segment {range} of cube \"{}\" is damaged",
                file.0,
                self.model.name()
            ))
            .detail("Its raw rows have expired or were not shipped, so it cannot be built again.")
            .hint("Copy the file from a backup into the data folder, and restart the server."))
    }

    /// Every part, with the place of its segment.
    pub fn parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        let segments = self.built.segments.iter().enumerate();
        segments.flat_map(|(at, segment)| segment.parts.iter().map(move |part| (at, part)))
    }

    /// The rows of a layout's cuboid, in all the parts that have that layout.
    pub fn rows(&self, layout: &Layout, cuboid: usize) -> u64 {
        let parts = self
            .parts()
            .filter(|(_, part)| part.layout == layout.number);
        parts.map(|(_, part)| part.cuboids[cuboid].rows).sum()
    }

    /// The files that have exactly the dimensions of one of the cube's cuboids.
    pub fn files_of(&self, cuboid: usize) -> impl Iterator<Item = &CuboidFile> {
        let (model, wanted) = (&self.model, self.model.cuboid(cuboid));
        let place = |layout: &Layout| {
            let is_it =
                |stored: &StoredCuboid| stored.set == wanted && stored.sorted == wanted.count();
            layout.cuboids.iter().rposition(is_it)
        };
        let places = model.layouts.iter().map(place).collect_vec();
        self.parts()
            .filter_map(move |(_, part)| Some(&part.cuboids[places[model.layout(part.layout)?]?]))
    }

    /// Whether no part was built without an exact sum.
    pub fn is_in_every_part(&self, state: usize) -> bool {
        let column = &self.model.states[state].column;
        self.parts()
            .all(|(_, part)| part.inputs.contains_key(column))
    }

    /// What went into an exact sum, in any part.
    pub fn inputs(&self, state: usize) -> InputRange {
        let column = &self.model.states[state].column;
        let ranges = self
            .parts()
            .filter_map(|(_, part)| part.inputs.get(column).copied());
        ranges.fold(InputRange::default(), InputRange::union)
    }

    /// The values that a dimension has in any part.
    pub fn merged(&self, cubes: &Cubes, dimension: usize) -> Result<Arc<Merged>> {
        cubes.cache.get(self.owner, dimension as u64, || {
            let model = &self.model;
            let is_stored = |layout: &Layout| {
                dimension >= model.declared()
                    || layout
                        .cuboids
                        .iter()
                        .any(|cuboid| cuboid.set.contains(dimension))
            };
            let is_stored = model.layouts.iter().map(is_stored).collect_vec();
            let domains = self.parts().map(|(segment, part)| {
                let has = model.layout(part.layout).is_some_and(|at| is_stored[at]);
                let is_readable = has && self.damage_in(segment).is_none();
                is_readable
                    .then(|| load_domain(cubes, model, part, dimension))
                    .transpose()
            });
            let domains: Vec<_> = domains.try_collect()?;
            Merged::of(&domains, &model.dimensions[dimension].data_type)
        })
    }

    /// The ids in a distinct count's bitmaps, unless they are too many to hold.
    pub fn value_ids(&self, cubes: &Cubes, state: usize) -> Result<Option<Arc<Dictionary>>> {
        load_value_ids(cubes, &self.model, &self.built.values, state)
    }
}
