//! Finds what queries would read from a cube, whether or not it has the cuboids.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use super::push_filter::push_filter;
use super::{Grouping, Router};
use crate::catalog::Snapshot;
use crate::cube::lattice::Demand;
use crate::cube::{Cubes, Edition};
use crate::types::Result;

pub enum Probed {
    Reads(Demand),
    /// What would follow `ALTER CUBE name` to bring the cube nearer.
    Lacks(String),
    Unfit,
}

/// The aggregates of an analyzed plan, as the router would meet them.
pub fn groupings(plan: &LogicalPlan) -> Result<Vec<Grouping>> {
    let (plan, mut found) = (
        plan.clone()
            .transform_down_with_subqueries(push_filter)?
            .data,
        Vec::new(),
    );
    plan.apply_with_subqueries(|node| {
        found.extend(Grouping::of(node)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

pub fn probe(
    cubes: &Arc<Cubes>,
    snapshot: &Snapshot,
    grouping: &Grouping,
    edition: &Arc<Edition>,
) -> Result<Probed> {
    let (parameters, mut probed) = (None, Probed::Unfit);
    let router = Router {
        cubes,
        snapshot,
        parameters,
    };
    grouping.each_fact(|_, padded, fact| {
        let is_fact = fact
            .table
            .as_ref()
            .is_some_and(|table| table.oid == edition.model.tables[0].oid);
        if is_fact
            && fact.left_on.is_none()
            && grouping.check_steady().is_ok()
            && !matches!(probed, Probed::Reads(_))
            && let Err(refusal) = router.attempt(grouping, padded, fact, edition)
            && let Some(found) = refusal
                .demand
                .map(|demand| Probed::Reads(*demand))
                .or(refusal.cure.map(Probed::Lacks))
        {
            probed = found;
        }
        Ok(())
    })?;
    Ok(probed)
}
