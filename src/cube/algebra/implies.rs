//! Proves that every row which passes some conditions passes another.
//!
//! ```sql
//! region = 'north'  implies  region IN ('north', 'south'), and region LIKE 'n%'
//! qty > 5           implies  qty >= 2, qty <> 0, and qty IS NOT NULL
//! ```

use std::cmp::Ordering;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Operator::{self, Eq, Gt, GtEq, Lt, LtEq, NotEq};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

use super::{
    arms, as_comparison, canonical, is_constant, is_exact, replace, without_lossless_casts,
};
use crate::cube::time::time_of;
use crate::ops::{Formula, Parameters};
use crate::sql::has_placeholder;

pub struct Prover<'a> {
    pub schema: &'a DFSchema,
    pub state: &'a SessionState,
}

/// A subject that equals one of `values`, or stands in any other relation `op` to them all.
struct Test<'a> {
    subject: &'a Expr,
    op: Operator,
    values: Vec<ScalarValue>,
}

impl Prover<'_> {
    /// False where it cannot tell, as when that depends on a parameter.
    pub fn implies(&self, given: &[Expr], wanted: &Expr) -> bool {
        if given.is_empty() {
            return false;
        }
        let (form, choices) = (canonical(wanted), arms(wanted));
        let follows = |arm: &Vec<Expr>| arm.iter().all(|part| self.implies(given, part));
        let is_compound = choices.len() > 1 || choices[0].len() > 1;
        given.iter().any(|one| canonical(one) == form)
            || (is_compound && choices.iter().any(follows))
            || given.iter().any(|one| match &arms(one)[..] {
                [_] => self.by_values(one, wanted) == Some(true),
                cases => cases.iter().all(|case| self.implies(case, wanted)),
            })
    }

    fn by_values(&self, given: &Expr, wanted: &Expr) -> Option<bool> {
        let given = self.test(given)?;
        let data_type = given.subject.get_type(self.schema).ok()?;
        // A float's zero equals another that a function can tell from it.
        if given.op == Eq && !data_type.is_floating() {
            let passes = |value: &ScalarValue| {
                let value = lit(value.cast_to(&data_type).ok()?);
                self.value(&replace(wanted, given.subject, &value).ok()?)
            };
            let yes = Some(ScalarValue::Boolean(Some(true)));
            return Some(given.values.iter().all(|value| passes(value) == yes));
        }
        if let Expr::IsNotNull(subject) = wanted {
            return Some(without_lossless_casts(subject, self.schema) == given.subject);
        }
        let wanted = self.test(wanted).filter(|w| w.subject == given.subject)?;
        let holds = |theirs: &ScalarValue| {
            given.values.iter().any(|ours| {
                order(ours, theirs).is_some_and(|order| match (given.op, wanted.op) {
                    (NotEq, NotEq) => order.is_eq(),
                    (Gt, Gt | GtEq | NotEq) | (GtEq, GtEq) => order.is_ge(),
                    (Lt, Lt | LtEq | NotEq) | (LtEq, LtEq) => order.is_le(),
                    (GtEq, Gt | NotEq) => order.is_gt(),
                    (LtEq, Lt | NotEq) => order.is_lt(),
                    _ => false,
                })
            })
        };
        Some(wanted.values.iter().all(holds))
    }

    fn test<'e>(&self, condition: &'e Expr) -> Option<Test<'e>> {
        let (subject, op, values) = match condition {
            Expr::InList(list) if !list.list.is_empty() => {
                let op = if list.negated { NotEq } else { Eq };
                (&*list.expr, op, list.list.as_slice())
            }
            _ => as_comparison(condition)
                .map(|(subject, op, value)| (subject, op, std::slice::from_ref(value)))?,
        };
        Some(Test {
            subject: without_lossless_casts(subject, self.schema),
            op,
            values: values
                .iter()
                .map(|v| self.value(v))
                .collect::<Option<_>>()?,
        })
    }

    fn value(&self, expr: &Expr) -> Option<ScalarValue> {
        if !is_constant(expr) || has_placeholder(expr) {
            return None;
        }
        let formula = Formula::compile(expr, self.schema, self.state).ok()?;
        formula.constant(&Parameters::default()).ok()
    }
}

/// How two values compare that one subject was compared with, if neither is NULL.
fn order(a: &ScalarValue, b: &ScalarValue) -> Option<Ordering> {
    let comparable = |value: &ScalarValue| match (value, time_of(value)) {
        _ if value.is_null() => None,
        (_, Some(time)) => Some(time.into()),
        // Adding zero makes -0 the zero that it equals.
        (ScalarValue::Float64(Some(float)), _) => Some((float + 0.0).into()),
        (ScalarValue::Float32(Some(float)), _) => Some((float + 0.0).into()),
        _ if is_exact(&value.data_type()) => value.cast_to(&DataType::Decimal256(76, 38)).ok(),
        _ => Some(value.clone()),
    };
    comparable(a)?.partial_cmp(&comparable(b)?)
}
