//! Splits an aggregate into its value for one cuboid row and the way to merge those.
//!
//! With `DIMENSIONS (d)` and `MEASURES (sum(a), sum(b))`, stored as `rows`, `sa` and `sb`:
//!
//! ```sql
//! sum(a - b),    sum(d),         sum(a) FILTER (WHERE d > 1),      min(d)  -- before
//! sum(sa - sb),  sum(d * rows),  sum(CASE WHEN d > 1 THEN sa END), min(d)  -- after
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, ExprSchemable, Operator};

use super::cover_expression::Cover;
use super::refusal::Refusal;
use super::split_argument::Splitter;
use crate::cube::algebra::filtered_argument;
use crate::cube::measure::{Kind, bitmap_union, ignores_repeats};
use crate::cube::scan::Reading;
use crate::sql::{self, only_if, sum_function};
use crate::types::Tz;

pub struct Split {
    pub aggregate: AggregateFunction,
    /// Its argument, made NULL where its filter fails.
    pub argument: Expr,
    pub data_type: DataType,
    /// For one cuboid row: the aggregate of its fact rows, or with no `kind` their common argument.
    pub partial: Expr,
    pub kind: Option<Kind>,
}

impl Split {
    /// The state that a distinct count reads.
    pub fn set_state(&self) -> Option<usize> {
        Reading::all_in([&self.partial])
            .into_iter()
            .find_map(|reading| match reading {
                Reading::State(at) if self.kind == Some(Kind::Set) => Some(at),
                _ => None,
            })
    }

    /// The aggregate that combines partials.
    pub fn merge(&self) -> Arc<AggregateUDF> {
        match &self.kind {
            None => self.aggregate.func.clone(),
            Some(Kind::Set) => bitmap_union(),
            Some(Kind::Merged { merge, .. }) => merge.clone(),
            Some(_) => sum_function(),
        }
    }
}

pub type Partial = Result<Expr, Refusal>;

/// Whether an aggregate can be worked out from its arguments' distinct values.
pub fn once_is_enough(aggregate: &AggregateFunction) -> bool {
    let name = aggregate.func.name();
    ignores_repeats(name) || (aggregate.params.distinct && matches!(name, "count" | "sum"))
}

/// The count, or else the sum of type `to`, of a value that `rows` facts share.
pub fn repeated(
    kind: &Kind,
    common: Expr,
    rows: Expr,
    to: &DataType,
    schema: &DFSchema,
) -> Partial {
    match (kind, common.as_literal()) {
        (Kind::Nulls, Some(value)) if !value.is_null() => Ok(rows),
        (Kind::Nulls, _) => Ok(only_if(common.is_not_null(), rows)),
        _ => arithmetic(
            Operator::Multiply,
            cast(common, to, schema)?,
            rows,
            to,
            schema,
        ),
    }
}

pub fn cast(expr: Expr, to: &DataType, schema: &DFSchema) -> Partial {
    if expr.get_type(schema)? == *to {
        return Ok(expr);
    }
    Ok(sql::cast(expr, to, schema, Tz::UTC)?)
}

/// Arithmetic whose result has room for a sum of type `to`.
pub fn arithmetic(
    op: Operator,
    left: Expr,
    right: Expr,
    to: &DataType,
    schema: &DFSchema,
) -> Partial {
    let widen = |operand: Expr| match (operand.get_type(schema)?.is_integer(), to) {
        (true, DataType::Decimal128(..)) => cast(operand, &DataType::Decimal128(38, 0), schema),
        (true, DataType::Float32) => cast(operand, to, schema),
        _ => Ok(operand),
    };
    Ok(sql::arithmetic(op, widen(left)?, widen(right)?, schema)?)
}

impl Cover<'_> {
    pub fn split(&self, expr: &Expr) -> Result<Split, Refusal> {
        let unmergeable = || Refusal::unmergeable(&self.model.sql_text(expr));
        let Expr::AggregateFunction(aggregate) = expr else {
            return Err(unmergeable());
        };
        let argument = filtered_argument(aggregate).ok_or_else(unmergeable)?;
        let stored = Kind::of(aggregate)
            .ok_or_else(unmergeable)
            .and_then(|kind| {
                let splitter = Splitter {
                    cover: self,
                    aggregate,
                    kind: &kind,
                };
                let partial = splitter.partial(&argument)?;
                // The ids of two distinct counts are unrelated, so their sets cannot be united.
                let states = Reading::all_in([&partial])
                    .into_iter()
                    .filter(|r| r.dimension().is_none());
                if kind == Kind::Set && states.count() != 1 {
                    return Err(splitter.lacks(&argument));
                }
                Ok((partial, Some(kind)))
            });
        let (partial, kind) = match stored {
            Err(refusal) if once_is_enough(aggregate) => {
                (self.expression(&argument).map_err(|_| refusal)?, None)
            }
            other => other?,
        };
        Ok(Split {
            aggregate: aggregate.clone(),
            argument,
            data_type: expr.get_type(&self.schema)?,
            partial,
            kind,
        })
    }

    pub(super) fn cast(&self, expr: Expr, to: &DataType) -> Partial {
        cast(expr, to, &self.schema)
    }
}
