//! Our operators and functions in DataFusion's encoding of plans.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::{
    BallistaCodec, BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec,
};
use bytes::Bytes;
use datafusion::common::{Result as PlanResult, not_impl_datafusion_err, project_schema};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::failure::lost;
use super::tasks::{TasksExec, Work};
use crate::catalog::Table;
use crate::ops::{Scan, TableScanExec};
use crate::sql;
use crate::storage::{Share, Store, table_schema};
use crate::types::{Result, SqlState};

pub type Operators = Arc<dyn ExecutionPlan>;

/// It comes before a [`Node`]. No message of Ballista's can begin with it.
const OURS: u8 = 0xff;

#[derive(Serialize, Deserialize)]
enum Node {
    /// With an empty plan that has its schema.
    Tasks(Arc<Work>, Vec<u8>),
    Scan {
        table: Arc<Table>,
        columns: Vec<usize>,
        /// None for the scan that each task has its own share of.
        share: Option<Share>,
        is_discreet: bool,
    },
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(value).map_err(std::io::Error::from)?)
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|cause| other_release(&cause))
}

pub fn other_release(cause: &dyn fmt::Display) -> crate::types::Error {
    SqlState::PROTOCOL_VIOLATION
        .error(format!(
            "a member of the cluster sent what another cannot read: {cause}"
        ))
        .hint("Run one release of Orthant on the server, the scheduler and every worker.")
}

#[derive(Clone)]
pub struct Codec {
    state: Arc<SessionState>,
    scans: Scans,
}

/// Only the part of a plan that a task runs has scans, and the scheduler does not look into that.
#[derive(Clone)]
pub enum Scans {
    None,
    /// With the scan that is shared out.
    Sent(Arc<Store>, Operators),
    /// With this task's share of it.
    Received(Arc<Store>, Share),
}

impl Codec {
    pub fn new(state: &Arc<SessionState>, scans: Scans) -> Self {
        Self {
            state: state.clone(),
            scans,
        }
    }

    pub fn for_ballista(state: &Arc<SessionState>) -> BallistaCodec {
        let logical = Arc::new(BallistaLogicalExtensionCodec::default());
        BallistaCodec::new(logical, Arc::new(Self::new(state, Scans::None)))
    }

    pub fn encode(&self, plan: Operators) -> PlanResult<Bytes> {
        physical_plan_to_bytes_with_extension_codec(plan, self)
    }

    /// This blocks if the plan has scans.
    pub fn decode(&self, bytes: &[u8], context: &TaskContext) -> PlanResult<Operators> {
        physical_plan_from_bytes_with_extension_codec(bytes, context, self)
    }

    fn scan_node(&self, node: &Operators, scan: &Scan) -> Option<Node> {
        let Scans::Sent(store, shared_out) = &self.scans else {
            return None;
        };
        let all = table_schema(&scan.table);
        let columns = scan
            .schema
            .fields()
            .iter()
            .map(|field| all.index_of(field.name()));
        Some(Node::Scan {
            table: scan.table.clone(),
            columns: columns.try_collect().ok()?,
            share: match Arc::ptr_eq(node, shared_out) {
                true => None,
                false => Some(store.share_of(&scan.groups)?),
            },
            is_discreet: scan.is_discreet,
        })
    }
}

fn cannot_travel(name: &str) -> datafusion::error::DataFusionError {
    not_impl_datafusion_err!("{name} cannot run on a worker")
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Codec")
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Operators,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        let own = if let Some(tasks) = node.downcast_ref::<TasksExec>() {
            let schema = self.encode(Arc::new(EmptyExec::new(node.schema())))?;
            Node::Tasks(tasks.work.clone(), schema.into())
        } else if let Some(scan) = node.downcast_ref::<TableScanExec>() {
            self.scan_node(&node, scan.scan())
                .ok_or_else(|| cannot_travel(node.name()))?
        } else {
            return BallistaPhysicalExtensionCodec::default().try_encode(node, bytes, converter);
        };
        bytes.push(OURS);
        bytes.extend(to_json(&own)?);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Operators],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Operators> {
        let Some(json) = bytes.strip_prefix(&[OURS]) else {
            return BallistaPhysicalExtensionCodec::default()
                .try_decode(bytes, inputs, context, converter);
        };
        match (from_json(json)?, inputs, &self.scans) {
            (Node::Tasks(work, schema), [input], _) => {
                let schema = self.decode(&schema, context)?.schema();
                Ok(Arc::new(TasksExec::over(work, schema, input.clone())))
            }
            (
                Node::Scan {
                    table,
                    columns,
                    share,
                    is_discreet,
                },
                [],
                Scans::Received(store, own),
            ) => {
                let share = share.as_ref().unwrap_or(own);
                let scan = Scan {
                    schema: project_schema(&table_schema(&table), Some(&columns))?,
                    // The cause may quote what a role must not see, and the server may not meet it.
                    groups: store.groups_of(&table, share).map_err(lost)?,
                    rows: share.rows() as usize,
                    filters: Vec::new(),
                    limit: None,
                    cache: crate::ops::cache_of(&*self.state)?,
                    is_discreet,
                    table,
                };
                Ok(Arc::new(TableScanExec::new(scan, 1)))
            }
            _ => Err(other_release(&"an operator out of place").into()),
        }
    }

    /// DataFusion's own functions travel as their names.
    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> PlanResult<()> {
        if self
            .state
            .scalar_functions()
            .get(function.name())
            .is_none_or(|known| **known != *function)
        {
            bytes.extend(
                sql::save_function(function).ok_or_else(|| cannot_travel(function.name()))?,
            );
        }
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> PlanResult<Arc<ScalarUDF>> {
        Ok(Arc::new(
            sql::load_function(bytes).ok_or_else(|| other_release(&name))?,
        ))
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> PlanResult<()> {
        let name = function.name();
        if sql::primitive_named(name).is_some_and(|own| *own == *function) {
            bytes.push(OURS);
        } else if self
            .state
            .aggregate_functions()
            .get(name)
            .is_none_or(|known| **known != *function)
        {
            return Err(cannot_travel(name));
        }
        Ok(())
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> PlanResult<Arc<AggregateUDF>> {
        Ok(sql::primitive_named(name).ok_or_else(|| other_release(&name))?)
    }
}
