//! What the built rows say of an exact expression: whether it can be NULL, or overflow.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator};
use itertools::{Itertools, MinMaxResult};

use super::cover_expression::Cover;
use crate::cube::algebra::without_lossless_casts;
use crate::cube::measure::Kind;
use crate::sql::as_arithmetic;

/// Bounds are floats, so they stay this far inside a type's range to absorb rounding.
const MARGIN: f64 = 1.0 - 1e-12;

#[derive(Clone, Copy)]
pub struct Bounds {
    low: f64,
    high: f64,
    /// The step from one value to the next.
    unit: f64,
    pub has_nulls: bool,
}

impl Bounds {
    /// Whether a float tells every value from the next.
    pub fn fits_float(self) -> bool {
        self.low.abs().max(self.high.abs()) / self.unit <= 2f64.powi(f64::MANTISSA_DIGITS as i32)
    }

    fn of_type(data_type: &DataType) -> Option<Self> {
        let high = match data_type {
            DataType::Int16 => i16::MAX.into(),
            DataType::Int32 => i32::MAX.into(),
            DataType::Int64 => i64::MAX as f64,
            DataType::Decimal128(precision, scale) => {
                10f64.powi(i32::from(*precision) - i32::from(*scale))
            }
            _ => return None,
        };
        Some(Self {
            low: -high - 1.0,
            high,
            unit: match data_type {
                DataType::Decimal128(_, scale) => 10f64.powi(-i32::from(*scale)),
                _ => 1.0,
            },
            has_nulls: true,
        })
    }

    /// Bounds on these values, which are of this type.
    fn spanning(self, values: impl IntoIterator<Item = f64>, has_nulls: bool) -> Option<Self> {
        match values.into_iter().minmax() {
            MinMaxResult::MinMax(low, high) => Some(Self {
                low,
                high,
                has_nulls,
                ..self
            }),
            _ => None,
        }
    }
}

impl Cover<'_> {
    /// Bounds on `expr` over every built row, if working it out overflows in none of them.
    pub fn bounds(&self, expr: &Expr) -> Option<Bounds> {
        let expr = without_lossless_casts(expr, &self.schema);
        let data_type = expr.get_type(&self.schema).ok()?;
        let limits = Bounds::of_type(&data_type)?;
        let state = self.model.state(&Kind::Sum, expr);
        if let Some(state) = state.filter(|&state| self.edition.is_in_every_part(state)) {
            let inputs = self.edition.inputs(state);
            return limits.spanning(
                [inputs.min, inputs.max].map(|units| units as f64 * limits.unit),
                inputs.has_nulls,
            );
        }
        if let Some(value) = expr.as_literal() {
            let ScalarValue::Float64(value) = value.cast_to(&DataType::Float64).ok()? else {
                return None;
            };
            return limits.spanning([value.unwrap_or(0.0); 2], value.is_none());
        }
        let bounds = match (expr, as_arithmetic(expr)) {
            (
                _,
                Some((op @ (Operator::Plus | Operator::Minus | Operator::Multiply), left, right)),
            ) => {
                let (left, right) = (self.bounds(left)?, self.bounds(right)?);
                let corners = [left.low, left.high]
                    .into_iter()
                    .cartesian_product([right.low, right.high]);
                let results = corners.map(|(a, b)| match op {
                    Operator::Plus => a + b,
                    Operator::Minus => a - b,
                    _ => a * b,
                });
                limits.spanning(results, left.has_nulls || right.has_nulls)?
            }
            (Expr::Negative(inner), _) => {
                let inner = self.bounds(inner)?;
                limits.spanning([-inner.low, -inner.high], inner.has_nulls)?
            }
            _ => return Some(limits),
        };
        (bounds.low.abs().max(bounds.high.abs()) <= limits.high * MARGIN).then_some(bounds)
    }
}
