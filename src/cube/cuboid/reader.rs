//! A cuboid's file as queries read it: through the cache.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Domain, Guide, Ordered, read_codes, read_domain, read_state};
use crate::catalog::{CuboidFile, Part};
use crate::cube::measure::{State, Values};
use crate::cube::{Cubes, Model};
use crate::ops::Codes;
use crate::storage::{Blocks, Cache, Cached, Held, Owner};
use crate::types::Result;

/// For each block, the codes that one dimension can have in it.
pub struct Zones(pub Vec<Range<u32>>);

impl Cached for Zones {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

impl Cached for Codes {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }
}

impl Cached for Values {
    fn held(&self) -> Held {
        Held::Cuboid
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }
}

/// `ALTER CUBE` moves a column's place in the model, so the cache knows it by its name.
fn item(name: &str, block: usize) -> u64 {
    // As a seed, the block would make short names that differ in one letter collide.
    xxh3_64(name.as_bytes()).wrapping_add(block as u64)
}

/// A dimension's values in a part.
pub fn load_domain(cubes: &Cubes, model: &Model, part: &Part, at: usize) -> Result<Arc<Domain>> {
    let (owner, name) = (
        Owner::named(&part.cuboids[0].file.0),
        &model.dimensions[at].column,
    );
    (cubes.cache).get(owner, item(name, 0), || {
        read_domain(&cubes.store, model, part, at)
    })
}

pub struct CuboidReader<'a> {
    cubes: &'a Arc<Cubes>,
    model: &'a Model,
    part: &'a Part,
    owner: Owner,
    pub blocks: Arc<Blocks>,
    /// The columns of which a block had to be decoded. A small cache could lose a domain between one
    /// block and the next, so they hold theirs.
    decoded: Mutex<Vec<Column>>,
}

/// What it takes to decode any block of a column.
#[derive(Clone)]
enum Column {
    Dimension(String, Arc<Domain>),
    State(Arc<State>),
}

/// Marks a column that has been read ahead.
struct ReadAhead;

impl Cached for ReadAhead {
    fn bytes(&self) -> usize {
        0
    }
}

impl Column {
    fn name(&self) -> &str {
        match self {
            Self::Dimension(name, _) => name,
            Self::State(state) => &state.column,
        }
    }

    fn load(&self, cache: &Cache, owner: Owner, blocks: &Blocks, block: usize) -> Result<()> {
        let item = item(self.name(), block);
        match self {
            Self::Dimension(name, domain) => cache
                .get(owner, item, || read_codes(blocks, block, name, domain))
                .map(drop),
            Self::State(state) => cache
                .get(owner, item, || read_state(blocks, block, state))
                .map(drop),
        }
    }
}

/// The same query with other literals will want other blocks of the same columns. If those take a small
/// share of the cache, they are decoded in the background.
impl Drop for CuboidReader<'_> {
    fn drop(&mut self) {
        let (mut columns, cache, owner) = (
            std::mem::take(self.decoded.get_mut()),
            &self.cubes.cache,
            self.owner,
        );
        if columns.is_empty()
            || self.blocks.count() == 1
            || self.blocks.decoded_bytes(columns.len()) > cache.capacity() / 4
        {
            return;
        }
        columns.retain(|column| {
            cache
                .find::<ReadAhead>(owner, item(column.name(), 0))
                .is_none()
        });
        columns
            .iter()
            .for_each(|column| cache.put(owner, item(column.name(), 0), ReadAhead));
        // No snapshot keeps the file meanwhile, so a failure says nothing of it.
        let (cubes, blocks) = (Arc::downgrade(self.cubes), self.blocks.unwatched());
        self.cubes.read_ahead.spawn(move || {
            let mut all = (0..blocks.count()).cartesian_product(&columns);
            all.try_for_each(|(block, column)| {
                column
                    .load(&cubes.upgrade()?.cache, owner, &blocks, block)
                    .ok()
            });
        });
    }
}

impl<'a> CuboidReader<'a> {
    pub fn new(
        cubes: &'a Arc<Cubes>,
        model: &'a Model,
        part: &'a Part,
        file: &CuboidFile,
    ) -> Result<Self> {
        let owner = Owner::named(&file.file.0);
        Ok(Self {
            blocks: cubes
                .cache
                .get(owner, 0, || cubes.store.blocks(&file.file))?,
            cubes,
            model,
            part,
            owner,
            decoded: Mutex::default(),
        })
    }

    pub fn zones(&self, at: usize, domain: &Domain) -> Result<Arc<Zones>> {
        let dimension = &self.model.dimensions[at];
        self.cubes
            .cache
            .get(self.owner, item(&dimension.column, 0), || {
                // Parquet's bounds follow another order for some other types, such as floats.
                let bounds = match domain.ordered {
                    Ordered::Other => None,
                    _ => self
                        .blocks
                        .bounds(&dimension.column, &dimension.data_type)?,
                };
                Ok(Zones(match bounds {
                    Some(bounds) => domain.zones(&bounds)?,
                    None => vec![domain.used.clone(); self.blocks.count()],
                }))
            })
    }

    pub fn codes(&self, at: usize, block: usize) -> Result<Arc<Codes>> {
        let name = &self.model.dimensions[at].column;
        self.cubes.cache.get(self.owner, item(name, block), || {
            let domain = || load_domain(self.cubes, self.model, self.part, at);
            match self.decoding(name, || Ok(Column::Dimension(name.clone(), domain()?)))? {
                Column::Dimension(_, domain) => read_codes(&self.blocks, block, name, &domain),
                Column::State(_) => unreachable!("a file has one column of each name"),
            }
        })
    }

    pub fn state(&self, at: usize, block: usize) -> Result<Arc<Values>> {
        let state = &self.model.states[at];
        self.cubes
            .cache
            .get(self.owner, item(&state.column, block), || {
                self.decoding(&state.column, || Ok(Column::State(Arc::new(state.clone()))))?;
                read_state(&self.blocks, block, state)
            })
    }

    /// The guide to the last of the dimensions in `order`, with which the sort order starts.
    pub fn guide(&self, order: &[usize], block: usize) -> Result<Arc<Guide>> {
        let name = &self.model.dimensions[order[order.len() - 1]].column;
        self.cubes.cache.get(self.owner, item(name, block), || {
            let columns: Vec<_> = order
                .iter()
                .map(|&at| self.codes(at, block))
                .try_collect()?;
            Ok(Guide::of(&columns, self.blocks.rows(block)))
        })
    }

    fn decoding(&self, name: &str, make: impl FnOnce() -> Result<Column>) -> Result<Column> {
        let mut decoded = self.decoded.lock();
        if let Some(known) = decoded.iter().find(|column| column.name() == name) {
            return Ok(known.clone());
        }
        decoded.push(make()?);
        Ok(decoded[decoded.len() - 1].clone())
    }
}
