//! The one memory budget. Queries and builds reserve from it, and the cache has what they leave.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, fs};

use bytesize::ByteSize;
use datafusion::common::{Result, resources_datafusion_err};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};

use super::Cache;
use crate::limits::SMALL_WORK_BYTES;

/// The cache is resized when reservations cross one of so many marks.
const STEPS: usize = 32;

pub struct Budget {
    limit: usize,
    cache: Cache,
    cache_size: usize,
    /// What the cache keeps however much work there is, so that a build does not slow dashboards.
    cache_floor: usize,
    reserved: AtomicUsize,
}

impl Budget {
    /// `cache` gets up to `cache_size` of `limit`.
    pub fn new(limit: usize, cache: Cache, cache_size: usize) -> Self {
        let budget = Self {
            limit,
            cache,
            cache_size,
            cache_floor: cache_size.min(limit / 4),
            reserved: AtomicUsize::new(0),
        };
        budget.resize_cache();
        budget
    }

    /// What operators run with. Whatever is in the folder `spill` was left by a crash.
    pub fn into_runtime(self, spill: &Path) -> Result<Arc<RuntimeEnv>> {
        if spill.exists() {
            fs::remove_dir_all(spill)?;
        }
        fs::create_dir(spill)?;
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(self));
        runtime.with_temp_file_path(spill).build_arc()
    }

    fn for_work(&self) -> usize {
        self.limit - self.cache_floor
    }

    fn step(&self) -> usize {
        (self.limit / STEPS).max(1)
    }

    fn moved(&self, from: usize, to: usize) {
        if from / self.step() != to / self.step() {
            self.resize_cache();
        }
    }

    fn resize_cache(&self) {
        let taken = (self.reserved() + 1).next_multiple_of(self.step());
        let free = self.limit.saturating_sub(taken);
        self.cache
            .resize(free.clamp(self.cache_floor, self.cache_size));
    }
}

impl MemoryPool for Budget {
    fn name(&self) -> &str {
        "budget"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        let before = self.reserved.fetch_add(bytes, Relaxed);
        self.moved(before, before + bytes);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        let before = self.reserved.fetch_sub(bytes, Relaxed);
        self.moved(before, before - bytes);
    }

    /// Large work leaves some to small work, and so spills or fails alone.
    fn try_grow(&self, held: &MemoryReservation, bytes: usize) -> Result<()> {
        let most = match held.size().saturating_add(bytes) > SMALL_WORK_BYTES {
            true => self.for_work() / 8 * 7,
            false => self.for_work(),
        };
        let add = |reserved: usize| reserved.checked_add(bytes).filter(|&all| all <= most);
        let before = self.reserved.try_update(Relaxed, Relaxed, add).map_err(|reserved| {
            let [bytes, reserved, limit] = [bytes, reserved, self.limit].map(|size| ByteSize(size as u64));
            resources_datafusion_err!(
                "There is no room for {bytes} more for {}: running work holds {reserved} of the memory limit of {limit}.",
                held.consumer().name()
            )
        })?;
        self.moved(before, before + bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.for_work())
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.reserved(), self.limit)
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
