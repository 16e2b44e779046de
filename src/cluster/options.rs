//! What the operator chooses about a worker.

use std::path::PathBuf;

use super::Membership;

pub struct WorkerConfig {
    pub membership: Membership,
    pub storage: String,
    /// For what it shuffles and spills.
    pub scratch: PathBuf,
    pub cores: usize,
    pub memory_limit: usize,
    pub cache_size: usize,
}
