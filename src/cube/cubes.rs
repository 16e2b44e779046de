//! What all of a server's cubes share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use parking_lot::Mutex;

use super::Model;
use super::cuboid::Edition;
use crate::catalog::{Cube, Snapshot};
use crate::ops::Formula;
use crate::sql;
use crate::storage::{Budget, Cache, Store};
use crate::types::Result;

pub struct Cubes {
    pub(super) store: Arc<Store>,
    pub(crate) cache: Cache,
    pub(crate) state: SessionState,
    /// One thread, which decodes blocks before queries ask for them.
    pub(super) read_ahead: rayon::ThreadPool,
    /// How many builds share the memory.
    pub(crate) builds_at_once: usize,
    /// By the address of their record, which each keeps alive.
    models: Mutex<HashMap<usize, Arc<Model>>>,
}

impl Cubes {
    /// Makes a process's cache, its memory budget, and the state that its operators run with.
    pub fn new(
        store: Arc<Store>,
        memory_limit: usize,
        cache_size: usize,
        spill: &Path,
    ) -> Result<Self> {
        let cache = Cache::new(cache_size)?;
        let budget = Budget::new(memory_limit, cache.clone(), cache_size);
        let mut state = sql::session_state(budget.into_runtime(spill)?);
        state.config_mut().set_extension(Arc::new(cache.clone()));
        let thread = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .thread_name(|_| "read-ahead".into());
        Ok(Self {
            // The hook has logged a panic, and a query that wants the block decodes it itself.
            read_ahead: thread
                .panic_handler(drop)
                .build()
                .map_err(std::io::Error::other)?,
            store,
            cache,
            state,
            builds_at_once: 1,
            models: Mutex::default(),
        })
    }

    /// The bytes that a build or a merge may hold. It leaves a quarter of the server's to queries.
    pub(super) fn memory_share(&self) -> usize {
        match self.state.runtime_env().memory_pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit / 4 * 3 / self.builds_at_once,
            _ => usize::MAX,
        }
    }

    /// A reservation from the memory limit for `what`, so far of nothing.
    pub(super) fn reservation(&self, what: &str) -> MemoryReservation {
        MemoryConsumer::new(what).register(&self.state.runtime_env().memory_pool)
    }

    /// One of a cube's expressions, ready to evaluate.
    pub(super) fn compile(&self, model: &Model, expr: &Expr) -> Result<Formula> {
        Formula::compile(expr, &model.schema, &self.state)
    }

    /// The same for all of these conditions at once, if there are any.
    pub(super) fn compile_all(&self, model: &Model, all: &[Expr]) -> Result<Option<Formula>> {
        let whole = conjunction(all.to_vec());
        whole.map(|whole| self.compile(model, &whole)).transpose()
    }

    /// A cube as `snapshot` has it.
    pub fn edition(&self, snapshot: &Snapshot, record: &Arc<Cube>) -> Result<Arc<Edition>> {
        let (model, built) = (self.model(snapshot, record)?, snapshot.built(record.oid));
        Ok(Arc::new(Edition::new(model, built, &self.store)))
    }

    /// A cube's definition, which is planned once.
    pub fn model(&self, snapshot: &Snapshot, record: &Arc<Cube>) -> Result<Arc<Model>> {
        let address = Arc::as_ptr(record).addr();
        let known = self.models.lock().get(&address).cloned();
        Ok(match known {
            Some(model) => model,
            None => {
                let model = Arc::new(Model::bind(record.clone(), snapshot, &self.state)?);
                let mut models = self.models.lock();
                models
                    .retain(|_, model| Arc::strong_count(&model.record) > 1 + model.narrower.len());
                models.entry(address).or_insert(model).clone()
            }
        })
    }
}
