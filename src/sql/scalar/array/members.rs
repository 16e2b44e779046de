//! `value op ANY (...)` and `value op ALL (...)`, over the elements of an array or a subquery's rows.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, make_comparator};
use datafusion::arrow::compute::{SortOptions, sort};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::sql::scalar::coerce::{is_text, operand_type};
use crate::sql::scalar::{Portable, Term, no_operator};
use crate::types::{PgType, Result, Tz, unsupported};

/// A comparison with any or all of some values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Quantifier {
    #[serde(with = "crate::sql::scalar::portable::operator")]
    pub op: Operator,
    pub all: bool,
}

/// Values to compare with, in order, so that each comparison is one search.
#[derive(Debug)]
pub struct Members {
    sorted: ArrayRef,
    has_null: bool,
}

impl Members {
    pub fn new(values: &dyn Array) -> Result<Self> {
        let nulls = values.null_count();
        Ok(Self {
            sorted: sort(values, None)?.slice(nulls, values.len() - nulls),
            has_null: nulls > 0,
        })
    }

    /// Compares each of `values` with the members, by SQL's three-valued logic.
    pub fn compare(
        &self,
        values: &dyn Array,
        Quantifier { op, all }: Quantifier,
    ) -> Result<BooleanArray> {
        // `x < ALL (...)` is `NOT (x >= ANY (...))`.
        let op = op.negate().filter(|_| all).unwrap_or(op);
        let order = make_comparator(values, &self.sorted, SortOptions::default())?;
        let count = self.sorted.len();
        let holds = |row| match op {
            Operator::Eq => {
                let (mut low, mut high) = (0, count - 1);
                while low < high {
                    match usize::midpoint(low, high) {
                        middle if order(row, middle).is_gt() => low = middle + 1,
                        middle => high = middle,
                    }
                }
                order(row, low).is_eq()
            }
            Operator::Lt => order(row, count - 1).is_lt(),
            Operator::LtEq => order(row, count - 1).is_le(),
            Operator::Gt => order(row, 0).is_gt(),
            Operator::GtEq => order(row, 0).is_ge(),
            _ => order(row, 0).is_ne() || order(row, count - 1).is_ne(),
        };
        let any = |row| match count {
            1.. if values.is_null(row) => None,
            1.. if holds(row) => Some(true),
            _ => (!self.has_null).then_some(false),
        };
        Ok((0..values.len())
            .map(|row| Some(any(row)? != all))
            .collect())
    }
}

impl Quantifier {
    /// Whether this is `NOT IN`, if it is that or `IN`.
    pub fn negated_in(self) -> Option<bool> {
        matches!(
            (self.op, self.all),
            (Operator::Eq, false) | (Operator::NotEq, true)
        )
        .then_some(self.all)
    }

    /// Compares `value` with the elements of `array`.
    pub fn over(self, value: Term, array: Term, zone: Tz) -> Result<Expr> {
        let array = match array.pg_type {
            Some(_) => array,
            None => array.cast(value.type_or_text().with_typmod(-1).array()?, zone)?,
        };
        let element = array.type_or_text().element().ok_or_else(|| {
            crate::types::SqlState::WRONG_OBJECT_TYPE
                .error("op ANY/ALL (array) requires array on right side")
        })?;
        let value = value.or_type(element, zone)?;
        let common = match operand_type(value.type_or_text(), element) {
            None => return Err(no_operator(&value, self.op, &Term::null(element)?)),
            Some(PgType::Interval) => {
                return Err(unsupported("ANY or ALL over a computed array of intervals"));
            }
            Some(common) if is_text(common) => PgType::Text,
            Some(common) => common,
        };
        let args = vec![
            value.cast(common, zone)?.expr,
            array.cast(common.array()?, zone)?.expr,
        ];
        Ok(ScalarUDF::new_from_impl(self).call(args))
    }
}

inventory::submit!(Portable::of::<Quantifier>("quantifier"));

impl ScalarUDFImpl for Quantifier {
    fn name(&self) -> &str {
        if self.all { "all" } else { "any" }
    }

    fn schema_name(&self, args: &[Expr]) -> DfResult<String> {
        let (value, array) = (args[0].schema_name(), args[1].schema_name());
        Ok(format!("({value} {} {}({array}))", self.op, self.name()))
    }

    fn signature(&self) -> &Signature {
        static SIGNATURE: LazyLock<Signature> =
            LazyLock::new(|| Signature::any(2, Volatility::Immutable));
        &SIGNATURE
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(DataType::Boolean)
    }

    /// A known array becomes an `IN` list, by which files are pruned.
    fn simplify(&self, mut args: Vec<Expr>, _: &SimplifyContext) -> DfResult<ExprSimplifyResult> {
        let (Some(negated), Some(ScalarValue::List(list))) =
            (self.negated_in(), args[1].as_literal())
        else {
            return Ok(ExprSimplifyResult::Original(args));
        };
        let Some(elements) = list.iter().flatten().find(|elements| !elements.is_empty()) else {
            return Ok(ExprSimplifyResult::Original(args));
        };
        let list =
            (0..elements.len()).map(|at| ScalarValue::try_from_array(&elements, at).map(lit));
        Ok(ExprSimplifyResult::Simplified(
            args.swap_remove(0).in_list(list.try_collect()?, negated),
        ))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        crate::sql::scalar::kernel::refuse_untyped(&call.args)?;
        let (values, arrays) = (call.args[0].to_array(call.number_rows)?, &call.args[1]);
        let compare = |values: &dyn Array, elements: Option<ArrayRef>| match elements {
            Some(elements) => Members::new(&elements)?.compare(values, *self),
            None => Ok(BooleanArray::new_null(values.len())),
        };
        let answers = match arrays {
            ColumnarValue::Scalar(one) => compare(
                &values,
                one.to_array()?.as_list::<i32>().iter().flatten().next(),
            )?,
            ColumnarValue::Array(arrays) => {
                let rows = arrays.as_list::<i32>().iter().enumerate();
                rows.map(|(row, elements)| {
                    Ok(compare(&values.slice(row, 1), elements)?
                        .iter()
                        .flatten()
                        .next())
                })
                .collect::<Result<_>>()?
            }
        };
        Ok(ColumnarValue::Array(Arc::new(answers)))
    }
}
