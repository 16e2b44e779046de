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
    let bound = plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|expr| bind_expr(expr, &names, &value))
    });
    Ok(bound?.data)
}

fn bind_expr(
    expr: Expr,
    names: &NamePreserver,
    value: &impl Fn(&Placeholder) -> DfResult<ScalarValue>,
) -> DfResult<Transformed<Expr>> {
    if let Expr::GroupingSet(_) = expr {
        return expr.map_children(|key| bind_expr(key, names, value));
    }
    if !expr.exists(|part| Ok(matches!(part, Expr::Placeholder(_))))? {
        return Ok(Transformed::no(expr));
    }
    let name = names.save(&expr);
    let bound = expr.transform_up(|part| match &part {
        Expr::Placeholder(placeholder) => Ok(Transformed::yes(lit(value(placeholder)?))),
        _ => Ok(Transformed::no(part)),
    })?;
    Ok(bound.update_data(|expr| name.restore(expr)))
}
