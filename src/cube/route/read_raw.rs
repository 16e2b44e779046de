//! The raw side of a hybrid read: the fact rows that the cuboid's side does not count.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, lit};
use itertools::Itertools;

use crate::catalog::TimeRange;
use crate::cube::Model;
use crate::cube::algebra::column_of;
use crate::cube::scan::BoundScan;
use crate::cube::time::value_from;
use crate::storage::{DataFile, FileList, ParquetTable};
use crate::types::Result;

/// The fact rows that no segment holds, and those at a ragged edge, as relation 0.
pub fn uncounted_facts(bound: &BoundScan) -> Result<LogicalPlan> {
    let (model, coverage) = (&bound.scan.edition.model, &bound.coverage);
    let edges: Vec<Expr> = bound
        .edges()
        .map(|(ragged, edges)| within(model, &ragged.time, edges))
        .try_collect()?;

    let unheld = coverage
        .unheld
        .iter()
        .filter(|unheld| unheld.reaches(bound.window));
    let unheld: BTreeMap<u64, &[TimeRange]> = unheld
        .map(|unheld| (unheld.file.version, &*unheld.ranges))
        .collect();
    let mut alike: BTreeMap<&[TimeRange], Vec<Arc<DataFile>>> = BTreeMap::new();
    for file in &coverage.facts.files {
        let ranges = unheld.get(&file.version).copied().unwrap_or_default();
        if !ranges.is_empty() || !edges.is_empty() {
            alike.entry(ranges).or_default().push(file.clone());
        }
    }

    if alike.is_empty() {
        alike.insert(&[], Vec::new());
    }

    let relation = column_of(0, "").relation.expect("a relation has a name");
    let mut all: Option<LogicalPlanBuilder> = None;
    for (ranges, files) in alike {
        let table = ParquetTable::new(model.tables[0].clone(), Some(FileList::of(files)));
        let mut scan = LogicalPlanBuilder::from(table.into_plan()?.plan).alias(relation.clone())?;
        if ranges != [TimeRange::ALL] {
            let unheld = model
                .segment_by
                .as_ref()
                .map(|time| within(model, time, ranges))
                .transpose()?;
            scan = scan.filter(
                disjunction(unheld.into_iter().chain(edges.clone())).unwrap_or(lit(false)),
            )?;
        }
        all = Some(match all {
            Some(all) => all.union(scan.build()?)?,
            None => scan,
        });
    }
    Ok(all.expect("there is a scan").alias(relation)?.build()?)
}

/// The condition that `time` lies in one of `ranges`.
fn within(model: &Model, time: &Expr, ranges: &[TimeRange]) -> Result<Expr> {
    let data_type = time.get_type(&model.schema)?;
    let value = |bound: i64| lit(value_from(bound, &data_type));
    let mut alternatives = Vec::new();
    for range in ranges {
        if range.overlaps(TimeRange::NULL) {
            alternatives.push(time.clone().is_null());
        }
        if range.overlaps(TimeRange::NOT_NULL) {
            let from = (range.start > TimeRange::NOT_NULL.start)
                .then(|| time.clone().gt_eq(value(range.start)));
            let to =
                (range.end < TimeRange::NOT_NULL.end).then(|| time.clone().lt(value(range.end)));
            alternatives.push(
                conjunction(from.into_iter().chain(to))
                    .unwrap_or_else(|| time.clone().is_not_null()),
            );
        }
    }
    Ok(alternatives
        .into_iter()
        .tree_reduce(Expr::or)
        .unwrap_or(lit(false)))
}
