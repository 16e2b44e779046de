//! Keeps the results of queries that are costly to run again.
//!
//! A result is found by its plan, which stands for the definitions and the settings, and by the
//! role, the parameters, the custom settings and the versions of the tables' files. So none is ever stale.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan};
use futures::{StreamExt, stream};
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3Default;

use super::cache::Plan;
use super::execute::Started;
use crate::catalog::Table;
use crate::exec::log::Reads;
use crate::exec::{Context, Rows};
use crate::limits::{CACHED_RESULT_BYTES, CACHED_RESULT_TIME};
use crate::ops::{Parameters, RawTable};
use crate::sql::{NOW, computes, has_node};
use crate::storage::{Cached, Held, Owner};
use crate::types::Result;

struct Kept {
    /// Hashes alone do not tell all of these apart.
    plan: u64,
    parameters: Arc<Parameters>,
    batches: Vec<RecordBatch>,
    reads: Option<Arc<Reads>>,
    bytes: usize,
}

impl Cached for Kept {
    fn held(&self) -> Held {
        Held::Result
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

/// The tables that a plan reads, if its result depends on nothing but them and its parameters.
pub fn sources(plan: &LogicalPlan) -> Option<Vec<Arc<Table>>> {
    let varies = |expr: &Expr| {
        expr.is_volatile_node() || matches!(expr, Expr::Placeholder(own) if own.id == NOW)
    };
    let mut tables = Vec::new();
    let is_steady = !has_node(plan, |node| {
        let table = RawTable::unbound(node).filter(|table| !table.source.is_live());
        let is_other_scan = table.is_none() && matches!(node, LogicalPlan::TableScan(_));
        tables.extend(table);
        is_other_scan || computes(node, varies)
    });
    (is_steady && !tables.is_empty())
        .then(|| tables.into_iter().unique_by(|table| table.oid).collect())
}

/// What a result may depend on, but for the time.
fn identity(parameters: &Parameters) -> impl Hash + Eq {
    let role = parameters.role.as_ref().map(|role| &role.name);
    (role, &parameters.settings, &parameters.values)
}

fn key(context: &Context, plan: &Plan, parameters: &Parameters) -> Option<Owner> {
    let tables = plan
        .sources
        .as_ref()
        .filter(|_| context.settings.keeps_results)?;
    let mut digest = Xxh3Default::new();
    (plan.id, context.routing, identity(parameters)).hash(&mut digest);
    for table in tables {
        context
            .database
            .store
            .list(&context.snapshot, table)
            .ok()?
            .version
            .hash(&mut digest);
    }
    Some(Owner::of_digest(digest.digest128()))
}

/// The kept result of a query, or else what `start` gives, which is kept once it has all been read.
pub fn kept_or(
    context: &Context,
    plan: &Arc<Plan>,
    parameters: &Arc<Parameters>,
    start: impl FnOnce() -> Result<Started>,
) -> Result<Started> {
    let Some(key) = key(context, plan, parameters) else {
        return start();
    };
    let cubes = &context.database.cubes;
    if let Some(kept) = cubes
        .cache
        .find::<Kept>(key, 0)
        .filter(|kept| kept.plan == plan.id && identity(&kept.parameters) == identity(parameters))
    {
        let batches = stream::iter(kept.batches.clone()).map(Ok).boxed();
        return Ok(Started {
            rows: Rows::streamed(plan.columns.clone(), batches),
            at_hand: Some(kept.batches.iter().map(RecordBatch::num_rows).sum()),
            reads: kept.reads.clone(),
            cuboid_bytes: None,
        });
    }
    let (began, mut started) = (Instant::now(), start()?);
    let cuboid_bytes = started.cuboid_bytes;
    if cuboid_bytes.is_some_and(|bytes| bytes < CACHED_RESULT_BYTES as u64) {
        return Ok(started);
    }
    let (cubes, parameters, reads) = (cubes.clone(), parameters.clone(), started.reads.clone());
    let plan = plan.id;
    let (mut batches, mut read) = (started.rows.batches, Some((Vec::new(), 0)));
    let keeping = stream::poll_fn(move |task| {
        let next = std::task::ready!(batches.poll_next_unpin(task));
        match (&next, read.take()) {
            (Some(Ok(batch)), Some((mut all, bytes))) => {
                let bytes = bytes + batch.get_array_memory_size();
                all.push(batch.clone());
                read = (bytes <= CACHED_RESULT_BYTES).then_some((all, bytes));
            }
            (None, Some((batches, bytes)))
                if cuboid_bytes.is_none() || began.elapsed() >= CACHED_RESULT_TIME =>
            {
                let settings = parameters.settings.iter().flat_map(|all| all.values());
                let bytes = bytes
                    + ScalarValue::size_of_vec(&parameters.values)
                    + settings.map(String::len).sum::<usize>();
                cubes.cache.put(
                    key,
                    0,
                    Kept {
                        plan,
                        parameters: parameters.clone(),
                        batches,
                        reads: reads.clone(),
                        bytes,
                    },
                );
            }
            _ => {}
        }
        next.into()
    });
    started.rows.batches = keeping.boxed();
    Ok(started)
}
