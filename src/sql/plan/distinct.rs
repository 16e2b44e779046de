//! `DISTINCT` and `DISTINCT ON`. Intervals of one length are the same, though their parts differ.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Distinct, DistinctOn, Expr, ExprSchemable, LogicalPlan, SortExpr};
use itertools::Itertools;

use super::relation::field;
use crate::sql::scalar::Term;
use crate::types::{PgType, Result, SqlState};

/// What to group by in place of `value`.
pub fn identity(value: Expr, schema: &DFSchema) -> Expr {
    match value.get_type(schema) {
        Ok(DataType::Interval(_)) => Term::new(value, PgType::Interval).order_key().expr,
        _ => value,
    }
}

pub fn has_intervals(plan: &LogicalPlan) -> bool {
    let mut fields = plan.schema().fields().iter();
    fields.any(|field| matches!(field.data_type(), DataType::Interval(_)))
}

/// One of each set of equal rows.
pub fn distinct_rows(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !has_intervals(&plan) {
        return Ok(LogicalPlan::Distinct(Distinct::All(Arc::new(plan))));
    }
    let all = (0..plan.schema().fields().len()).collect_vec();
    distinct_on(plan, &all, Vec::new())
}

pub fn distinct_on(
    plan: LogicalPlan,
    on: &[usize],
    mut order: Vec<SortExpr>,
) -> Result<LogicalPlan> {
    let on = on
        .iter()
        .unique()
        .map(|index| identity(field(&plan, *index), plan.schema()))
        .collect_vec();
    for key in &on {
        if order.iter().all(|sort| sort.expr != *key) {
            order.push(key.clone().sort(true, false));
        }
    }
    let leading = order[..on.len()]
        .iter()
        .map(|sort| sort.expr.clone())
        .collect_vec();
    if !leading.iter().all(|key| on.contains(key)) {
        return Err(SqlState::INVALID_COLUMN_REFERENCE
            .error("SELECT DISTINCT ON expressions must match initial ORDER BY expressions"));
    }
    let all = plan
        .schema()
        .columns()
        .into_iter()
        .map(Expr::Column)
        .collect();
    let distinct = DistinctOn::try_new(leading, all, Some(order), Arc::new(plan))?;
    Ok(LogicalPlan::Distinct(Distinct::On(distinct)))
}
