//! The operator that runs one piece of work in each partition, on a worker.
//!
//! Its input has one row for each, which says what the piece is. That input is a table in memory,
//! since Ballista knows how to give each task only its own partition of one.

use std::fmt;
use std::sync::Arc;

use base64::prelude::*;
use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result as PlanResult;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    execute_stream,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::codec::{Codec, Operators, Scans, from_json, other_release, to_json};
use crate::cube::{Brief, Cubes, Errand, aside_on};
use crate::ops::filter_by_keys;
use crate::ops::{leaf_properties, operator};
use crate::storage::Store;
use crate::types::Result;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What a worker's tasks run with.
pub struct Bench {
    pub store: Arc<Store>,
    pub cubes: Cubes,
    pub state: Arc<SessionState>,
}

/// What all the tasks of a job share.
#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    release: String,
    kind: Kind,
    /// In Base64.
    body: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Kind {
    /// The body is a [`Brief`], each piece a numbered [`Errand`], and each result its outcome.
    Build,
    /// The body is a plan, and each piece a share of one of its scans.
    Query,
}

impl Work {
    pub fn new(kind: Kind, body: &[u8]) -> Self {
        Self {
            release: RELEASE.into(),
            kind,
            body: BASE64_STANDARD.encode(body),
        }
    }

    async fn run(
        self: Arc<Self>,
        piece: RecordBatch,
        context: Arc<TaskContext>,
    ) -> Result<BoxStream<'static, PlanResult<RecordBatch>>> {
        let bench: Arc<Bench> = context
            .session_config()
            .get_extension()
            .expect("only workers run tasks");
        if self.release != RELEASE {
            return Err(other_release(&format!("work of release {}", self.release)));
        }
        let body = BASE64_STANDARD
            .decode(&self.body)
            .map_err(|cause| other_release(&cause))?;
        match self.kind {
            Kind::Build => {
                let done = aside_on(Some(1), move |progress| {
                    let (brief, (number, errand)): (Brief, (usize, Errand)) =
                        (from_json(&body)?, unpacked(&piece)?);
                    packed(&(number, errand.run(&bench.cubes, &brief, progress)?))
                });
                Ok(stream::iter([Ok(done.await?)]).boxed())
            }
            Kind::Query => {
                let codec = Codec::new(
                    &bench.state,
                    Scans::Received(bench.store.clone(), unpacked(&piece)?),
                );
                let plan = tokio::task::block_in_place(|| codec.decode(&body, &context))?;
                Ok(execute_stream(filter_by_keys(plan)?, context)?.boxed())
            }
        }
    }
}

pub fn packed_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new(
        "json",
        DataType::LargeBinary,
        false,
    )]))
}

fn packed(value: &impl Serialize) -> Result<RecordBatch> {
    let column = LargeBinaryArray::from_iter_values([to_json(value)?]);
    Ok(RecordBatch::try_new(
        packed_schema(),
        vec![Arc::new(column)],
    )?)
}

pub fn unpacked<T: DeserializeOwned>(row: &RecordBatch) -> Result<T> {
    from_json(row.column(0).as_binary::<i64>().value(0))
}

#[derive(Debug)]
pub struct TasksExec {
    pub work: Arc<Work>,
    input: Operators,
    properties: Arc<PlanProperties>,
}

impl TasksExec {
    pub fn of(
        work: Arc<Work>,
        schema: SchemaRef,
        pieces: impl IntoIterator<Item: Serialize>,
    ) -> Result<Self> {
        let partitions = pieces.into_iter().map(|piece| Ok(vec![packed(&piece)?]));
        let input = MemorySourceConfig::try_new_exec(
            &partitions.collect::<Result<Vec<_>>>()?,
            packed_schema(),
            None,
        )?;
        Ok(Self::over(work, schema, input))
    }

    pub fn over(work: Arc<Work>, schema: SchemaRef, input: Operators) -> Self {
        let properties = leaf_properties(schema, input.output_partitioning().partition_count());
        Self {
            work,
            input,
            properties,
        }
    }
}

impl DisplayAs for TasksExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for TasksExec {
    operator!("TasksExec");

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Operators> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Operators>) -> PlanResult<Operators> {
        Ok(Arc::new(Self::over(
            self.work.clone(),
            self.schema(),
            children.swap_remove(0),
        )))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let (pieces, work) = (
            self.input.execute(partition, context.clone())?,
            self.work.clone(),
        );
        let results = pieces.and_then(move |piece| {
            let running = work.clone().run(piece, context.clone());
            async { Ok(running.await?) }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            results.try_flatten(),
        )))
    }
}
