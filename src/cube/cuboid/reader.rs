//! A cuboid's file as queries read it: through the cache.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Domain, Ordered, read_codes, read_domain, read_state};
use crate::catalog::{CuboidFile, Part};
use crate::cube::measure::Values;
use crate::cube::{Cubes, Model};
use crate::ops::Codes;
use crate::storage::{Blocks, Cached, Owner};
use crate::types::Result;

/// For each block, the codes that one dimension can have in it.
pub struct Zones(pub Vec<Range<u32>>);

impl Cached for Zones {
    fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

impl Cached for Codes {
    fn bytes(&self) -> usize {
        self.bytes()
    }
}

impl Cached for Values {
    fn bytes(&self) -> usize {
        self.bytes()
    }
}

/// `ALTER CUBE` moves a column's place in the model, so the cache knows it by its name.
fn item(name: &str, block: usize) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), block as u64)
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
    cubes: &'a Cubes,
    model: &'a Model,
    part: &'a Part,
    owner: Owner,
    pub blocks: Arc<Blocks>,
    /// Those that decoding has needed. A small cache could lose them between one block and the next.
    domains: Mutex<Vec<(usize, Arc<Domain>)>>,
}

impl<'a> CuboidReader<'a> {
    pub fn new(
        cubes: &'a Cubes,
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
            domains: Mutex::default(),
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
            read_codes(&self.blocks, block, name, &*self.domain(at)?)
        })
    }

    fn domain(&self, at: usize) -> Result<Arc<Domain>> {
        let mut domains = self.domains.lock();
        if let Some((_, domain)) = domains.iter().find(|(known, _)| *known == at) {
            return Ok(domain.clone());
        }
        let domain = load_domain(self.cubes, self.model, self.part, at)?;
        domains.push((at, domain.clone()));
        Ok(domain)
    }

    pub fn state(&self, at: usize, block: usize) -> Result<Arc<Values>> {
        let state = &self.model.states[at];
        let read = || read_state(&self.blocks, block, state);
        self.cubes
            .cache
            .get(self.owner, item(&state.column, block), read)
    }
}
