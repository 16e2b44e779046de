//! Makes a plan's operators, with bounds on those of DataFusion's that have none.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result as DfResult, Statistics};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coop::{CooperativeExec, make_cooperative};
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use futures::{StreamExt, stream};
use tokio::runtime::Handle;

use crate::limits::MAX_RECURSION_STEPS;
use crate::types::{Result, SqlState};

type Operators = Arc<dyn ExecutionPlan>;

/// A window holds its input, a copy of it in one batch, and its results.
const WINDOW_COPIES: usize = 4;

/// Makes the operators of a plan that has been optimized. Call it where blocking is allowed.
pub fn physical(state: &SessionState, plan: &LogicalPlan) -> Result<Operators> {
    let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Barriers)]);
    let operators = Handle::current().block_on(planner.create_physical_plan(plan, state))?;
    Ok(operators.transform_up(bound)?.data)
}

/// Operators that will not be optimized again, which is all that a barrier stands against.
pub fn without_barriers(plan: Operators) -> Result<Operators> {
    let lifted = plan.transform_up(|node| {
        Ok(match node.downcast_ref() {
            Some(Checkpoint {
                input,
                duty: Duty::Barrier,
            }) => Transformed::yes(input.clone()),
            _ => Transformed::no(node),
        })
    });
    Ok(lifted?.data)
}

fn bound(node: Operators) -> DfResult<Transformed<Operators>> {
    // These can make any number of rows from one batch, and would heed no cancel meanwhile.
    if node.is::<CrossJoinExec>() || node.is::<NestedLoopJoinExec>() {
        return Ok(Transformed::yes(Arc::new(CooperativeExec::new(node))));
    }
    let duties = if node.is::<RecursiveQueryExec>() {
        vec![None, Some(Duty::CountSteps(Arc::default()))]
    } else if node.is::<WindowAggExec>() {
        vec![Some(Duty::HoldRows)]
    } else {
        return Ok(Transformed::no(node));
    };
    let mut duties = duties.into_iter();
    node.map_children(|input| {
        Ok(match duties.next().flatten() {
            Some(duty) => Transformed::yes(Arc::new(Checkpoint { input, duty }) as _),
            None => Transformed::no(input),
        })
    })
}

/// The only nodes of ours are barriers.
struct Barriers;

#[async_trait]
impl ExtensionPlanner for Barriers {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        _: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Operators],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> DfResult<Option<Operators>> {
        let (input, duty) = (inputs[0].clone(), Duty::Barrier);
        Ok(Some(Arc::new(Checkpoint { input, duty })))
    }
}

/// An operator that gives its input's rows as they are. No filter or projection moves through it.
#[derive(Debug)]
struct Checkpoint {
    input: Operators,
    duty: Duty,
}

#[derive(Clone, Debug)]
enum Duty {
    Barrier,
    /// Its input runs once for each step of a recursive query.
    CountSteps(Arc<AtomicUsize>),
    /// The operator above keeps every row, and does not tell the memory pool.
    HoldRows,
}

impl DisplayAs for Checkpoint {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Checkpoint {
    fn name(&self) -> &str {
        match self.duty {
            Duty::Barrier => "BarrierExec",
            Duty::CountSteps(_) => "CountStepsExec",
            Duty::HoldRows => "HoldRowsExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Operators> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DfResult<TreeNodeRecursion>,
    ) -> DfResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Operators>) -> DfResult<Operators> {
        let (input, duty) = (children.swap_remove(0), self.duty.clone());
        Ok(Arc::new(Self { input, duty }))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> DfResult<Arc<Statistics>> {
        Ok(inputs[0].clone())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DfResult<SendableRecordBatchStream> {
        let mut batches = self.input.execute(partition, context.clone())?;
        match &self.duty {
            Duty::Barrier => Ok(batches),
            Duty::CountSteps(steps)
                if steps.fetch_add(1, Ordering::Relaxed) < MAX_RECURSION_STEPS =>
            {
                Ok(make_cooperative(batches))
            }
            Duty::CountSteps(_) => Err(SqlState::LIMIT_EXCEEDED
                .error(format!(
                    "a recursive query takes more than {MAX_RECURSION_STEPS} steps"
                ))
                .hint("Check that it has a condition which ends it.")
                .into()),
            Duty::HoldRows => {
                let memory =
                    MemoryConsumer::new("a window function").register(context.memory_pool());
                let charged = stream::poll_fn(move |task| {
                    batches.poll_next_unpin(task).map(|next| {
                        Some(next?.and_then(|batch| {
                            let columns = batch.columns().iter();
                            let bytes = columns.map(|own| own.to_data().get_slice_memory_size());
                            let bytes = bytes.sum::<Result<usize, _>>()? + 8 * batch.num_rows();
                            memory.try_grow(WINDOW_COPIES * bytes).map(|()| batch)
                        }))
                    })
                });
                Ok(Box::pin(RecordBatchStreamAdapter::new(
                    self.schema(),
                    charged,
                )))
            }
        }
    }
}
