//! The operator that stands between two of DataFusion's, to part them or to count.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result as DfResult, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use parking_lot::Mutex;

use super::Operators;
use crate::limits::MAX_RECURSION_STEPS;
use crate::types::{Result, SqlState};

/// An operator that gives its input's rows as they are. No filter or projection moves through it.
pub struct Checkpoint {
    pub input: Operators,
    pub duty: Duty,
}

#[derive(Clone)]
pub enum Duty {
    Barrier,
    /// Its input runs once for each step of a recursive query.
    CountSteps(Arc<AtomicUsize>),
    /// Its input is already running, and these are the rows that it has yet to give.
    Resume(Arc<Mutex<Option<SendableRecordBatchStream>>>),
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for Checkpoint {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for Checkpoint {
    fn name(&self) -> &str {
        match self.duty {
            Duty::Barrier => "BarrierExec",
            Duty::CountSteps(_) => "CountStepsExec",
            Duty::Resume(_) => "ResumeExec",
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
        match &self.duty {
            Duty::Barrier => self.input.execute(partition, context),
            Duty::CountSteps(steps)
                if steps.fetch_add(1, Ordering::Relaxed) < MAX_RECURSION_STEPS =>
            {
                self.input.execute(partition, context).map(make_cooperative)
            }
            Duty::CountSteps(_) => Err(SqlState::LIMIT_EXCEEDED
                .error(format!(
                    "a recursive query takes more than {MAX_RECURSION_STEPS} steps"
                ))
                .hint("Check that it has a condition which ends it.")
                .into()),
            Duty::Resume(rest) => {
                (rest.lock().take()).ok_or_else(|| internal_datafusion_err!("rows were read twice"))
            }
        }
    }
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
