//! Runs a build, on workers if there are any and it is large.

use crate::catalog::Snapshot;
use crate::cube::{Build, Edition, Progress, Publication, Request};
use crate::exec::Database;
use crate::types::Result;

/// Builds what `request` asks for and is missing or stale, if anything is. It commits nothing.
pub fn build(
    database: &Database,
    edition: &Edition,
    snapshot: &Snapshot,
    request: Request,
    progress: &dyn Progress,
) -> Result<Option<Publication>> {
    let Some(build) = Build::plan(&database.cubes, edition, snapshot, request)? else {
        return Ok(None);
    };
    let harvest = match &database.cluster {
        Some(cluster) if let Some(harvest) = cluster.gather(&build, progress)? => harvest,
        _ => build.gather(progress)?,
    };
    build.publish(harvest).map(Some)
}
