//! Stands in for the cluster in a build without it.

mod options;

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use tokio::net::TcpListener;

pub use self::options::WorkerConfig;
use crate::cube::{Build, Harvest, Progress};
use crate::storage::Store;
use crate::types::{Error, Result, SqlState};

fn missing() -> Error {
    SqlState::FEATURE_NOT_SUPPORTED
        .error("this build of Orthant lacks the feature \"cluster\"")
        .hint("Build it with --features cluster, or --features full.")
}

#[derive(Clone)]
pub struct Membership(Infallible);

impl Membership {
    pub fn new(_: &str, _: Option<&Path>) -> Result<Self> {
        Err(missing())
    }
}

pub enum Cluster {}

impl Cluster {
    pub fn join(membership: Membership, _: u64, _: &SessionState, _: Arc<Store>) -> Arc<Self> {
        match membership.0 {}
    }

    pub fn gather(&self, _: &Build, _: &dyn Progress) -> Result<Option<Harvest>> {
        match *self {}
    }

    pub fn split_query(self: &Arc<Self>, _: LogicalPlan) -> Result<LogicalPlan> {
        match **self {}
    }
}

pub async fn schedule(_: TcpListener, _: Option<&Path>) -> Result<()> {
    Err(missing())
}

pub async fn work(_: TcpListener, _: WorkerConfig) -> Result<()> {
    Err(missing())
}
