//! What the files of a part hold, in terms of the cube's definition as it is now.
//!
//! `ALTER CUBE` rewrites no file. Each part names the layout that it was built with, and goes on
//! serving the queries that need nothing else.

use itertools::Itertools;

use super::{Dimension, Model};
use crate::catalog::{Built, Cube, LookupUse, Segment, StoredLayout};
use crate::cube::algebra::column_of;
use crate::cube::lattice::DimensionSet;
use crate::cube::measure::State;

/// Earlier layouts that are kept though no part has them. A build of an older one starts again.
const RECENT_LAYOUTS: u32 = 8;

#[derive(Clone, Debug)]
pub struct Layout {
    pub number: u32,
    pub cuboids: Vec<StoredCuboid>,
    /// For each of the cube's states, whether the files have it.
    pub states: Vec<bool>,
}

/// One file of a part. A dimension that has since been dropped is left out.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredCuboid {
    pub set: DimensionSet,
    /// In the file's order.
    pub dimensions: Vec<usize>,
    /// How many of those, from the first, the rows are sorted by.
    pub sorted: usize,
}

impl Layout {
    /// The layouts that a record knows. The last is the one that it builds.
    pub(super) fn all(record: &Cube, dimensions: &[Dimension], states: &[State]) -> Vec<Self> {
        let earlier = record.earlier_layouts.iter().map(|(&number, stored)| {
            let place = |name: &String| dimensions.iter().position(|d| d.column == *name);
            let cuboid = |names: &Vec<String>| StoredCuboid::new(names.iter().map(place));
            Self {
                number,
                cuboids: stored.cuboids.iter().map(cuboid).collect(),
                states: states
                    .iter()
                    .map(|s| stored.states.contains(&s.column))
                    .collect(),
            }
        });
        let cuboid = |order: &Vec<u8>| StoredCuboid::new(order.iter().map(|&at| Some(at.into())));
        let current = Self {
            number: record.layout,
            cuboids: record.cuboids.iter().map(cuboid).collect(),
            states: vec![true; states.len()],
        };
        earlier.chain([current]).collect()
    }

    /// The places of the files that have all of these dimensions.
    pub fn covering(&self, needed: DimensionSet) -> impl Iterator<Item = usize> {
        self.cuboids
            .iter()
            .positions(move |cuboid| cuboid.set.covers(needed))
    }
}

impl StoredCuboid {
    fn new(order: impl Iterator<Item = Option<usize>> + Clone) -> Self {
        Self {
            set: order.clone().flatten().collect(),
            sorted: order.clone().while_some().count(),
            dimensions: order.flatten().collect(),
        }
    }
}

impl Model {
    /// The place in [`Self::layouts`] of the one with this number.
    pub fn layout(&self, number: u32) -> Option<usize> {
        self.layouts
            .iter()
            .rposition(|layout| layout.number == number)
    }

    /// The layout that is built now.
    pub fn current_layout(&self) -> &Layout {
        self.layouts.last().expect("a model has a layout")
    }

    /// Whether a segment has a part that was built before the cube was last altered.
    pub fn is_outdated(&self, segment: &Segment) -> bool {
        segment
            .parts
            .iter()
            .any(|part| part.layout != self.record.layout)
    }

    /// Whether a segment is never built again unasked.
    pub fn is_final(&self, segment: &Segment) -> bool {
        segment.sealed || self.options.is_as_built
    }

    /// The places in the schema of the lookup's columns that a segment used, if they all still exist.
    pub fn used_by(&self, join: usize, used: &LookupUse) -> Option<Vec<usize>> {
        let Some(numbers) = &used.columns else {
            return Some(self.used_columns(join + 1));
        };
        let place = |number: &i16| {
            let name = &self.tables[join + 1].numbered(*number)?.name;
            self.schema
                .maybe_index_of_column(&column_of(join + 1, name))
        };
        numbers.iter().map(place).collect()
    }

    /// Gives `record`, which follows this model's, the next layout.
    pub(super) fn start_layout(&self, built: &Built, record: &mut Cube) {
        let parts = built.segments.iter().flat_map(|segment| &segment.parts);
        let used = parts.map(|part| part.layout).unique().collect_vec();
        // A build that is under way may yet publish a recent one.
        let is_recent = |number: u32| self.record.layout - number < RECENT_LAYOUTS;
        record
            .earlier_layouts
            .retain(|number, _| used.contains(number) || is_recent(*number));
        record
            .earlier_layouts
            .insert(record.layout, self.stored_layout());
        record.layout += 1;
    }

    /// The layout that this definition builds.
    pub(super) fn stored_layout(&self) -> StoredLayout {
        let name = |&at: &u8| self.dimensions[usize::from(at)].column.clone();
        let cuboids = self.record.cuboids.iter();
        StoredLayout {
            cuboids: cuboids
                .map(|order| order.iter().map(name).collect())
                .collect(),
            states: self
                .states
                .iter()
                .map(|s| s.column.clone())
                .sorted()
                .collect(),
        }
    }

    /// This model, offering a query only what `layout` has, if that is less than everything. A new
    /// dimension or measure can then not draw a query away from the old segments that answer it.
    pub(super) fn within(&self, layout: &Layout) -> Option<Self> {
        let is_stored = |at: usize| layout.cuboids.iter().any(|cuboid| cuboid.set.contains(at));
        let hidden_dimensions = (0..self.declared())
            .filter(|&at| !is_stored(at))
            .collect_vec();
        let hidden_states = layout.states.iter().positions(|has| !has).collect_vec();
        (hidden_dimensions.len() + hidden_states.len() > 0).then(|| Self {
            hidden_dimensions,
            hidden_states,
            ..self.clone()
        })
    }
}
