//! Plans the logged queries again, for the cube planner and the advisor.

use std::sync::Arc;

use itertools::Itertools;

use super::{Example, Totals};
use crate::catalog::Snapshot;
use crate::cube::{Asked, Progress};
use crate::exec::access::Identity;
use crate::exec::query::QueryText;
use crate::exec::{ADMIN, Context, DATABASE, Database, Session};
use crate::types::Result;

/// Those that can still be planned on `snapshot`, each under the policies of the role that ran it.
pub fn asked(
    database: &Arc<Database>,
    snapshot: &Arc<Snapshot>,
    progress: &dyn Progress,
) -> Result<Vec<Asked>> {
    let base = Session::new(database.clone(), ADMIN, DATABASE, &[], 0)?.context();
    let plan = |totals: &Totals, example: &Example| {
        let context = Context {
            snapshot: snapshot.clone(),
            actor: Arc::new(Identity::new(snapshot, snapshot.role(&totals.user)?)),
            search_path: example.search_path.as_slice().into(),
            zone: example.zone.parse().ok()?,
            ..base.clone()
        };
        Some(Asked {
            plans: QueryText::of(&example.sql)?
                .plans(&context, &example.declared)
                .ok()?,
            calls: totals.calls,
            seconds: totals.time as f64 / 1e6,
            cubes: totals.reads.cubes.clone(),
            is_raw: totals.reads.is_raw,
            zone: context.zone,
        })
    };
    let mut all = Vec::new();
    for (_, totals) in database
        .log
        .entries()
        .shapes
        .iter()
        .sorted_by_key(|(shape, _)| **shape)
    {
        progress.check()?;
        all.extend(
            totals
                .text
                .example
                .as_ref()
                .and_then(|example| plan(totals, example)),
        );
    }
    Ok(all)
}
