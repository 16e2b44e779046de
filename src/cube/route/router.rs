//! Walks a plan, and tries each cube on each aggregate.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use itertools::Itertools;

use super::push_filter::push_filter;
use super::refusal::{Refusal, Stage};
use super::report::FactRead;
use super::rewrite_aggregate::{Grouping, Rewrite};
use crate::catalog::{Cube, Snapshot, Table};
use crate::cube::Cubes;
use crate::cube::algebra::{Block, can_move, substitute};
use crate::cube::scan::CuboidRead;
use crate::ops::Parameters;
use crate::sql::statement::quote;
use crate::storage::ParquetTable;
use crate::types::Result;

pub struct Router<'a> {
    pub cubes: &'a Arc<Cubes>,
    pub snapshot: &'a Snapshot,
    pub parameters: Arc<Parameters>,
}

pub struct Routed {
    pub plan: LogicalPlan,
    /// By the address of a scanned table's source: the closest cube, and why it was not read.
    refusals: HashMap<usize, (String, Refusal)>,
}

fn address(scan: &LogicalPlan) -> usize {
    match scan {
        LogicalPlan::TableScan(scan) => Arc::as_ptr(&scan.source).addr(),
        _ => 0,
    }
}

fn cubes_on<'a>(
    snapshot: &'a Snapshot,
    table: &Table,
) -> impl Iterator<Item = &'a Arc<Cube>> + use<'a> {
    let oid = table.oid;
    snapshot.cubes().filter(move |cube| cube.tables[0] == oid)
}

impl Router<'_> {
    /// Rewrites an analyzed plan. Inner aggregates go first, so an outer one sees them as tables.
    pub fn route(&self, plan: LogicalPlan) -> Result<Routed> {
        let mut routed = Routed::unrouted(plan);
        if routed
            .raw_tables()?
            .iter()
            .all(|(_, table)| cubes_on(self.snapshot, table).next().is_none())
        {
            return Ok(routed);
        }
        let plan = routed
            .plan
            .transform_down_with_subqueries(push_filter)?
            .data;
        let plan = plan.transform_up_with_subqueries(|node| {
            Ok(match self.aggregate(&node, &mut routed.refusals)? {
                Some(rewritten) => Transformed::yes(rewritten),
                None => Transformed::no(node),
            })
        })?;
        Ok(Routed {
            plan: plan.data,
            refusals: routed.refusals,
        })
    }

    fn aggregate(
        &self,
        node: &LogicalPlan,
        refusals: &mut HashMap<usize, (String, Refusal)>,
    ) -> Result<Option<LogicalPlan>> {
        let every_column: Vec<Expr>;
        let (input, groups, aggregates) = match node {
            LogicalPlan::Aggregate(aggregate) => (
                &aggregate.input,
                &aggregate.group_expr,
                aggregate.aggr_expr.as_slice(),
            ),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                every_column = input
                    .schema()
                    .columns()
                    .into_iter()
                    .map(Expr::from)
                    .collect();
                (input, &every_column, [].as_slice())
            }
            _ => return Ok(None),
        };
        let (block, columns) = Block::of(input)?;
        let lowered = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|expr| substitute(expr, input.schema(), &columns))
                .try_collect()
        };
        let grouping = Grouping {
            block,
            groups: lowered(groups)?,
            aggregates: lowered(aggregates)?,
            schema: node.schema().clone(),
        };

        let mut found: Vec<Rewrite> = Vec::new();
        for relation in &grouping.block.relations {
            for cube in relation
                .table
                .iter()
                .flat_map(|table| cubes_on(self.snapshot, table))
            {
                let attempt = if relation.left_on.is_some() {
                    Err(Refusal::new(
                        Stage::Shape,
                        "the fact table is on the side of an outer join that is padded with NULLs; aggregate it before the join",
                    ))
                } else if !groups
                    .iter()
                    .chain(aggregates)
                    .all(|expr| can_move(expr) && !expr.contains_outer())
                {
                    Err(Refusal::new(
                        Stage::Shape,
                        "the query aggregates a volatile function, a correlated subquery or an outer column",
                    ))
                } else {
                    let edition = self
                        .cubes
                        .edition(self.snapshot, cube)
                        .map_err(Refusal::from);
                    edition.and_then(|edition| self.rewrite(&grouping, relation.number, &edition))
                };
                match (attempt, refusals.get(&address(&relation.plan))) {
                    (Ok(rewrite), _) => found.push(rewrite),
                    (Err(refusal), Some((_, closer))) if closer.stage >= refusal.stage => {}
                    (Err(refusal), _) => {
                        drop(refusals.insert(address(&relation.plan), (cube.name.clone(), refusal)))
                    }
                }
            }
        }
        let cost = |Rewrite { bound, outside, .. }: &Rewrite| {
            (
                *outside,
                !bound.is_complete(),
                bound.scan.edition.rows(bound.scan.cuboid),
            )
        };
        Ok(found
            .into_iter()
            .min_by_key(cost)
            .map(|rewrite| rewrite.plan))
    }
}

impl Routed {
    pub fn unrouted(plan: LogicalPlan) -> Self {
        Self {
            plan,
            refusals: HashMap::new(),
        }
    }

    /// The scans of whole tables, each with its address.
    fn raw_tables(&self) -> Result<Vec<(usize, Arc<Table>)>> {
        let mut tables = Vec::new();
        self.plan.apply_with_subqueries(|node| {
            tables.extend(ParquetTable::unbound(node).map(|table| (address(node), table)));
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(tables)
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
            let Some(cube) = cubes_on(snapshot, &table).next() else {
                continue;
            };
            reads.push(match self.refusals.get(&address) {
                Some((cube, refusal)) => FactRead::raw(Some(cube.clone()), refusal.reason.clone()),
                None => FactRead::raw(Some(cube.name.clone()), otherwise.into()),
            });
        }
        Ok(reads)
    }

    /// For a query that reads no table with a cube, a row for each table that it does read.
    pub fn reads_without_cubes(&self) -> Result<Vec<FactRead>> {
        let read = |(_, table): (usize, Arc<Table>)| {
            let name = quote(&table.name);
            FactRead::raw(
                None,
                format!("table {name} has no cube; to make one: CREATE CUBE ... FROM {name}"),
            )
        };
        Ok(self
            .raw_tables()?
            .into_iter()
            .unique_by(|(_, table)| table.oid)
            .map(read)
            .collect())
    }
}
