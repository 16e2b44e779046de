//! Finds the stored states that an aggregate's argument is made of, by its branches and its terms.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, Operator, lit};

use super::cover_expression::Cover;
use super::refusal::{Refusal, Stage};
use super::split_aggregate::{Partial, arithmetic, repeated};
use crate::cube::algebra::{filtered_argument, is_exact, without_lossless_casts};
use crate::cube::measure::Kind;
use crate::cube::scan::Reading;
use crate::sql::{as_arithmetic, as_conversion, only_if};
use crate::types::PgType;

pub struct Splitter<'a> {
    pub cover: &'a Cover<'a>,
    pub aggregate: &'a AggregateFunction,
    pub kind: &'a Kind,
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

    pub fn partial(&self, argument: &Expr) -> Partial {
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

    pub fn lacks(&self, argument: &Expr) -> Refusal {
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
