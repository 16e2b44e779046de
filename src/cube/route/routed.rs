//! A routed plan, and how it reads each table.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;

use super::grouping::Grouping;
use super::propose_cube::propose_cube;
use super::refusal::{Refusal, Stage};
use super::report::FactRead;
use crate::catalog::{Cube, Snapshot, Table};
use crate::cube::scan::CuboidRead;
use crate::ops::RawTable;
use crate::sql::Barrier;
use crate::sql::statement::quote;
use crate::types::Result;

/// A reason can tell of the times and values of rows.
pub const HIDDEN_REASON: &str = "the reason is shown to superusers, in orthant.query_log";

pub struct Routed {
    pub plan: LogicalPlan,
    /// Whether its user may not read all of some table, and so may not learn what the segments hold.
    pub is_guarded: bool,
    pub(super) refusals: Refusals,
}

/// By the address of a scanned table's source: the closest cube, and why it was not read.
#[derive(Default)]
pub struct Refusals(HashMap<usize, (String, Refusal)>);

impl Refusals {
    pub fn add(&mut self, scan: &LogicalPlan, cube: &Cube, refusal: Refusal) {
        match self.0.entry(address(scan)) {
            Entry::Occupied(closer) if closer.get().1.stage >= refusal.stage => {}
            entry => drop(entry.insert_entry((cube.name.clone(), refusal))),
        }
    }
}

fn address(scan: &LogicalPlan) -> usize {
    match scan {
        LogicalPlan::TableScan(scan) => Arc::as_ptr(&scan.source).addr(),
        _ => 0,
    }
}

impl Routed {
    pub fn unrouted(plan: LogicalPlan) -> Self {
        Self {
            is_guarded: Barrier::is_in(&plan),
            plan,
            refusals: Refusals::default(),
        }
    }

    /// The scans of whole tables, each with its address.
    pub fn raw_tables(&self) -> Result<Vec<(usize, Arc<Table>)>> {
        let mut tables = Vec::new();
        self.plan.apply_with_subqueries(|node| {
            tables.extend(RawTable::unbound(node).map(|table| (address(node), table)));
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(tables)
    }

    /// Whether a table is read raw because of what the query asks, rather than of what is built.
    pub fn is_refused(&self) -> Result<bool> {
        self.has_refusal(|stage| stage < Stage::Segment)
    }

    /// Whether a table is read raw for a cause that may pass: what is built, or an error.
    pub fn may_change(&self) -> Result<bool> {
        self.has_refusal(|stage| matches!(stage, Stage::Shape | Stage::Segment))
    }

    fn has_refusal(&self, is_wanted: impl Fn(Stage) -> bool) -> Result<bool> {
        let refusals = &self.refusals.0;
        let is_refused = |(address, _): &(usize, _)| {
            (refusals.get(address)).is_some_and(|(_, refusal)| is_wanted(refusal.stage))
        };
        Ok(!refusals.is_empty() && self.raw_tables()?.iter().any(is_refused))
    }

    /// Each read of a table that has a cube. `otherwise` is why one that no aggregate reads is raw.
    pub fn fact_reads(&self, snapshot: &Snapshot, otherwise: &str) -> Result<Vec<FactRead>> {
        let mut cuboids = Vec::new();
        self.plan.apply_with_subqueries(|node| {
            cuboids.extend(CuboidRead::of(node).map(|read| read.bound));
            Ok(TreeNodeRecursion::Continue)
        })?;
        let mut reads: Vec<FactRead> = cuboids
            .iter()
            .unique_by(|bound| Arc::as_ptr(bound))
            .map(|bound| FactRead::of(bound))
            .try_collect()?;
        for (address, table) in self
            .raw_tables()?
            .into_iter()
            .unique_by(|(address, _)| *address)
        {
            let Some(cube) = snapshot.cubes_on(table.oid).next() else {
                continue;
            };
            reads.push(match self.refusals.0.get(&address) {
                Some((cube, refusal)) => FactRead::raw(Some(cube.clone()), refusal.reason.clone()),
                None => FactRead::raw(Some(cube.name.clone()), otherwise.into()),
            });
        }
        Ok(reads)
    }

    /// [`Self::fact_reads`], as the query's own user may see them.
    pub fn shown_reads(&self, snapshot: &Snapshot, otherwise: &str) -> Result<Vec<FactRead>> {
        let mut reads = self.fact_reads(snapshot, otherwise)?;
        for read in reads.iter_mut().filter(|_| self.is_guarded) {
            read.segments = None;
            read.reason = read.reason.as_ref().map(|_| HIDDEN_REASON.into());
        }
        Ok(reads)
    }

    /// For a query that reads no table with a cube, a row for each table that it does read.
    pub fn reads_without_cubes(&self, snapshot: &Snapshot) -> Result<Vec<FactRead>> {
        let mut proposals = HashMap::new();
        self.plan.apply_with_subqueries(|node| {
            if let Some(grouping) = Grouping::of(node)? {
                for relation in &grouping.block.relations {
                    let proposal = propose_cube(&grouping, relation, snapshot);
                    proposals.extend(relation.table.as_ref().map(|table| table.oid).zip(proposal));
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let read = |(_, table): (usize, Arc<Table>)| {
            let cure = match proposals.get(&table.oid) {
                Some(statement) => format!("; to make one: {statement}"),
                None => ", and none could answer this query".into(),
            };
            FactRead::raw(
                None,
                format!("table {} has no cube{cure}", quote(&table.name)),
            )
        };
        let tables = self.raw_tables()?.into_iter();
        Ok(tables.unique_by(|(_, table)| table.oid).map(read).collect())
    }
}
