//! Turns a condition on one dimension into the codes that pass it.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::code_set::CodeSet;
use super::search::{Search, in_all};
use crate::cube::algebra::conjuncts;
use crate::cube::cuboid::{Domain, Merged};
use crate::ops::{Formula, Parameters};
use crate::types::{Error, Result};

/// The conditions on one dimension.
pub struct Test {
    searches: Vec<Search<Formula>>,
    /// The others, which are worked out once for each value.
    each: Vec<Formula>,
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
