//! Parameters and the current time: placeholders in a plan until it is bound.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};

use crate::types::{Result, SqlState};

/// The `timestamptz` placeholder that `now()`, `current_date` and their kin are made of.
pub const NOW: &str = "$now";

/// The index of `$1`, `$2` and so on, as far as the protocol can count.
pub fn parameter_index(id: &str) -> Option<usize> {
    let number: u16 = id.strip_prefix('$')?.parse().ok()?;
    usize::from(number).checked_sub(1)
}

/// Replaces every placeholder by its value, keeping names and schemas. `now` is in microseconds.
pub fn bind(plan: LogicalPlan, parameters: &[ScalarValue], now: i64) -> Result<LogicalPlan> {
    let value = |Placeholder { id, field }: &Placeholder| {
        if id == NOW {
            return Ok(ScalarValue::TimestampMicrosecond(
                Some(now),
                Some("UTC".into()),
            ));
        }
        let value = parameter_index(id)
            .and_then(|index| parameters.get(index))
            .ok_or_else(|| {
                SqlState::UNDEFINED_PARAMETER.error(format!("there is no parameter {id}"))
            })?;
        match field {
            Some(field) if *field.data_type() != value.data_type() => {
                value.cast_to(field.data_type())
            }
            _ => Ok(value.clone()),
        }
    };
    let value = |part: &Expr| match part {
        Expr::Placeholder(placeholder) => value(placeholder).map(Some),
        _ => Ok(None),
    };
    Ok(plan
        .transform_up_with_subqueries(|node| put_values(node, &value))?
        .data)
}

type Valuer<'a> = &'a dyn Fn(&Expr) -> DfResult<Option<ScalarValue>>;

/// Replaces each part of a node's expressions that has a `value`, keeping the node's names.
pub fn put_values(node: LogicalPlan, value: Valuer) -> DfResult<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    node.map_expressions(|expr| put_in(expr, &names, value))
}

fn put_in(expr: Expr, names: &NamePreserver, value: Valuer) -> DfResult<Transformed<Expr>> {
    if let Expr::GroupingSet(_) = expr {
        return expr.map_children(|key| put_in(key, names, value));
    }
    if !expr.exists(|part| Ok(value(part)?.is_some()))? {
        return Ok(Transformed::no(expr));
    }
    let name = names.save(&expr);
    let bound = expr.transform_up(|part| {
        Ok(value(&part)?.map_or(Transformed::no(part), |value| Transformed::yes(lit(value))))
    })?;
    Ok(bound.update_data(|expr| name.restore(expr)))
}
