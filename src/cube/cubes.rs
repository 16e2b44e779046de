//! What all of a server's cubes share.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::execution::SessionState;
use parking_lot::Mutex;

use super::Model;
use super::cuboid::Edition;
use crate::catalog::{Cube, Snapshot};
use crate::storage::{Cache, Store};
use crate::types::Result;

pub struct Cubes {
    pub(super) store: Arc<Store>,
    pub(super) cache: Cache,
    pub(super) state: SessionState,
    /// By the address of their record, which each keeps alive.
    models: Mutex<HashMap<usize, Arc<Model>>>,
}

impl Cubes {
    pub fn new(store: Arc<Store>, state: SessionState, cache_size: usize) -> Result<Self> {
        Ok(Self {
            store,
            cache: Cache::new(cache_size)?,
            state,
            models: Mutex::default(),
        })
    }

    /// A cube as `snapshot` has it. Its definition is planned once.
    pub fn edition(&self, snapshot: &Snapshot, record: &Arc<Cube>) -> Result<Arc<Edition>> {
        let address = Arc::as_ptr(record).addr();
        let known = self.models.lock().get(&address).cloned();
        let model = match known {
            Some(model) => model,
            None => {
                let model = Arc::new(Model::bind(record.clone(), snapshot, &self.state)?);
                let mut models = self.models.lock();
                models.retain(|_, model| Arc::strong_count(&model.record) > 1);
                models.entry(address).or_insert(model).clone()
            }
        };
        Ok(Arc::new(Edition::new(model, snapshot.built(record.oid))))
    }
}
