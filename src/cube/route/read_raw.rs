//! The raw side of a hybrid read: the fact rows that the cuboid's side does not count.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use itertools::Itertools;

use crate::catalog::TimeRange;
use crate::cube::algebra::column_of;
use crate::cube::scan::BoundScan;
use crate::ops::RawTable;
use crate::storage::{DataFile, FileList};
use crate::types::Result;

/// The fact rows that no segment holds, and those at a ragged edge, as relation 0.
pub fn uncounted_facts(bound: &BoundScan) -> Result<LogicalPlan> {
    let (model, coverage) = (&bound.scan.edition.model, &bound.coverage);
    let edges: Vec<Expr> = bound
        .edges()
        .map(|(ragged, edges)| model.during(&ragged.time, edges))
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
        let table = RawTable::new(model.tables[0].clone(), Some(FileList::of(files)));
        let mut scan = LogicalPlanBuilder::from(table.into_plan()?.plan).alias(relation.clone())?;
        if ranges != [TimeRange::ALL] {
            let unheld = model
                .segment_by
                .as_ref()
                .map(|time| model.during(time, ranges))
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
