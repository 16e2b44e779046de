//! A cube as one snapshot has it, and its dimensions' values across all of its segments.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use itertools::Itertools;

use super::{load_dimension, load_value_ids};
use crate::catalog::{Built, InputRange, Part};
use crate::cube::{Cubes, Model};
use crate::ops::{Dictionary, SortedValues, integers};
use crate::storage::{Cached, Owner};
use crate::types::Result;

/// A cube's model together with what has been built for it.
pub struct Edition {
    pub model: Arc<Model>,
    pub built: Arc<Built>,
    pub(in crate::cube) owner: Owner,
}

/// The values that a dimension has in any part, ascending and ending with NULL.
pub struct Merged {
    pub values: ArrayRef,
    pub ordered: Ordered,
    /// For each part, the place in `values` of each of its codes; none where that is the code.
    pub maps: Vec<Option<Vec<u32>>>,
}

/// The values before the NULL, in a form that can be searched.
pub enum Ordered {
    Integers(Vec<i64>),
    Text(StringViewArray),
    Other,
}

impl Cached for Merged {
    fn bytes(&self) -> usize {
        let maps: usize = self.maps.iter().flatten().map(Vec::len).sum();
        self.values.get_array_memory_size() + 8 * self.values.len() + 4 * maps
    }
}

impl Edition {
    pub fn new(model: Arc<Model>, built: Arc<Built>) -> Self {
        let parts = built.segments.iter().flat_map(|segment| &segment.parts);
        let files = parts
            .map(|part| &part.cuboids[0].file)
            .chain(built.values.iter().map(|v| &v.file));
        let owner = Owner::named(&format!(
            "{} {}",
            model.record.oid.0,
            files.map(|file| &file.0).join(" ")
        ));
        Self {
            model,
            built,
            owner,
        }
    }

    /// Every part, with the place of its segment.
    pub fn parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        let segments = self.built.segments.iter().enumerate();
        segments.flat_map(|(at, segment)| segment.parts.iter().map(move |part| (at, part)))
    }

    /// A cuboid's rows in all parts.
    pub fn rows(&self, cuboid: usize) -> u64 {
        self.parts()
            .map(|(_, part)| part.cuboids[cuboid].rows)
            .sum()
    }

    /// What went into an exact sum, in any part.
    pub fn inputs(&self, state: usize) -> InputRange {
        let column = &self.model.states[state].column;
        let ranges = self
            .parts()
            .filter_map(|(_, part)| part.inputs.get(column).copied());
        ranges.fold(InputRange::default(), InputRange::union)
    }

    pub fn merged(&self, cubes: &Cubes, dimension: usize) -> Result<Arc<Merged>> {
        cubes.cache.get(self.owner, dimension as u64, || {
            let model = &self.model;
            let holders = (0..model.record.cuboids.len())
                .filter(|&cuboid| model.sort_order(cuboid).contains(&dimension))
                .collect_vec();
            let mut dictionary = Dictionary::new(model.dimensions[dimension].data_type.clone());
            let mut codes = Vec::new();
            for (_, part) in self.parts() {
                let files = holders.iter().map(|&cuboid| &part.cuboids[cuboid]);
                let smallest = files
                    .min_by_key(|file| file.rows)
                    .expect("a dimension is in a cuboid");
                codes
                    .push(dictionary.encode(
                        &load_dimension(cubes, model, &smallest.file, dimension)?.values,
                    )?);
            }
            let SortedValues { values, ranks } = dictionary.sorted()?;
            let map = |codes: Vec<u32>| {
                (codes.len() < ranks.len())
                    .then(|| codes.iter().map(|&code| ranks[code as usize]).collect())
            };
            let known = values.slice(0, values.len() - 1);
            let ordered = match (integers(&known), known.as_string_view_opt()) {
                (Some(values), _) => Ordered::Integers(values),
                (_, Some(text)) => Ordered::Text(text.clone()),
                _ => Ordered::Other,
            };
            Ok(Merged {
                maps: codes.into_iter().map(map).collect(),
                values,
                ordered,
            })
        })
    }

    /// The ids in a distinct count's bitmaps.
    pub fn value_ids(&self, cubes: &Cubes, state: usize) -> Result<Arc<Dictionary>> {
        let load = || load_value_ids(&cubes.store, &self.built, &self.model.states[state]);
        cubes.cache.get(self.owner, state as u64, load)
    }
}
