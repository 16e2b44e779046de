//! Hands the heavy aggregates and top-N sorts of a query to the cluster.
//!
//! ```sql
//! SELECT city, sum(amount) FROM sales JOIN stores ON store_id = id GROUP BY city
//! ```
//!
//! Each task takes a share of the row groups of `sales`, joins it to all of `stores`, and aggregates
//! it partly, with the operators that one process would use. Ballista then shuffles those partial
//! rows by `city` and finishes them. What stands above the aggregate runs in the server.

use std::sync::Arc;

use datafusion::common::JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan, Sort};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::combine_partial_final_agg::CombinePartialFinalAggregate;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;

use super::Cluster;
use super::codec::{Codec, Operators, Scans};
use super::remote::{Remote, with_plain_text};
use super::tasks::{Kind, TasksExec, Work};
use crate::ops::{RawTable, TableScanExec};
use crate::sql::{self, Barrier};
use crate::types::Result;

/// `state`, with every aggregate in two steps, and nothing that operators tell each other as they run.
pub(super) fn planning_state(state: &SessionState) -> SessionState {
    let combine = CombinePartialFinalAggregate::new();
    let rules = state
        .physical_optimizers()
        .iter()
        .filter(|rule| rule.name() != combine.name());
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    let mut state = builder
        .with_physical_optimizer_rules(rules.cloned().collect())
        .build();
    let options = state.config_mut().options_mut();
    options.execution.target_partitions = options.execution.target_partitions.max(2);
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.enable_dynamic_filter_pushdown = false;
    options.optimizer.enable_topk_dynamic_filter_pushdown = false;
    state
}

impl Cluster {
    /// An optimized plan, with a scan of the cluster's result in place of each part that it runs.
    /// Call it where blocking is allowed.
    pub fn split_query(self: &Arc<Self>, plan: LogicalPlan) -> Result<LogicalPlan> {
        let Ok(cores) = *self.cores.borrow() else {
            return Ok(plan);
        };
        let split = plan.transform_down_with_subqueries(|node| {
            let is_top = matches!(
                node,
                LogicalPlan::Aggregate(_) | LogicalPlan::Sort(Sort { fetch: Some(_), .. })
            );
            let remote =
                (is_top && is_repeatable(&node, Level::Top)).then(|| self.remote(&node, cores));
            let Some(remote) = remote.transpose()?.flatten() else {
                return Ok(Transformed::no(node));
            };
            let rows = remote.into_plan(node.schema().clone())?;
            // The rows come back in no order.
            let rows = match node {
                LogicalPlan::Sort(sort) => LogicalPlan::Sort(Sort {
                    input: Arc::new(rows),
                    ..sort
                }),
                _ => rows,
            };
            Ok(Transformed::new(rows, true, TreeNodeRecursion::Jump))
        });
        Ok(split?.data)
    }

    fn remote(self: &Arc<Self>, plan: &LogicalPlan, cores: usize) -> Result<Option<Remote>> {
        let local = sql::without_barriers(sql::physical(&self.state, plan)?)?;
        let Some((lower, facts)) = lower_part(&local) else {
            return Ok(None);
        };
        let scan = facts
            .downcast_ref::<TableScanExec>()
            .expect("it is a scan")
            .scan();
        let is_heavy =
            self.is_worth_sending(scan.rows as u64) && rows_read(&lower) <= 2 * scan.rows;
        let Some(all) = is_heavy
            .then(|| self.store.share_of(&scan.groups))
            .flatten()
        else {
            return Ok(None);
        };
        // What cannot be encoded, such as a file on this machine, runs here.
        let codec = Codec::new(&self.state, Scans::Sent(self.store.clone(), facts.clone()));
        let Ok(body) = codec.encode(lower.clone()) else {
            return Ok(None);
        };
        let shares = all.cut(self.share_count(scan.rows as u64, cores));
        let (tasks, partitions) = (shares.len(), shares.len().min(cores).max(2));
        let work = Arc::new(Work::new(Kind::Query, &body));
        let spread: Operators = Arc::new(TasksExec::of(work, lower.schema(), shares)?);
        let whole = local.clone().transform_down(|node| {
            Ok(match Arc::ptr_eq(&node, &lower) {
                true => Transformed::new(spread.clone(), true, TreeNodeRecursion::Stop),
                false => Transformed::no(node),
            })
        });
        let mut options = self.state.config_options().as_ref().clone();
        options.execution.target_partitions = partitions;
        let whole = EnsureRequirements::default().optimize(whole?.data, &options)?;
        let Ok(job) = self.encode(with_plain_text(whole)?) else {
            return Ok(None);
        };
        let label = format!("table={}, tasks={tasks}", scan.table.name);
        Ok(Some(Remote::new(
            self.clone(),
            job,
            partitions,
            local,
            label,
        )))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Top,
    /// Only filters, projections and aggregates stand above.
    Chain,
    /// Under a join or a union.
    Branch,
}

/// Whether each task, and each attempt at one, gets the same rows from the same files.
#[recursive::recursive]
fn is_repeatable(node: &LogicalPlan, level: Level) -> bool {
    let below = match node {
        LogicalPlan::TableScan(_) => return RawTable::of(node).is_some(),
        LogicalPlan::Sort(_) if level == Level::Top => Level::Chain,
        LogicalPlan::Aggregate(_) if level != Level::Branch => Level::Chain,
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {
            level
        }
        LogicalPlan::Extension(own) if own.node.as_any().is::<Barrier>() => level,
        LogicalPlan::Join(_) | LogicalPlan::Union(_) => Level::Branch,
        _ => return false,
    };
    let is_fixed =
        |expr: &Expr| !expr.is_volatile() && !expr.contains_outer() && !sql::has_subquery(expr);
    node.expressions().iter().all(is_fixed)
        && node
            .inputs()
            .into_iter()
            .all(|input| is_repeatable(input, below))
}

/// The operator whose results for the shares of a scan together stand for its result, and that scan.
fn lower_part(node: &Operators) -> Option<(Operators, Operators)> {
    let input = match node.children()[..] {
        [input] => input,
        // Grouping sets come in a union with nothing. Ballista must not see one: its scheduler
        // waits for ever on a stage whose tasks have different operators.
        [input, padding] if node.is::<UnionExec>() && padding.is::<EmptyExec>() => {
            let (lower, scan) = lower_part(input)?;
            return Arc::ptr_eq(input, &lower).then(|| (node.clone(), scan));
        }
        _ => return None,
    };
    let is_partial = match node.downcast_ref::<AggregateExec>() {
        Some(aggregate) => *aggregate.mode() == AggregateMode::Partial,
        None => node.is::<SortExec>() && node.fetch().is_some(),
    };
    match is_partial.then(|| streamed_scan(input)).flatten() {
        Some(scan) => Some((node.clone(), scan)),
        None => lower_part(input),
    }
}

/// The scan such that each row of `node` comes from one of its rows, whatever its other rows are.
fn streamed_scan(node: &Operators) -> Option<Operators> {
    if node.is::<TableScanExec>() {
        return Some(node.clone());
    }
    let input = match node.downcast_ref::<HashJoinExec>() {
        Some(join) => {
            let follows_right = matches!(
                join.join_type,
                Inner | Right | RightSemi | RightAnti | RightMark
            );
            (follows_right && !join.null_aware).then_some(&join.right)?
        }
        None => {
            let passes_rows = node.is::<FilterExec>()
                || node.is::<ProjectionExec>()
                || node.is::<CooperativeExec>()
                || node.is::<RepartitionExec>()
                || node.is::<CoalescePartitionsExec>()
                || node.is::<SortExec>()
                || node.is::<SortPreservingMergeExec>();
            node.children().pop().filter(|_| passes_rows)?
        }
    };
    streamed_scan(input).filter(|_| node.fetch().is_none())
}

/// Every task reads all of the other scans, so those must be the smaller part.
fn rows_read(node: &Operators) -> usize {
    match node.downcast_ref::<TableScanExec>() {
        Some(scan) => scan.scan().rows,
        None => node.children().into_iter().map(rows_read).sum(),
    }
}
