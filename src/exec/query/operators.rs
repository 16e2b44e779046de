//! From a routed plan to DataFusion's operators.

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning};

use super::tables::with_rows;
use crate::cube::CuboidRead;
use crate::exec::Context;
use crate::exec::modify::is_edited_rows;
use crate::exec::system::SystemView;
use crate::ops::{filter_by_keys, group_before_sets, order_joins};
use crate::sql;
use crate::types::Result;

/// Optimizes a bound plan and makes its operators. Call it where blocking is allowed.
pub fn operators(context: &Context, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
    let (database, is_small) = (&context.database, is_small(&plan));
    let (plan, runs_per_row) = sql::plan_subqueries(with_rows(context, plan)?, &runner(context))?;
    let state = if is_small {
        &database.plans.reusable
    } else {
        &database.state
    };
    let mut plan = state.optimizer().optimize(plan, state, |_, _| {})?;
    if !is_small {
        plan = group_before_sets(plan, state)?;
    }
    let ordered = (!is_small).then(|| order_joins(&plan, state)).flatten();
    let split = |plan| match database.cluster.as_ref().filter(|_| !is_small) {
        Some(cluster) => cluster.split_query(plan),
        None => Ok(plan),
    };
    let operators = match ordered {
        Some(ordered) => filter_by_keys(sql::physical(&database.plans.ordered, &split(ordered)?)?)?,
        None => sql::physical(state, &split(plan)?)?,
    };
    // Such subqueries block, so they run on a task of their own while the session heeds a cancel.
    Ok(match runs_per_row {
        true => Arc::new(RepartitionExec::try_new(
            operators,
            Partitioning::RoundRobinBatch(1),
        )?),
        false => operators,
    })
}

pub fn runner(context: &Context) -> sql::Runner {
    sql::Runner {
        state: context.database.plans.reusable.clone(),
        tasks: context.database.tasks.clone(),
        awaited: Arc::downgrade(&context.awaited),
    }
}

/// Whether `plan` scans only cuboids and rows that are at hand.
fn is_small(plan: &LogicalPlan) -> bool {
    !sql::has_node(plan, |node| {
        matches!(node, LogicalPlan::TableScan(_))
            && CuboidRead::of(node).is_none()
            && SystemView::of(node).is_none()
            && !is_edited_rows(node)
    })
}
