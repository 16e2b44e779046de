//! Finds the codes that pass comparisons with constants, in a dimension's sorted values.

use std::cmp::Ordering;

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use itertools::Itertools;

use super::code_set::CodeSet;
use crate::catalog::TimeRange;
use crate::cube::algebra::{as_comparison, conjuncts, is_constant, without_lossless_casts};
use crate::cube::cuboid::{Domain, Ordered, seek};
use crate::cube::time::times;
use crate::types::{Result, SqlState};

/// A condition whose codes are found by searching the sorted values for constants.
pub enum Search<Constant> {
    Compare(Operator, Constant),
    Times(TimeRange),
    All(Vec<Self>),
    Any(Vec<Self>),
}

pub fn in_all(sets: impl Iterator<Item = Result<CodeSet>>) -> Result<CodeSet> {
    let all = sets.process_results(|sets| sets.tree_reduce(|a, b| a.intersect(&b)))?;
    Ok(all.unwrap_or_default())
}

impl<Constant> Search<Constant> {
    pub fn map<T>(&self, change: &impl Fn(&Constant) -> Result<T>) -> Result<Search<T>> {
        let all = |searches: &[Self]| {
            searches
                .iter()
                .map(|search| search.map(change))
                .try_collect()
        };
        Ok(match self {
            Self::Compare(op, constant) => Search::Compare(*op, change(constant)?),
            Self::Times(range) => Search::Times(*range),
            Self::All(searches) => Search::All(all(searches)?),
            Self::Any(searches) => Search::Any(all(searches)?),
        })
    }
}

impl Search<Expr> {
    pub fn of(condition: &Expr, schema: &DFSchema) -> Option<Self> {
        let compare = |column: &Expr, op: Operator, operand: &Expr| {
            (is_constant(operand) && is_searchable(column, operand, schema))
                .then(|| Self::Compare(op, operand.clone()))
        };
        let parts = conjuncts(condition.clone());
        match condition {
            _ if let Some((column, op, operand)) = as_comparison(condition) => {
                compare(column, op, operand)
            }
            _ if parts.len() > 1 => {
                let all = parts.iter().map(|part| Self::of(part, schema));
                all.collect::<Option<_>>().map(Self::All)
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Or,
                right,
            }) => Some(Self::Any(vec![
                Self::of(left, schema)?,
                Self::of(right, schema)?,
            ])),
            Expr::InList(list) => {
                let each = |op| {
                    list.list
                        .iter()
                        .map(|item| compare(&list.expr, op, item))
                        .collect::<Option<_>>()
                };
                match list.negated {
                    true => each(Operator::NotEq).map(Self::All),
                    false => each(Operator::Eq).map(Self::Any),
                }
            }
            _ => None,
        }
    }
}

fn is_searchable(column: &Expr, operand: &Expr, schema: &DFSchema) -> bool {
    let stored = schema.field(0).data_type();
    let comparable = |sought: DataType| match (stored, &sought) {
        (DataType::Decimal128(..=18, ours), DataType::Decimal128(_, theirs)) => ours == theirs,
        (DataType::Utf8View, _) => sought.is_string(),
        (DataType::Boolean | DataType::Date32 | DataType::Timestamp(..), _) => *stored == sought,
        _ => stored.is_signed_integer() && sought.is_signed_integer(),
    };
    without_lossless_casts(column, schema)
        .try_as_col()
        .is_some()
        && operand.get_type(schema).is_ok_and(comparable)
}

impl Search<ScalarValue> {
    pub fn passing(&self, domain: &Domain) -> Result<CodeSet> {
        match self {
            Self::Compare(op, sought) => compare(domain, *op, sought),
            Self::Times(range) => {
                let values = &domain.values;
                let before =
                    |time: i64| seek(values.len() - 1, |at| times(&values.slice(at, 1))[0] < time);
                Ok(CodeSet::of(std::iter::once(
                    before(range.start)..before(range.end),
                )))
            }
            Self::All(searches) => in_all(searches.iter().map(|search| search.passing(domain))),
            Self::Any(searches) => {
                let sets = searches.iter().map(|search| search.passing(domain));
                sets.process_results(|sets| CodeSet::of(sets.flat_map(|set| set.0)))
            }
        }
    }
}

fn compare(dimension: &Domain, op: Operator, sought: &ScalarValue) -> Result<CodeSet> {
    if sought.is_null() {
        return Ok(CodeSet::default());
    }
    let count = dimension.values.len() - 1;
    let equal_range = |order: &dyn Fn(usize) -> Ordering| {
        let start = seek(count, |at| order(at).is_lt());
        start..start + u32::from((start as usize) < count && order(start as usize).is_eq())
    };
    let equal = match (
        &dimension.ordered,
        integer(sought),
        sought.try_as_str().flatten(),
    ) {
        (Ordered::Integers(values), Some(sought), _) => {
            equal_range(&|at| i128::from(values[at]).cmp(&sought))
        }
        (Ordered::Text(values), _, Some(sought)) => equal_range(&|at| values.value(at).cmp(sought)),
        _ => {
            return Err(
                SqlState::INTERNAL.error(format!("a dimension cannot be searched for {sought:?}"))
            );
        }
    };
    let count = count as u32;
    let parts = [
        (
            0..equal.start,
            [Operator::Lt, Operator::LtEq, Operator::NotEq],
        ),
        (
            equal.clone(),
            [Operator::Eq, Operator::LtEq, Operator::GtEq],
        ),
        (
            equal.end..count,
            [Operator::Gt, Operator::GtEq, Operator::NotEq],
        ),
    ];
    let passing = parts.into_iter().filter(|(_, ops)| ops.contains(&op));
    Ok(CodeSet::of(passing.map(|(codes, _)| codes)))
}

fn integer(value: &ScalarValue) -> Option<i128> {
    match *value {
        ScalarValue::Boolean(value) => value.map(i128::from),
        ScalarValue::Int16(value) => value.map(i128::from),
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => value.map(i128::from),
        ScalarValue::Int64(value) | ScalarValue::TimestampMicrosecond(value, _) => {
            value.map(i128::from)
        }
        ScalarValue::Decimal128(value, ..) => value,
        _ => None,
    }
}
