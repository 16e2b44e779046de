//! Turns relations and conditions back into a tree of joins.

use std::collections::BTreeSet;

use datafusion::common::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder};
use itertools::Itertools;

use crate::cube::algebra::{Relation, relations_of};

/// Joins `relations` to `first` and applies `conditions`. Each step takes a relation that a
/// condition ties to those before it, if there is one.
pub fn assemble(
    first: LogicalPlan,
    mut relations: Vec<Relation>,
    mut conditions: Vec<Expr>,
) -> Result<LogicalPlanBuilder> {
    let mut plan = LogicalPlanBuilder::from(first);
    loop {
        let waiting: BTreeSet<usize> = relations.iter().map(|relation| relation.number).collect();
        let awaited = |condition: &Expr| {
            relations_of(condition)
                .intersection(&waiting)
                .copied()
                .collect_vec()
        };
        if let Some(ready) =
            conjunction(conditions.extract_if(.., |condition| awaited(condition).is_empty()))
        {
            plan = plan.filter(ready)?;
        }
        let ties = |condition: &Expr, relation: &Relation| {
            let others = condition
                .column_refs()
                .into_iter()
                .filter_map(|column| plan.schema().maybe_index_of_column(column));
            awaited(condition) == [relation.number] && others.count() > 0
        };
        let is_ready = |relation: &Relation| match &relation.left_on {
            Some(on) => on.iter().all(|condition| {
                awaited(condition)
                    .iter()
                    .all(|&other| other == relation.number)
            }),
            None => conditions.iter().any(|condition| ties(condition, relation)),
        };
        let next = relations.iter().position(is_ready);
        let Some(next) = next.or_else(|| {
            relations
                .iter()
                .position(|relation| relation.left_on.is_none())
        }) else {
            return Ok(plan);
        };
        let relation = relations.remove(next);
        plan = match &relation.left_on {
            Some(on) => plan.join_on(relation.named()?, JoinType::Left, on.clone())?,
            None => plan.cross_join(relation.named()?)?,
        };
    }
}
