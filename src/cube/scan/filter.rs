//! Turns a condition on one dimension into the codes that pass it.

use std::cmp::Ordering;
use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use itertools::Itertools;

use crate::catalog::TimeRange;
use crate::cube::algebra::{as_comparison, conjuncts, is_constant, without_lossless_casts};
use crate::cube::cuboid::{Merged, Ordered};
use crate::cube::time::times;
use crate::ops::{Formula, Parameters};
use crate::types::{Error, Result, SqlState};

/// Sorted ranges of codes that neither overlap nor touch.
#[derive(Default)]
pub struct CodeSet(pub Vec<Range<u32>>);

impl CodeSet {
    fn of(ranges: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut ranges = ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .collect_vec();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    pub fn intersect(&self, other: &Self) -> Self {
        let shared = self.0.iter().flat_map(|range| {
            let near = &other.0[other.0.partition_point(|theirs| theirs.end <= range.start)..];
            let near = near.iter().take_while(|theirs| theirs.start < range.end);
            near.map(|theirs| theirs.start.max(range.start)..theirs.end.min(range.end))
        });
        Self(shared.collect())
    }

    #[inline]
    pub fn contains(&self, code: u32) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= code))
            .is_some_and(|range| range.start <= code)
    }

    /// The same values as codes of a part, given the place of each of those among all values.
    pub fn within(&self, map: Option<&[u32]>) -> Self {
        let Some(map) = map else {
            return Self(self.0.clone());
        };
        let local = |code: u32| map.partition_point(|&other| other < code) as u32;
        Self::of(
            self.0
                .iter()
                .map(|range| local(range.start)..local(range.end)),
        )
    }

    /// The codes of a date or timestamp dimension whose values lie in `range`.
    pub fn of_times(dimension: &Merged, range: TimeRange) -> Self {
        let values = &dimension.values;
        let before = |time: i64| seek(values.len() - 1, |at| times(&values.slice(at, 1))[0] < time);
        Self::of(std::iter::once(before(range.start)..before(range.end)))
    }
}

/// The first of `0..count` for which `is_before` does not hold.
fn seek(count: usize, is_before: impl Fn(usize) -> bool) -> u32 {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) {
            low = middle + 1
        } else {
            high = middle
        }
    }
    low as u32
}

/// A condition on one dimension.
pub enum Test {
    /// Found by searching the sorted values.
    Compare(Operator, Formula),
    All(Vec<Test>),
    Any(Vec<Test>),
    /// Worked out once for each value.
    Each(Formula),
}

/// The values for which a test raised an error. They pass it, and the error is the query's only if
/// a row with such a value passes every other test too.
#[derive(Default)]
pub struct Failures {
    pub codes: Vec<(u32, Error)>,
}

impl Test {
    /// `schema` has the dimension as its only column.
    pub fn compile(condition: &Expr, schema: &DFSchema, state: &SessionState) -> Result<Self> {
        let each = |conditions: Vec<Expr>| {
            conditions
                .iter()
                .map(|c| Self::compile(c, schema, state))
                .try_collect()
        };
        let is_searchable = |column: &Expr, operand: &Expr| {
            let (stored, sought) = (schema.field(0).data_type(), operand.get_type(schema));
            let comparable = |sought: DataType| match (stored, &sought) {
                (DataType::Decimal128(..=18, ours), DataType::Decimal128(_, theirs)) => {
                    ours == theirs
                }
                (DataType::Utf8View, _) => sought.is_string(),
                (DataType::Boolean | DataType::Date32 | DataType::Timestamp(..), _) => {
                    *stored == sought
                }
                _ => stored.is_signed_integer() && sought.is_signed_integer(),
            };
            without_lossless_casts(column, schema)
                .try_as_col()
                .is_some()
                && sought.is_ok_and(comparable)
        };
        if let Some((column, op, operand)) = as_comparison(condition)
            && is_searchable(column, operand)
        {
            return Ok(Self::Compare(op, Formula::compile(operand, schema, state)?));
        }
        let parts = conjuncts(condition.clone());
        let whole = match condition {
            _ if parts.len() > 1 => return Ok(Self::All(each(parts)?)),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Or,
                right,
            }) => Some(Self::Any(each(vec![*left.clone(), *right.clone()])?)),
            Expr::InList(list)
                if list
                    .list
                    .iter()
                    .all(|item| is_constant(item) && is_searchable(&list.expr, item)) =>
            {
                let op = if list.negated {
                    Operator::NotEq
                } else {
                    Operator::Eq
                };
                let compare = |item| {
                    Formula::compile(item, schema, state).map(|item| Self::Compare(op, item))
                };
                let tests = list.list.iter().map(compare).try_collect()?;
                Some(if list.negated {
                    Self::All(tests)
                } else {
                    Self::Any(tests)
                })
            }
            _ => None,
        };
        match whole.filter(Self::only_searches) {
            Some(test) => Ok(test),
            None => Ok(Self::Each(Formula::compile(condition, schema, state)?)),
        }
    }

    fn only_searches(&self) -> bool {
        match self {
            Self::Compare(..) => true,
            Self::All(tests) | Self::Any(tests) => tests.iter().all(Self::only_searches),
            Self::Each(_) => false,
        }
    }

    pub fn passing(
        &self,
        dimension: &Merged,
        parameters: &Parameters,
        failures: &mut Failures,
    ) -> Result<CodeSet> {
        match self {
            Self::Compare(op, operand) => compare(dimension, *op, &operand.constant(parameters)?),
            Self::All(tests) => {
                let sets = tests
                    .iter()
                    .map(|test| test.passing(dimension, parameters, failures));
                let all = sets.process_results(|sets| sets.tree_reduce(|a, b| a.intersect(&b)))?;
                Ok(all.unwrap_or_default())
            }
            Self::Any(tests) => {
                let sets = tests
                    .iter()
                    .map(|test| test.passing(dimension, parameters, failures));
                sets.process_results(|sets| CodeSet::of(sets.flat_map(|set| set.0)))
            }
            Self::Each(formula) => {
                let mut passing = Vec::new();
                evaluate(
                    formula,
                    &dimension.values,
                    0,
                    parameters,
                    &mut passing,
                    failures,
                );
                Ok(CodeSet::of(passing))
            }
        }
    }
}

fn compare(dimension: &Merged, op: Operator, sought: &ScalarValue) -> Result<CodeSet> {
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

/// Evaluates `formula` on `values`, whose codes start at `first`, halving them to find any that fail.
fn evaluate(
    formula: &Formula,
    values: &ArrayRef,
    first: u32,
    parameters: &Parameters,
    passing: &mut Vec<Range<u32>>,
    failures: &mut Failures,
) {
    match formula.evaluate(values.len(), |_| Ok(values.clone()), parameters) {
        Ok(passes) => {
            let passes = passes
                .as_boolean_opt()
                .into_iter()
                .flatten()
                .positions(|passes| passes == Some(true));
            passing.extend(passes.map(|at| first + at as u32..first + at as u32 + 1));
        }
        Err(error) if values.len() == 1 => {
            passing.push(first..first + 1);
            failures.codes.push((first, error));
        }
        Err(_) => {
            let half = values.len() / 2;
            evaluate(
                formula,
                &values.slice(0, half),
                first,
                parameters,
                passing,
                failures,
            );
            let rest = values.slice(half, values.len() - half);
            evaluate(
                formula,
                &rest,
                first + half as u32,
                parameters,
                passing,
                failures,
            );
        }
    }
}
