//! `DISTINCT` and `DISTINCT ON`. Values that are held differently may be equal, as `1 day` and
//! `24 hours` are, or two strings that differ in their padding.

use std::sync::Arc;

use datafusion::logical_expr::{Distinct, DistinctOn, Expr, LogicalPlan, SortExpr};
use itertools::Itertools;

use super::group::{Key, aggregate};
use super::relation::Relation;
use crate::types::{Result, SqlState};

/// Whether rows are equal only if they are held alike.
pub fn is_bitwise(rows: &Relation) -> bool {
    let mut values = (0..rows.columns.len()).map(|index| rows.value(index));
    values.all(|value| value.clone().order_key() == value)
}

/// One of each set of equal rows.
pub fn distinct_rows(rows: Relation) -> Result<Relation> {
    if is_bitwise(&rows) {
        let plan = LogicalPlan::Distinct(Distinct::All(Arc::new(rows.plan)));
        return Ok(Relation { plan, ..rows });
    }
    let heading = rows.heading();
    let Relation { plan, mut columns } = Relation::new(rows.plan, heading);
    let keys = columns.iter().map(|column| Key::of(column.term.clone()));
    let groups = aggregate(plan, vec![keys.collect()], None, &mut columns)?;
    Relation::project(groups, columns)
}

/// The first row for each value of the columns `on`. Each key in `order` comes after its column.
pub fn distinct_on(
    rows: &Relation,
    on: &[usize],
    mut order: Vec<(usize, SortExpr)>,
) -> Result<LogicalPlan> {
    let on = on.iter().copied().unique().collect_vec();
    for &index in &on {
        if order.iter().all(|key| key.0 != index) {
            order.push((index, rows.value(index).order_key().expr.sort(true, false)));
        }
    }
    let (columns, order): (Vec<_>, Vec<_>) = order.into_iter().unzip();
    if !columns[..on.len()].iter().all(|index| on.contains(index)) {
        return Err(SqlState::INVALID_COLUMN_REFERENCE
            .error("SELECT DISTINCT ON expressions must match initial ORDER BY expressions"));
    }
    let leading = order[..on.len()]
        .iter()
        .map(|key| key.expr.clone())
        .collect();
    let all = rows
        .plan
        .schema()
        .columns()
        .into_iter()
        .map(Expr::Column)
        .collect();
    let distinct = DistinctOn::try_new(leading, all, Some(order), Arc::new(rows.plan.clone()))?;
    Ok(LogicalPlan::Distinct(Distinct::On(distinct)))
}
