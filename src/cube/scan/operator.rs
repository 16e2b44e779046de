//! A cuboid scan as a table in DataFusion's logical plans and an operator in its physical ones.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as PlanResult, Statistics};
use datafusion::datasource::source_as_provider;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::tail::{Tail, TailPlan};
use super::{BoundScan, CUBOID};
use crate::catalog::Snapshot;
use crate::ops::{Parameters, leaf_properties, operator};
use crate::types::Result;

/// One execution's read of a cuboid.
#[derive(Clone)]
pub struct CuboidRead {
    pub bound: Arc<BoundScan>,
    tail: Arc<Tail>,
}

impl CuboidRead {
    /// A read that gives the scan's readings as they are.
    pub fn new(bound: Arc<BoundScan>) -> Result<Self> {
        let tail = TailPlan::whole(&bound.scan).compile(&bound.scan, &bound.scan.schema)?;
        Ok(Self {
            tail: Arc::new(tail),
            bound,
        })
    }

    pub fn into_plan(self) -> Result<LogicalPlan> {
        let identity = format!("{CUBOID}:{:p}", self.tail);
        Ok(crate::sql::scan(identity, Arc::new(self))?
            .alias(CUBOID)?
            .build()?)
    }

    /// The read that `plan` is.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let LogicalPlan::TableScan(scan) = plan else {
            return None;
        };
        source_as_provider(&scan.source)
            .ok()?
            .downcast_ref::<Self>()
            .cloned()
    }

    /// One read that does all of `plan`, if that only filters, sorts, limits and projects a read.
    pub fn absorbing(plan: &LogicalPlan) -> Result<Option<Self>> {
        fn tail_of(plan: &LogicalPlan) -> Result<Option<(CuboidRead, TailPlan)>> {
            if let Some(read) = CuboidRead::of(plan) {
                let tail = TailPlan::whole(&read.bound.scan);
                return Ok(Some((read, tail)));
            }
            let [input] = plan.inputs()[..] else {
                return Ok(None);
            };
            let Some((read, tail)) = tail_of(input)? else {
                return Ok(None);
            };
            Ok(tail.then(plan)?.map(|tail| (read, tail)))
        }
        let Some((Self { bound, .. }, tail)) = tail_of(plan)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            tail: Arc::new(tail.compile(&bound.scan, plan.schema())?),
            bound,
        }))
    }

    /// The same read for another execution, unless that leaves other rows to be read raw.
    pub fn rebind(
        &self,
        snapshot: &Snapshot,
        parameters: &Arc<Parameters>,
    ) -> Result<Option<Self>> {
        let scan = &self.bound.scan;
        if scan.edition.known_damage != scan.cubes.store.damage_count() {
            return Ok(None);
        }
        let bound = BoundScan::new(scan.clone(), snapshot, parameters.clone())?;
        Ok(bound.leaves_out_same(&self.bound).then(|| Self {
            bound: Arc::new(bound),
            tail: self.tail.clone(),
        }))
    }

    /// The bytes in the files that it may read.
    pub fn bytes(&self) -> u64 {
        self.bound.scan.files().map(|file| file.bytes).sum()
    }

    /// No more groups than the cuboid has rows, or than the keys' values have combinations.
    fn size(&self) -> Statistics {
        let scan = &self.bound.scan;
        let values = scan.keys.iter().map(|&key| {
            let all = scan.edition.merged(&scan.cubes, key);
            all.map_or(usize::MAX, |all| all.domain.values.len())
        });
        let rows = values
            .fold(1, usize::saturating_mul)
            .min(scan.rows() as usize);
        Statistics::new_unknown(&self.tail.schema).with_num_rows(Precision::Inexact(rows))
    }

    /// Reads on the calling thread, unless there is much to read.
    pub fn run(&self) -> Result<RecordBatch> {
        self.tail.run(&self.bound)
    }
}

impl fmt::Debug for CuboidRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scan, model) = (&self.bound.scan, &self.bound.scan.edition.model);
        let filtered = model.sort_order(scan.cuboid).into_iter().filter(|&at| {
            scan.tests.iter().any(|(tested, _)| *tested == at)
                || scan.ragged.iter().any(|r| r.dimension == at)
        });
        write!(
            f,
            "cube={}, cuboid=({})",
            model.name(),
            model.cuboid_label(scan.cuboid)
        )?;
        write!(
            f,
            ", filter=({}), group=({})",
            model.labels(filtered),
            model.labels(scan.keys.clone())
        )
    }
}

#[async_trait]
impl TableProvider for CuboidRead {
    fn schema(&self) -> SchemaRef {
        self.tail.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(self.size())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let mut read = self.clone();
        if let Some(columns) = projection {
            read.tail = Arc::new(self.tail.project(columns)?);
        }
        let properties = leaf_properties(read.schema(), 1);
        Ok(Arc::new(CuboidScanExec { read, properties }))
    }
}

#[derive(Clone, Debug)]
struct CuboidScanExec {
    read: CuboidRead,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for CuboidScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "CuboidScanExec: {:?}", self.read)
    }
}

impl ExecutionPlan for CuboidScanExec {
    operator!("CuboidScanExec", leaf);

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> PlanResult<Arc<Statistics>> {
        Ok(Arc::new(self.read.size()))
    }

    fn execute(
        &self,
        _: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let (read, size) = (self.read.clone(), context.session_config().batch_size());
        let batches = stream::once(async move {
            let all = read.run()?;
            let starts = (0..all.num_rows()).step_by(size);
            PlanResult::<_>::Ok(stream::iter(
                starts.map(move |at| Ok(all.slice(at, size.min(all.num_rows() - at)))),
            ))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches.try_flatten().boxed(),
        )))
    }
}

/// The bytes of the cuboids that a physical plan may read, if it reads nothing else.
pub fn cuboid_bytes(plan: &Arc<dyn ExecutionPlan>) -> Option<u64> {
    match (plan.downcast_ref::<CuboidScanExec>(), plan.children()) {
        (Some(scan), _) => Some(scan.read.bytes()),
        (None, children) if children.is_empty() => None,
        (None, children) => children.into_iter().map(cuboid_bytes).sum(),
    }
}

/// A physical plan made ready for another execution, unless one of its cuboid scans cannot be.
pub fn rebind(
    plan: &Arc<dyn ExecutionPlan>,
    snapshot: &Snapshot,
    parameters: &Arc<Parameters>,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let mut is_bound = true;
    let plan = plan.clone().transform_up(|node| {
        let Some(scan) = node.downcast_ref::<CuboidScanExec>() else {
            return Ok(Transformed::yes(node.reset_state()?));
        };
        let read = scan.read.rebind(snapshot, parameters)?;
        is_bound &= read.is_some();
        Ok(match read {
            Some(read) => Transformed::yes(Arc::new(CuboidScanExec {
                read,
                ..scan.clone()
            }) as _),
            None => Transformed::no(node),
        })
    })?;
    Ok(is_bound.then_some(plan.data))
}
