//! Turns a condition on one dimension into the codes that pass it.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use itertools::Itertools;

use super::code_set::CodeSet;
use crate::catalog::TimeRange;
use crate::cube::algebra::{as_comparison, conjuncts, is_constant, without_lossless_casts};
use crate::cube::cuboid::{Domain, Merged, Ordered, seek};
use crate::cube::time::times;
use crate::ops::{Formula, Parameters};
use crate::types::{Error, Result, SqlState};

/// The conditions on one dimension.
pub struct Test {
    searches: Vec<Search<Formula>>,
    /// The others, which are worked out once for each value.
    each: Vec<Formula>,
}

/// A condition whose codes are found by searching the sorted values for constants.
pub enum Search<Constant> {
    Compare(Operator, Constant),
    Times(TimeRange),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// A dimension's conditions in one execution.
pub struct Filter {
    pub dimension: usize,
    pub searches: Vec<Search<ScalarValue>>,
    pub tried: Option<Tried>,
    /// If only some of all the dimension's values are read: those values, and the places of the some.
    pub stretch: Option<(Arc<Merged>, Range<u32>)>,
}

/// What came of working conditions out for each value that any part has.
pub struct Tried {
    pub values: Arc<Merged>,
    passing: CodeSet,
    /// The values that raised an error. They pass, and the error is the query's only if a row with
    /// such a value passes every other test too.
    pub failures: Failures,
}

type Failures = Vec<(u32, Error)>;

impl Test {
    /// `schema` has the dimension as its only column.
    pub fn compile(condition: Expr, schema: &DFSchema, state: &SessionState) -> Result<Self> {
        let (mut searches, mut each) = (Vec::new(), Vec::new());
        for condition in conjuncts(condition) {
            match Search::of(&condition, schema) {
                Some(search) => searches.push(search.map(&|e| Formula::compile(e, schema, state))?),
                None => each.push(Formula::compile(&condition, schema, state)?),
            }
        }
        Ok(Self { searches, each })
    }

    /// `values` gives those that the dimension has in any part.
    pub fn bind(
        &self,
        dimension: usize,
        parameters: &Parameters,
        values: impl FnOnce() -> Result<Arc<Merged>>,
    ) -> Result<Filter> {
        let bind = |search: &Search<Formula>| search.map(&|formula| formula.constant(parameters));
        let try_each = |values: Arc<Merged>| {
            let mut failures = Vec::new();
            let sets = self.each.iter().map(|formula| {
                let mut passing = Vec::new();
                evaluate(
                    formula,
                    &values.domain.values,
                    0,
                    parameters,
                    &mut passing,
                    &mut failures,
                );
                CodeSet::of(passing)
            });
            Tried {
                passing: sets.reduce(|a, b| a.intersect(&b)).unwrap_or_default(),
                values,
                failures,
            }
        };
        Ok(Filter {
            dimension,
            searches: self.searches.iter().map(bind).try_collect()?,
            tried: (!self.each.is_empty())
                .then(values)
                .transpose()?
                .map(try_each),
            stretch: None,
        })
    }
}

impl Filter {
    /// The one among `filters` for a dimension. If it is new, it must be given a condition.
    pub fn on(dimension: usize, filters: &mut Vec<Self>) -> &mut Self {
        let at = filters.iter().position(|own| own.dimension == dimension);
        let at = at.unwrap_or_else(|| {
            filters.push(Self {
                dimension,
                searches: Vec::new(),
                tried: None,
                stretch: None,
            });
            filters.len() - 1
        });
        &mut filters[at]
    }

    /// The codes that pass in the part at this place, whose values are `domain`.
    pub fn passing(&self, part: usize, domain: &Domain) -> Result<CodeSet> {
        let own = |codes: &CodeSet, all: &Merged| Ok(codes.within(all.maps[part].as_deref()));
        let tried = (self.tried.iter()).map(|tried| own(&tried.passing, &tried.values));
        let stretch =
            (self.stretch.iter()).map(|(all, codes)| own(&CodeSet::of([codes.clone()]), all));
        let found = self.searches.iter().map(|search| search.passing(domain));
        in_all(found.chain(tried).chain(stretch))
    }

    /// From the first to the last place in `all` of a value that passes the searches.
    pub fn span(&self, all: &Domain) -> Result<Range<u32>> {
        let found = self.searches.iter().map(|search| search.passing(all));
        let CodeSet(codes) = in_all(found.chain([Ok(CodeSet::of([all.used.clone()]))]))?;
        Ok((codes.first().zip(codes.last())).map_or(0..0, |(first, last)| first.start..last.end))
    }
}

fn in_all(sets: impl Iterator<Item = Result<CodeSet>>) -> Result<CodeSet> {
    let all = sets.process_results(|sets| sets.tree_reduce(|a, b| a.intersect(&b)))?;
    Ok(all.unwrap_or_default())
}

impl<Constant> Search<Constant> {
    fn map<T>(&self, change: &impl Fn(&Constant) -> Result<T>) -> Result<Search<T>> {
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
    fn of(condition: &Expr, schema: &DFSchema) -> Option<Self> {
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
    fn passing(&self, domain: &Domain) -> Result<CodeSet> {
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
            failures.push((first, error));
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
