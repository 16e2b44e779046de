//! Parameters, the time, the role and custom settings: placeholders in a plan until it is bound.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};

use crate::sql::{computes, map_named};
use crate::types::{Error, Result, SqlState};

/// The `timestamptz` placeholder that `now()`, `current_date` and their kin are made of.
pub const NOW: &str = "$now";

/// The index of `$1`, `$2` and so on, as far as the protocol can count.
pub fn parameter_index(id: &str) -> Option<usize> {
    let number: u16 = id.strip_prefix('$')?.parse().ok()?;
    usize::from(number).checked_sub(1)
}

/// The placeholder of `current_user`.
pub const ROLE: &str = "$role";

/// What a placeholder stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Now,
    Role,
    /// A custom setting, and whether it is NULL, rather than an error, where it has not been set.
    Setting(String, bool),
    Value(usize),
}

impl Slot {
    pub fn named(id: &str) -> Result<Self> {
        Ok(match (id, id.split_once(':')) {
            (NOW, _) => Self::Now,
            (ROLE, _) => Self::Role,
            (_, Some((kind, name))) => Self::Setting(name.into(), kind.ends_with('?')),
            _ => Self::Value(parameter_index(id).ok_or_else(|| no_parameter(id))?),
        })
    }
}

pub fn no_parameter(id: &str) -> Error {
    SqlState::UNDEFINED_PARAMETER.error(format!("there is no parameter {id}"))
}

/// The placeholder of a [`Slot::Setting`].
pub fn setting_id(name: &str, or_null: bool) -> String {
    let mark = if or_null { "?" } else { "" };
    format!("$setting{mark}:{}", name.to_ascii_lowercase())
}

/// Whether a setting is an application's own, such as `app.store`.
pub fn is_custom_setting(name: &str) -> bool {
    name.split_once('.').is_some_and(|(prefix, rest)| {
        !prefix.is_empty() && !rest.is_empty() && !is_reserved_prefix(prefix)
    })
}

fn is_reserved_prefix(prefix: &str) -> bool {
    (["orthant", "datafusion"].iter()).any(|own| prefix.eq_ignore_ascii_case(own))
}

pub fn unknown_setting(name: &str) -> Error {
    SqlState::UNDEFINED_OBJECT.error(format!("unrecognized configuration parameter \"{name}\""))
}

/// Replaces every placeholder by its value, keeping names and schemas.
pub fn bind(
    plan: LogicalPlan,
    value: &dyn Fn(&Slot) -> Result<ScalarValue>,
) -> Result<LogicalPlan> {
    let value = |Placeholder { id, field }: &Placeholder| {
        let value = value(&Slot::named(id)?)?;
        match field {
            Some(field) if *field.data_type() != value.data_type() => {
                value.cast_to(field.data_type())
            }
            _ => Ok(value),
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
    if !computes(&node, |part| !matches!(value(part), Ok(None))) {
        return Ok(Transformed::no(node));
    }
    let put = |part: Expr| {
        Ok(value(&part)?.map_or(Transformed::no(part), |value| Transformed::yes(lit(value))))
    };
    map_named(node, &|expr| expr.transform_up(put))
}
