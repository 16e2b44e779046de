//! Chooses the order of a plan's inner joins, and puts the smaller side of every join on the left,
//! which is the one that is held in memory.
//!
//! Among tables that are joined to each other, the two whose join has the fewest rows go first.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{
    DFSchemaRef, JoinConstraint, JoinType, NullEquality, Result as PlanResult, plan_err,
};
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Projection};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use itertools::Itertools;

use super::estimate::{Estimate, UNKNOWN_SHARE, matches};
use crate::sql::has_node;

/// More tables are joined as they are written, since the search takes the cube of their number.
const MOST_TABLES: usize = 32;

/// An optimized plan, ordered. None if it has no join, or reads something of unknown size. This blocks.
pub fn order_joins(plan: &LogicalPlan, state: &SessionState) -> Option<LogicalPlan> {
    if !has_node(plan, |node| matches!(node, LogicalPlan::Join(_))) {
        return None;
    }
    let ordered = order(plan.clone(), state).ok()?.plan;
    let narrow = Optimizer::with_rules(vec![Arc::new(OptimizeProjections::new())]);
    narrow.optimize(ordered, state, |_, _| {}).ok()
}

/// About how many rows an optimized plan gives, if the sizes of its sources are known. This blocks.
pub fn estimated_rows(plan: &LogicalPlan, state: &SessionState) -> Option<f64> {
    Some(order(plan.clone(), state).ok()?.size.rows)
}

struct Part {
    plan: LogicalPlan,
    size: Estimate,
}

#[recursive::recursive]
fn order(plan: LogicalPlan, state: &SessionState) -> PlanResult<Part> {
    let mut group = Group::default();
    if is_free(&plan)
        && group.add(&plan)
        && let Some(conditions) = group.placed()
    {
        let tables = group
            .tables
            .into_iter()
            .map(|table| order(table.clone(), state));
        return in_order_of(cheapest(tables.try_collect()?, conditions)?, plan.schema());
    }
    let plan = plan
        .map_subqueries(|subquery| Ok(Transformed::yes(order(subquery, state)?.plan)))?
        .data;
    let mut inputs = Vec::new();
    let plan = plan.map_children(|input| {
        let Part { plan, size } = order(input, state)?;
        inputs.push(size);
        Ok(Transformed::yes(plan))
    });
    let (plan, is_left_larger) = (
        plan?.data,
        inputs.len() == 2 && inputs[0].rows > inputs[1].rows,
    );
    let size = match &plan {
        LogicalPlan::TableScan(scan) => Estimate::of_scan(scan, state),
        _ => Estimate::of_node(&plan, inputs),
    };
    let Some(size) = size else {
        return plan_err!("a size is unknown");
    };
    let plan = match &plan {
        LogicalPlan::Join(join) if is_left_larger && can_swap(join) => {
            projected(swapped(join)?, plan.schema())?
        }
        _ => plan,
    };
    Ok(Part { plan, size })
}

fn can_swap(join: &Join) -> bool {
    !join.null_aware && !matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark)
}

fn swapped(join: &Join) -> PlanResult<LogicalPlan> {
    let on = join
        .on
        .iter()
        .map(|(left, right)| (right.clone(), left.clone()))
        .collect();
    let (left, right, filter) = (join.right.clone(), join.left.clone(), join.filter.clone());
    Join::try_new(
        left,
        right,
        on,
        filter,
        join.join_type.swap(),
        JoinConstraint::On,
        join.null_equality,
        false,
    )
    .map(LogicalPlan::Join)
}

fn projected(plan: LogicalPlan, schema: &DFSchemaRef) -> PlanResult<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::new_from_schema(
        Arc::new(plan),
        schema.clone(),
    )))
}

fn in_order_of(Part { plan, size }: Part, schema: &DFSchemaRef) -> PlanResult<Part> {
    let columns = schema
        .columns()
        .into_iter()
        .map(|column| size.domain(&Expr::Column(column), plan.schema()));
    let size = Estimate {
        rows: size.rows,
        columns: columns.collect(),
    };
    Ok(Part {
        plan: projected(plan, schema)?,
        size,
    })
}

/// Whether `plan` is an inner join that may be taken apart, under projections that only drop columns.
#[recursive::recursive]
fn is_free(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Join(join) => {
            join.join_type == JoinType::Inner
                && join.null_equality == NullEquality::NullEqualsNothing
                && !plan.expressions().iter().any(Expr::is_volatile)
        }
        LogicalPlan::Projection(only) => {
            only.expr.iter().all(|expr| expr.try_as_col().is_some()) && is_free(&only.input)
        }
        _ => false,
    }
}

/// Tables under inner joins, and the conditions of all those joins.
#[derive(Default)]
struct Group<'a> {
    tables: Vec<&'a LogicalPlan>,
    keys: Vec<&'a (Expr, Expr)>,
    others: Vec<&'a Expr>,
}

/// A condition, with a bit for each table that it reads.
enum Condition {
    Keys([(Expr, u64); 2]),
    Other(Expr, u64),
}

impl<'a> Group<'a> {
    /// False once there are too many tables.
    #[recursive::recursive]
    fn add(&mut self, plan: &'a LogicalPlan) -> bool {
        if !is_free(plan) {
            self.tables.push(plan);
            return self.tables.len() <= MOST_TABLES;
        }
        if let LogicalPlan::Join(join) = plan {
            self.keys.extend(&join.on);
            self.others
                .extend(join.filter.iter().flat_map(split_conjunction));
        }
        plan.inputs().into_iter().all(|input| self.add(input))
    }

    /// None if two tables have a column of one name, which a projection between them had dropped.
    fn placed(&self) -> Option<Vec<Condition>> {
        let mut schemas = self.tables.iter().map(|table| table.schema());
        let first = (**schemas.next()?).clone();
        schemas
            .try_fold(first, |all, schema| all.join(schema))
            .ok()?;
        let reads = |expr: &Expr| {
            expr.column_refs().into_iter().try_fold(0, |bits, column| {
                let holders = self
                    .tables
                    .iter()
                    .positions(|table| table.schema().has_column(column));
                Some(bits | 1 << holders.exactly_one().ok()?)
            })
        };
        let keys = self.keys.iter().map(|(left, right)| {
            Some(Condition::Keys([
                (left.clone(), reads(left)?),
                (right.clone(), reads(right)?),
            ]))
        });
        let others = self
            .others
            .iter()
            .map(|&other| Some(Condition::Other(other.clone(), reads(other)?)));
        keys.chain(others).collect()
    }
}

impl Condition {
    fn reads(&self) -> u64 {
        match self {
            Self::Keys([(_, left), (_, right)]) => left | right,
            Self::Other(_, reads) => *reads,
        }
    }

    /// Its two sides, if one reads only tables in `left` and the other only those in `right`.
    fn keys(&self, left: u64, right: u64) -> Option<(&Expr, &Expr)> {
        let Self::Keys([first, second]) = self else {
            return None;
        };
        let is_in = |(_, reads): &(Expr, u64), side: u64| *reads != 0 && reads & !side == 0;
        let mut ways = [(first, second), (second, first)].into_iter();
        ways.find(|(own, other)| is_in(own, left) && is_in(other, right))
            .map(|(own, other)| (&own.0, &other.0))
    }

    fn whole(&self) -> Expr {
        match self {
            Self::Keys([(left, _), (right, _)]) => left.clone().eq(right.clone()),
            Self::Other(other, _) => other.clone(),
        }
    }
}

fn cheapest(tables: Vec<Part>, mut conditions: Vec<Condition>) -> PlanResult<Part> {
    let mut parts = tables
        .into_iter()
        .enumerate()
        .map(|(at, table)| (1u64 << at, table))
        .collect_vec();
    loop {
        let pairs = (0..parts.len())
            .flat_map(|first| (first + 1..parts.len()).map(move |second| (first, second)));
        let costs = pairs.map(|(first, second)| {
            (
                cost(&parts[first], &parts[second], &conditions),
                first,
                second,
            )
        });
        let Some(((_, rows), first, second)) =
            costs.min_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
        else {
            return Ok(parts.swap_remove(0).1);
        };
        let (mut right, mut left) = (parts.remove(second), parts.remove(first));
        if left.1.size.rows > right.1.size.rows {
            std::mem::swap(&mut left, &mut right);
        }
        let (both, mut on, mut others) = (left.0 | right.0, Vec::new(), Vec::new());
        for condition in conditions.extract_if(.., |condition| condition.reads() & !both == 0) {
            match condition.keys(left.0, right.0) {
                Some((own, other)) => on.push((own.clone(), other.clone())),
                None => others.push(condition.whole()),
            }
        }
        let columns = [left.1.size.columns, right.1.size.columns].concat();
        let (left, right, nulls) = (
            Arc::new(left.1.plan),
            Arc::new(right.1.plan),
            NullEquality::NullEqualsNothing,
        );
        let join = Join::try_new(
            left,
            right,
            on,
            conjunction(others),
            JoinType::Inner,
            JoinConstraint::On,
            nulls,
            false,
        )?;
        let joined = Part {
            plan: LogicalPlan::Join(join),
            size: Estimate { rows, columns },
        };
        parts.insert(first, (both, joined));
    }
}

/// Whether a join of the two has no keys, and so tries every pair, and then its rows.
fn cost(
    (left_bits, left): &(u64, Part),
    (right_bits, right): &(u64, Part),
    conditions: &[Condition],
) -> (bool, f64) {
    let due = conditions
        .iter()
        .filter(|condition| condition.reads() & !(left_bits | right_bits) == 0);
    let keys = due
        .clone()
        .filter_map(|condition| condition.keys(*left_bits, *right_bits));
    let keys = keys.map(|(own, other)| {
        (
            left.size.domain(own, left.plan.schema()),
            right.size.domain(other, right.plan.schema()),
        )
    });
    let keys = keys.collect_vec();
    let (is_blind, share) = (
        keys.is_empty(),
        if due.count() > keys.len() {
            UNKNOWN_SHARE
        } else {
            1.0
        },
    );
    (
        is_blind,
        (matches(left.size.rows, right.size.rows, keys.into_iter()) * share).max(1.0),
    )
}
