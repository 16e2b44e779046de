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
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Case, Expr, ExprSchemable, Operator, lit};

use super::cover_expression::Cover;
use super::refusal::{Refusal, Stage};
use crate::cube::algebra::{filtered_argument, is_exact, without_lossless_casts};
use crate::cube::measure::{Kind, bitmap_union, ignores_repeats};
use crate::cube::scan::Reading;
use crate::sql::{self, as_arithmetic, as_conversion, sum_function};
use crate::types::{PgType, Tz};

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

type Partial = Result<Expr, Refusal>;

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

fn only_if(condition: Expr, value: Expr) -> Expr {
    Expr::Case(Case::new(
        None,
        vec![(condition.into(), value.into())],
        None,
    ))
}

/// Arithmetic whose result has room for a sum of type `to`.
fn arithmetic(op: Operator, left: Expr, right: Expr, to: &DataType, schema: &DFSchema) -> Partial {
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

    fn cast(&self, expr: Expr, to: &DataType) -> Partial {
        cast(expr, to, &self.schema)
    }
}

struct Splitter<'a> {
    cover: &'a Cover<'a>,
    aggregate: &'a AggregateFunction,
    kind: &'a Kind,
}

fn rows() -> Expr {
    Reading::State(0).column().into()
}

/// The two sides of `coalesce(value, 0)`, which is planned as a `CASE`.
fn as_zero_for_null(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::Case(Case {
        expr: None,
        when_then_expr,
        else_expr: Some(zero),
    }) = expr
    else {
        return None;
    };
    let [(when, value)] = when_then_expr.as_slice() else {
        return None;
    };
    let is_zero =
        |zero: &ScalarValue| ScalarValue::new_zero(&zero.data_type()).is_ok_and(|z| z == *zero);
    (**when == value.clone().is_not_null() && zero.as_literal().is_some_and(is_zero))
        .then_some((value, zero))
}

impl Splitter<'_> {
    /// The type of the partial for `argument`.
    fn data_type(&self, argument: &Expr) -> Result<DataType, Refusal> {
        Ok(match self.kind {
            Kind::Set => DataType::LargeBinary,
            _ => self
                .aggregate
                .func
                .call(vec![argument.clone()])
                .get_type(&self.cover.schema)?,
        })
    }

    fn partial(&self, argument: &Expr) -> Partial {
        let (cover, data_type) = (self.cover, self.data_type(argument)?);
        let bare = without_lossless_casts(argument, &cover.schema);
        if bare.as_literal().is_some_and(ScalarValue::is_null) {
            return Ok(lit(ScalarValue::try_from(&data_type)?));
        }
        let partial = match (self.stored(argument, bare), self.kind, bare) {
            (Some(state), ..) => Reading::State(state).column().into(),
            (_, Kind::Sum | Kind::Nulls, _) if let Ok(common) = cover.expression(argument) => {
                repeated(self.kind, common, rows(), &data_type, &cover.schema)?
            }
            _ if let Some(exact) = self.exact_operand(bare) => self.partial(exact)?,
            (_, _, Expr::Case(case)) if let Some(split) = self.by_branch(case, bare) => split?,
            (_, Kind::Sum | Kind::Nulls, _) => self.by_term(bare)?,
            _ => return Err(self.lacks(argument)),
        };
        cover.cast(partial, &data_type)
    }

    fn stored(&self, argument: &Expr, bare: &Expr) -> Option<usize> {
        let model = self.cover.model;
        match self.kind {
            Kind::Sum => model
                .state(self.kind, bare)
                .or_else(|| model.state(&Kind::inexact_sum(), argument)),
            Kind::Merged { update, .. } if !matches!(update.name(), "min" | "max") => {
                model.state(self.kind, argument)
            }
            _ => model
                .state(self.kind, argument)
                .or_else(|| model.state(self.kind, bare)),
        }
    }

    /// The exact value that `argument` casts to a float, if the aggregate can be cast instead.
    ///
    /// The cast keeps order and NULLs. Up to 2^53 units, it is off by no more than one addition of
    /// floats may be, so a sum differs from the raw one only as another order of rows could make it.
    fn exact_operand<'e>(&self, argument: &'e Expr) -> Option<&'e Expr> {
        let (exact, PgType::Float8, _) = as_conversion(argument)? else {
            return None;
        };
        let commutes = match self.kind {
            Kind::Sum => self.cover.bounds(exact)?.fits_float(),
            Kind::Nulls => true,
            Kind::Merged { update, .. } => matches!(update.name(), "min" | "max"),
            _ => false,
        };
        (commutes && is_exact(&exact.get_type(&self.cover.schema).ok()?)).then_some(exact)
    }

    /// Moves the aggregate inside a `CASE` whose conditions read only dimensions.
    fn by_branch(&self, case: &Case, whole: &Expr) -> Option<Partial> {
        let cover = |expr: &Expr| self.cover.expression(expr).ok().map(Box::new);
        let subject = match &case.expr {
            Some(subject) => Some(cover(subject)?),
            None => None,
        };
        let conditions: Vec<_> = case
            .when_then_expr
            .iter()
            .map(|(when, _)| cover(when))
            .collect::<Option<_>>()?;
        let branch = |value: &Expr| {
            self.cover
                .cast(self.partial(value)?, &self.data_type(whole)?)
                .map(Box::new)
        };
        let values: Result<Vec<_>, _> = case
            .when_then_expr
            .iter()
            .map(|(_, then)| branch(then))
            .collect();
        Some(values.and_then(|values| {
            let otherwise = case.else_expr.as_deref().map(branch).transpose()?;
            Ok(Expr::Case(Case::new(
                subject,
                conditions.into_iter().zip(values).collect(),
                otherwise,
            )))
        }))
    }

    /// Takes apart the sum or count of a linear combination.
    fn by_term(&self, whole: &Expr) -> Partial {
        let (cover, data_type) = (self.cover, self.data_type(whole)?);
        let is_sum = *self.kind == Kind::Sum;
        let refuse = |why: &str| {
            let mut refusal = self.lacks(whole);
            refusal.reason = format!(
                "{} cannot be taken apart because {why}, and {}",
                cover.model.sql_text(whole),
                refusal.reason
            );
            refusal
        };
        if let Some((value, zero)) = as_zero_for_null(whole) {
            let zeros = cover.cast(self.partial(zero)?, &data_type)?;
            return Ok(match is_sum {
                true => coalesce(vec![cover.cast(self.partial(value)?, &data_type)?, zeros]),
                false => zeros,
            });
        }
        if !is_exact(&whole.get_type(&cover.schema)?) {
            return Err(self.lacks(whole));
        }
        let term = |term: &Expr| self.partial(term).map_err(|_| self.lacks(whole));
        let partial = match (whole, as_arithmetic(whole)) {
            (Expr::Negative(inner), _) if is_sum => Expr::Negative(term(inner)?.into()),
            (Expr::Negative(inner), _) => term(inner)?,
            (_, Some((op @ (Operator::Plus | Operator::Minus), left, right))) => {
                let (left, right) = (term(left)?, term(right)?);
                if cover.bounds(whole).is_some_and(|bounds| bounds.has_nulls) {
                    return Err(refuse("a term is NULL in some rows"));
                }
                if is_sum {
                    arithmetic(op, left, right, &data_type, &cover.schema)?
                } else {
                    rows()
                }
            }
            (_, Some((Operator::Multiply, left, right))) => {
                let (factor, other) = match (cover.expression(left), cover.expression(right)) {
                    (Ok(factor), _) => (factor, term(right)?),
                    (_, Ok(factor)) => (factor, term(left)?),
                    _ => return Err(self.lacks(whole)),
                };
                match is_sum {
                    true => {
                        arithmetic(Operator::Multiply, factor, other, &data_type, &cover.schema)?
                    }
                    false => only_if(factor.is_not_null(), other),
                }
            }
            _ => return Err(self.lacks(whole)),
        };
        cover
            .bounds(whole)
            .map(|_| partial)
            .ok_or_else(|| refuse("it may overflow in some row"))
    }

    fn lacks(&self, argument: &Expr) -> Refusal {
        let mut needed = self.aggregate.clone();
        if filtered_argument(&needed).as_ref() != Some(argument) {
            (needed.params.args, needed.params.filter) = (vec![argument.clone()], None);
        }
        let text = self.cover.model.sql_text(&Expr::AggregateFunction(needed));
        if self.cover.can_store(argument) {
            return Refusal::lacks(Stage::Measure, self.cover.model, &text, argument);
        }
        // No measure can read what is outside the cube, but its dimensions can be joined to that.
        let lacking = self.cover.expression(argument).err();
        lacking.unwrap_or_else(|| Refusal::unmergeable(&text))
    }
}
