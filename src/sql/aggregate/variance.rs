//! The `stddev` and `var` family: exact for exact types, and from [`Moments`] for floats.

use std::sync::Arc;

use bigdecimal::{BigDecimal, One, Signed, Zero};
use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::logical_expr::Operator;
use serde::{Deserialize, Serialize};

use super::basic::{count_of, sum_of};
use super::call::Call;
use super::state::{Kind, State, unreadable};
use crate::sql::scalar::{Kernel, Term, decimal, is_float, is_number, portable};
use crate::types::{PgType, Result};

pub fn plan(call: &Call) -> Result<Term> {
    call.refuse_distinct()?;
    let [value] = call.arguments()?;
    let finish = Variance {
        sample: !call.name.ends_with("_pop"),
        root: call.name.starts_with("stddev"),
    };
    if !value.is(is_number) {
        return Err(call.mismatch());
    }
    if value.is(is_float) {
        let moments = Kind::Moments.of(call, &value.cast(PgType::Float8, call.zone)?)?;
        return Ok(finish.call(vec![moments], PgType::Float8));
    }
    let exact = value.repeat()?.into_numeric(call.zone)?;
    let square = exact
        .clone()
        .arithmetic(Operator::Multiply, exact, call.zone)?;
    let parts = vec![
        count_of(call, &value),
        sum_of(call, &value)?,
        sum_of(call, &square)?,
    ];
    Ok(finish.call(parts, PgType::AnyNumeric))
}

/// Finishes a [`Moments`] state, or a count, a sum and a sum of squares.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Variance {
    sample: bool,
    root: bool,
}

portable!(Variance);

impl Kernel for Variance {
    fn name(&self) -> String {
        let measure = if self.root { "stddev" } else { "var" };
        format!(
            "{measure}_{}_from",
            if self.sample { "samp" } else { "pop" }
        )
    }

    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        if result == PgType::AnyNumeric {
            return decimal::map(args, result, |row| self.exact(&row[0], &row[1], &row[2]));
        }
        let values = args[0].as_binary::<i32>().iter().map(|bytes| {
            let moments = bytes.map_or(Ok(Moments::default()), Moments::read)?;
            let freedom = moments.count - f64::from(self.sample);
            let variance = (freedom > 0.0).then(|| moments.squares / freedom);
            Ok(if self.root {
                variance.map(f64::sqrt)
            } else {
                variance
            })
        });
        Ok(Arc::new(values.collect::<Result<Float64Array>>()?))
    }
}

impl Variance {
    fn exact(
        &self,
        count: &BigDecimal,
        sum: &BigDecimal,
        squares: &BigDecimal,
    ) -> Result<Option<BigDecimal>> {
        let freedom = if self.sample {
            count - BigDecimal::one()
        } else {
            count.clone()
        };
        if !freedom.is_positive() {
            return Ok(None);
        }
        let spread = count * squares - sum * sum;
        if !spread.is_positive() {
            return Ok(Some(BigDecimal::zero()));
        }
        let variance = decimal::divide(&spread, &(count * freedom))?;
        Ok(Some(match self.root {
            true => decimal::square_root(&variance, variance.fractional_digit_count()),
            false => variance,
        }))
    }
}

/// A count, a mean and the sum of squared distances from it, stored as three little-endian floats.
#[derive(Debug, Default)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    fn read(bytes: &[u8]) -> Result<Self> {
        let ([count, mean, squares], []) = bytes.as_chunks() else {
            return Err(unreadable("moments of the wrong length"));
        };
        let [count, mean, squares] = [*count, *mean, *squares].map(f64::from_le_bytes);
        Ok(Self {
            count,
            mean,
            squares,
        })
    }

    fn add(&mut self, other: Self) {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        if other.count > 0.0 {
            self.squares += other.squares + gap * (self.count * other.count / count) * gap;
            self.mean += gap * (other.count / count);
            self.count = count;
            if !self.mean.is_finite() {
                self.squares = f64::NAN;
            }
        }
    }
}

impl State for Moments {
    fn update(&mut self, values: &ArrayRef) -> Result<()> {
        // Youngs and Cramer's method, as in PostgreSQL. A running mean would lose more digits.
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for value in values.as_primitive::<Float64Type>().iter().flatten() {
            (count, sum) = (count + 1.0, sum + value);
            if count > 1.0 {
                squares += (value * count - sum).powi(2) / (count * (count - 1.0));
            }
        }
        self.add(Self {
            count,
            mean: sum / count,
            squares,
        });
        Ok(())
    }

    fn merge(&mut self, bytes: &[u8]) -> Result<()> {
        Self::read(bytes).map(|other| self.add(other))
    }

    fn bytes(&self) -> Vec<u8> {
        [self.count, self.mean, self.squares]
            .map(f64::to_le_bytes)
            .concat()
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}
