//! Has the scans under a join drop the rows whose keys its smaller side lacks.
//!
//! ```sql
//! SELECT ... FROM sales JOIN stores ON store_id = id WHERE city = 'Oslo'
//! ```
//!
//! reads `stores` first, and then only those rows of `sales` that have one of Oslo's ids. In a star
//! join the facts meet every lookup's keys before any of their other columns is copied.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, Result as PlanResult};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::collect_keys::CollectKeysExec;
use super::drop_keys::DropKeysExec;
use crate::limits::SCAN_BATCH_ROWS;
use crate::ops::leaf_rows;
use crate::ops::scan::{KeyFilter, KeySlot, TableScanExec};
use crate::types::Result;

type Operators = Arc<dyn ExecutionPlan>;

/// For a plan that runs once. The steps of a recursive query would each have other keys.
pub fn filter_by_keys(plan: Operators) -> Result<Operators> {
    match plan.exists(|node| Ok(node.is::<RecursiveQueryExec>()))? {
        true => Ok(plan),
        false => Ok(plan.transform_up(with_key_filters)?.data),
    }
}

fn with_key_filters(node: Operators) -> PlanResult<Transformed<Operators>> {
    let Some(join) = node
        .downcast_ref::<HashJoinExec>()
        .filter(|join| ignores_unmatched(join))
    else {
        return Ok(Transformed::no(node));
    };
    let (mut left, mut right) = (join.left.clone(), join.right.clone());
    for (own, other) in &join.on {
        let slot = KeySlot::default();
        if let (Some(column), Some(other)) = (key_column(own, &left), key_column(other, &right))
            && let Some(filtered) = push(&right, other, &slot, false)?
        {
            (left, right) = (
                Arc::new(CollectKeysExec {
                    input: left,
                    column,
                    slot,
                }),
                filtered,
            );
        }
    }
    let mut inputs = [left, right].into_iter();
    node.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))
}

/// Whether the join reads all of its left side first, and a right row without a match changes nothing.
fn ignores_unmatched(join: &HashJoinExec) -> bool {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
    join.mode == PartitionMode::CollectLeft
        && join.left.output_partitioning().partition_count() == 1
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware
        && matches!(
            join.join_type,
            Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi
        )
}

/// The column of `input` that `expr` is. A wider integer has the same fingerprint.
fn key_column(expr: &Arc<dyn PhysicalExpr>, input: &Operators) -> Option<usize> {
    let Some(cast) = expr.downcast_ref::<CastExpr>() else {
        return expr.downcast_ref::<Column>().map(Column::index);
    };
    let (from, to) = (
        cast.expr().data_type(&input.schema()).ok()?,
        cast.cast_type(),
    );
    let widens = from.is_signed_integer()
        && to.is_signed_integer()
        && from.primitive_width() <= to.primitive_width();
    key_column(cast.expr(), input).filter(|_| widens)
}

/// `node` with the filter in every scan that its `column` comes from, if any takes it.
#[recursive::recursive]
fn push(
    node: &Operators,
    column: usize,
    keys: &KeySlot,
    is_binding: bool,
) -> PlanResult<Option<Operators>> {
    if let Some(scan) = node.downcast_ref::<TableScanExec>() {
        let keys = keys.clone();
        return Ok(scan
            .filtered(KeyFilter {
                column,
                keys,
                is_binding,
            })
            .map(|scan| Arc::new(scan) as _));
    }
    if node.children().is_empty() {
        let (input, keys) = (node.clone(), keys.clone());
        let is_long = leaf_rows(node).is_some_and(|rows| rows > SCAN_BATCH_ROWS);
        return Ok(is_long.then(|| {
            Arc::new(DropKeysExec {
                input,
                column,
                keys,
            }) as _
        }));
    }
    let mut columns = columns_below(node, column).unwrap_or_default().into_iter();
    let (is_binding, mut is_partial) = (is_binding || node.is::<AggregateExec>(), false);
    let pushed = node.clone().map_children(|input| {
        let filtered = columns
            .next()
            .flatten()
            .map(|column| push(&input, column, keys, is_binding));
        let filtered = filtered.transpose()?.flatten();
        is_partial |= filtered.is_none() && node.is::<UnionExec>();
        Ok(filtered.map_or_else(|| Transformed::no(input), Transformed::yes))
    })?;
    Ok((pushed.transformed && !(is_binding && is_partial)).then_some(pushed.data))
}

/// For each input of `node`, the column whose rows may be dropped for their value in `column`.
fn columns_below(node: &Operators, column: usize) -> Option<Vec<Option<usize>>> {
    let inputs = node.children();
    let projected =
        |projection: Option<&[usize]>| projection.map_or(column, |columns| columns[column]);
    let same = if node.fetch().is_some() {
        return None;
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        return join_columns(join, projected(join.projection.as_deref()));
    } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
        projected(filter.projection().as_deref())
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        key_column(&projection.expr()[column].expr, inputs[0])?
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let groups = aggregate.group_expr();
        let is_plain = groups.is_single() && aggregate.limit_options().is_none();
        key_column(
            &groups.expr().get(column).filter(|_| is_plain)?.0,
            inputs[0],
        )?
    } else {
        let passes_rows = node.is::<RepartitionExec>()
            || node.is::<CoalescePartitionsExec>()
            || node.is::<CooperativeExec>()
            || node.is::<UnionExec>()
            || node.is::<CollectKeysExec>()
            || node.is::<DropKeysExec>();
        passes_rows.then_some(column)?
    };
    Some(vec![Some(same); inputs.len()])
}

/// The side that `column` comes from, and the other too if the join holds the two equal.
fn join_columns(join: &HashJoinExec, column: usize) -> Option<Vec<Option<usize>>> {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightSemi};
    let width = join.left.schema().fields().len();
    let (side, own) = match join.join_type {
        _ if join.null_aware => return None,
        Inner | Left | LeftSemi | LeftAnti | LeftMark if column < width => (0, column),
        Inner | Right if column >= width => (1, column - width),
        RightSemi | RightAnti => (1, column),
        _ => return None,
    };
    let needs_both = matches!(join.join_type, Inner | LeftSemi | RightSemi);
    let pairs = join
        .on
        .iter()
        .map(|(left, right)| [key_column(left, &join.left), key_column(right, &join.right)]);
    let mut columns = { pairs }
        .find(|pair| needs_both && pair[side] == Some(own))
        .unwrap_or_default();
    columns[side] = Some(own);
    Some(columns.into())
}
