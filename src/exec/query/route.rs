//! From an analyzed plan to something that can run: routed, bound, and given its files.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning};
use itertools::Itertools;
use tokio::task::block_in_place;

use super::cache::Plan;
use crate::catalog::Source;
use crate::cube::ship::{named_columns, shipped_rows};
use crate::cube::{CuboidRead, Route, Routed, Router, rebind};
use crate::exec::Database;
use crate::exec::log::Reads;
use crate::exec::modify::is_edited_rows;
use crate::exec::system::SystemView;
use crate::exec::{Context, Routing};
use crate::ops::{Parameters, RawTable, filter_by_keys, order_joins};
use crate::sql;
use crate::types::{Error, Result, SqlState};

/// Why a table that no aggregate reads is read raw.
const NOT_AGGREGATED: &str = "the query reads the table's rows rather than aggregates of them";

/// Gives the plan of a query whose literals are not lifted.
pub type AsWritten<'a> = &'a dyn Fn() -> Result<Arc<Plan>>;

/// What can run, and how it reads its tables if it reads any.
type Described = (Ready, Option<Arc<Reads>>);

pub enum Ready {
    /// The cuboid scan does the whole query.
    Scan(CuboidRead),
    Operators(Arc<dyn ExecutionPlan>),
}

impl Ready {
    /// Gets `plan` ready for one execution, by the shortest way that is still right.
    pub fn of(
        context: &Context,
        plan: &Plan,
        parameters: &Arc<Parameters>,
        as_written: Option<AsWritten>,
    ) -> Result<Described> {
        if let Some(operators) = super::catalog::operators(context, plan, parameters)? {
            return Ok((Self::Operators(operators), None));
        }
        if plan.has_inquiries {
            return block_in_place(|| {
                Self::once(
                    context,
                    route_bound(context, plan.planned.plan.clone(), parameters)?,
                )
            });
        }
        let with_literals = |plan: AsWritten| Self::of(context, &*plan()?, parameters, None);
        if let Some(as_written) = as_written.filter(|_| plan.needs_literals.load(Ordering::Relaxed))
        {
            return with_literals(as_written);
        }
        let kept = plan.ready.get();
        let rebind = |(ready, reads): &Described| -> Result<_> {
            Ok(ready
                .rebind(context, parameters)?
                .map(|ready| (ready, reads.clone())))
        };
        // An error here may quote a hidden row. Routing meets it again, and knows what may be told.
        if let Some(Ok(Some(ready))) = kept.map(rebind) {
            return Ok(ready);
        }
        block_in_place(|| {
            let mut routed = route(context, plan.planned.plan.clone(), parameters)?;
            let is_refused = routed.is_refused()?;
            if let Some(as_written) = as_written.filter(|_| is_refused && kept.is_none()) {
                plan.needs_literals.store(true, Ordering::Relaxed);
                return with_literals(as_written);
            }
            if kept.is_none()
                && let Some(ready) = Self::reusable(context, &routed)?
                && let reads = reads(context, &routed)?
                && let Some(ready) = rebind(plan.ready.get_or_init(|| (ready, reads)))?
            {
                return Ok(ready);
            }
            if is_refused && !plan.planned.parameters.is_empty() {
                routed = route_bound(context, plan.planned.plan.clone(), parameters)?;
            } else {
                routed.plan = parameters.bind(routed.plan)?;
            }
            Self::once(context, routed)
        })
    }

    /// For one execution of a plan that is bound.
    fn once(context: &Context, routed: Routed) -> Result<Described> {
        if context.routing == Routing::Required {
            require_cubes(context, &routed)?;
        }
        let ready = match CuboidRead::absorbing(&routed.plan)? {
            Some(read) => Self::Scan(read),
            None => match operators(context, routed.plan.clone()) {
                Ok(operators) => Self::Operators(operators),
                Err(error) => return Err(with_raw_reasons(error, context, &routed)),
            },
        };
        Ok((ready, reads(context, &routed)?))
    }

    /// A plan that reads only cuboids, and whose placeholders are all inside its scans.
    fn reusable(context: &Context, routed: &Routed) -> Result<Option<Self>> {
        if let Some(read) = CuboidRead::absorbing(&routed.plan)? {
            return Ok(Some(Self::Scan(read)));
        }
        let varies = |expr: &Expr| {
            let is_subquery = matches!(
                expr,
                Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)
            );
            Ok(is_subquery
                || matches!(expr, Expr::Placeholder(_) | Expr::SetComparison(_))
                || expr.is_volatile_node())
        };
        let is_single_use = routed.plan.exists(|node| {
            let is_other_leaf = node.inputs().is_empty() && CuboidRead::of(node).is_none();
            Ok(is_other_leaf
                || node
                    .expressions()
                    .iter()
                    .any(|expr| expr.exists(varies).unwrap_or(true)))
        })?;
        Ok(if is_single_use {
            None
        } else {
            Some(Self::Operators(operators(context, routed.plan.clone())?))
        })
    }

    fn rebind(&self, context: &Context, parameters: &Arc<Parameters>) -> Result<Option<Self>> {
        Ok(match self {
            Self::Scan(read) => read.rebind(&context.snapshot, parameters)?.map(Self::Scan),
            Self::Operators(plan) => {
                rebind(plan, &context.snapshot, parameters)?.map(Self::Operators)
            }
        })
    }
}

fn route(context: &Context, plan: LogicalPlan, parameters: &Arc<Parameters>) -> Result<Routed> {
    if context.routing == Routing::Off {
        return Ok(Routed::unrouted(plan));
    }
    Router::new(
        &context.database.cubes,
        &context.snapshot,
        parameters.clone(),
    )
    .route(plan)
}

/// Why a table that the router did not refuse is read raw.
pub fn why_unrouted(context: &Context) -> &'static str {
    match context.routing {
        Routing::Off => "routing is off; to turn it on: SET orthant.routing = auto",
        _ => NOT_AGGREGATED,
    }
}

fn reads(context: &Context, routed: &Routed) -> Result<Option<Arc<Reads>>> {
    Ok(Reads::of(context, routed, why_unrouted(context))?.map(Arc::new))
}

/// Routes with the parameters' values in place, which lets a cube's own literals match them.
pub fn route_bound(
    context: &Context,
    plan: LogicalPlan,
    parameters: &Arc<Parameters>,
) -> Result<Routed> {
    let plan = parameters.bind(plan)?;
    route(context, context.answer_inquiries(plan)?, parameters)
}

/// Tells the reader of an error about expired rows why no cube could answer in their place.
fn with_raw_reasons(error: Error, context: &Context, routed: &Routed) -> Error {
    if error.state != SqlState::SNAPSHOT_TOO_OLD || context.routing == Routing::Off {
        return error;
    }
    let reads = routed
        .shown_reads(&context.snapshot, NOT_AGGREGATED)
        .unwrap_or_default();
    let raw = reads.into_iter().filter(|read| read.route == Route::Raw);
    // No statement that a reason goes on to propose could bring the rows back.
    let cause = |reason: String| reason.split("; to ").next().unwrap_or_default().to_owned();
    match raw.filter_map(|read| read.reason).map(cause).join("; ") {
        reasons if reasons.is_empty() => error,
        reasons => error.detail(format!("No cube can answer in their place: {reasons}.")),
    }
}

fn require_cubes(context: &Context, routed: &Routed) -> Result<()> {
    let reads = routed.shown_reads(&context.snapshot, NOT_AGGREGATED)?;
    let Some(raw) = reads.into_iter().find(|read| read.route == Route::Raw) else {
        return Ok(());
    };
    Err(SqlState::NOT_IN_PREREQUISITE_STATE
        .error(format!(
            "no cube can answer the query: {}",
            raw.reason.unwrap_or_default()
        ))
        .hint("SET orthant.routing = auto to allow reading the raw table."))
}

/// Optimizes a bound plan and makes its operators. Call it where blocking is allowed.
pub fn operators(context: &Context, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
    let is_large = |node: &LogicalPlan| {
        matches!(node, LogicalPlan::TableScan(_))
            && CuboidRead::of(node).is_none()
            && SystemView::of(node).is_none()
            && !is_edited_rows(node)
    };
    let is_small = plan.apply_with_subqueries(|node| {
        Ok(if is_large(node) {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    })? == TreeNodeRecursion::Continue;
    let plan = with_rows(context, plan)?;
    let Database {
        state,
        plans,
        tasks,
        cluster,
        ..
    } = &*context.database;
    let runner = sql::Runner {
        state: plans.reusable.clone(),
        tasks: tasks.clone(),
        awaited: Arc::downgrade(&context.awaited),
    };
    let (plan, runs_per_row) = sql::plan_subqueries(plan, &runner)?;
    let state = if is_small { &plans.reusable } else { state };
    let plan = state.optimizer().optimize(plan, state, |_, _| {})?;
    let ordered = (!is_small).then(|| order_joins(&plan, state)).flatten();
    let split = |plan| match cluster.as_ref().filter(|_| !is_small) {
        Some(cluster) => cluster.split_query(plan),
        None => Ok(plan),
    };
    let operators = match ordered {
        Some(ordered) => filter_by_keys(sql::physical(&plans.ordered, &split(ordered)?)?)?,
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

/// Gives each table its files, and each system view its rows.
pub fn with_rows(context: &Context, plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut lists = foldhash::HashMap::default();
    let named = named_columns(&context.snapshot, &plan)?;
    let plan = plan.transform_up_with_subqueries(|mut node| {
        let source = if let Some(mut raw) = RawTable::of(&node) {
            let unbound = RawTable::unbound(&node);
            if unbound.is_some() && raw.table.source == Source::Shipped {
                raw = shipped_rows(
                    &context.database.store,
                    &context.snapshot,
                    raw.table,
                    &named,
                );
            } else if let Some(table) = unbound {
                // Every scan of one table gets the same list of files.
                let files = match lists.entry(table.oid) {
                    Entry::Occupied(known) => Arc::clone(known.get()),
                    Entry::Vacant(new) => new.insert(context.files_of(&table)?).clone(),
                };
                let guard = context.expiry_guard(&table);
                raw = RawTable::new(table, Some(files)).guarded(guard);
            }
            if raw.table.source != Source::Managed && !context.reveals(raw.table.oid) {
                raw = raw.discreet();
            }
            provider_as_source(Arc::new(raw))
        } else if let Some(view) = SystemView::of(&node) {
            provider_as_source(view.rows(context)?)
        } else {
            return Ok(Transformed::no(node));
        };
        if let LogicalPlan::TableScan(scan) = &mut node {
            scan.source = source;
        }
        Ok(Transformed::yes(node))
    })?;
    Ok(plan.data)
}
