//! The bounds that a query's conditions put on a time.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator};

use crate::catalog::TimeRange;
use crate::cube::Model;
use crate::cube::algebra::{as_comparison, relations_of, without_lossless_casts};
use crate::cube::time::{is_time, time_of};
use crate::cube::truncation::{Shift, Span, Truncation};
use crate::ops::{Formula, Parameters};
use crate::types::Result;

/// A function that keeps the order of a time.
enum Step {
    Shift(Shift),
    Truncation(Truncation),
}

/// One comparison of a constant with a time, or with a function that keeps the time's order.
struct Bound {
    op: Operator,
    operand: Formula,
    /// From the comparison down to the time.
    steps: Vec<Step>,
}

impl Bound {
    /// The bound that `condition` puts on the outermost fact's time that `wanted` has a use for.
    fn of<'a, T>(
        condition: &'a Expr,
        schema: &DFSchema,
        state: &SessionState,
        wanted: impl Fn(&'a Expr) -> Option<T>,
    ) -> Result<Option<(Self, T)>> {
        let Some((mut time, op, operand)) = as_comparison(condition) else {
            return Ok(None);
        };
        if op == Operator::NotEq
            || relations_of(time) != [0].into()
            || !is_time(&operand.get_type(schema)?)
        {
            return Ok(None);
        }
        let mut steps = Vec::new();
        loop {
            time = without_lossless_casts(time, schema);
            if time.get_type(schema)? == DataType::Date32 {
                steps.push(Step::Truncation(Truncation::DAYS));
            }
            if let Some(found) = wanted(time) {
                let operand = Formula::compile(operand, schema, state)?;
                return Ok(Some((Self { op, operand, steps }, found)));
            }
            let (step, input) = match (Truncation::of(time, schema), Shift::of(time, schema)) {
                (Some((truncation, input)), _) => (Step::Truncation(truncation), input),
                (_, Some((shift, input))) => (Step::Shift(shift), input),
                _ => return Ok(None),
            };
            steps.push(step);
            time = input;
        }
    }

    fn span(&self, parameters: &Parameters) -> Result<Span> {
        let Some(time) = time_of(&self.operand.constant(parameters)?) else {
            return Ok(Span::exact(TimeRange { start: 0, end: 0 }));
        };
        let all = TimeRange::NOT_NULL;
        let (start, end) = match self.op {
            Operator::Gt => (time + 1, all.end),
            Operator::GtEq => (time, all.end),
            Operator::Lt => (all.start, time),
            Operator::LtEq => (all.start, time + 1),
            _ => (time, time + 1),
        };
        let results = Span::exact(TimeRange { start, end });
        Ok(self.steps.iter().fold(results, |results, step| match step {
            Step::Shift(shift) => shift.preimage(results),
            Step::Truncation(truncation) => truncation.preimage(results),
        }))
    }
}

/// The `SEGMENT BY` times that can pass a query's conditions. Each bound is on that time, or on
/// one that the truncation cuts down to it.
pub struct Window(Vec<(Bound, Option<Truncation>)>);

impl Window {
    pub fn compile(
        segment_by: Option<&Expr>,
        schema: &DFSchema,
        conditions: &[Expr],
        state: &SessionState,
    ) -> Result<Self> {
        let Some(segment_by) = segment_by else {
            return Ok(Self(Vec::new()));
        };
        let segment_by = without_lossless_casts(segment_by, schema);
        let cut = Truncation::of(segment_by, schema);
        let wanted = |time: &Expr| match cut {
            _ if time == segment_by => Some(None),
            Some((truncation, input)) if time == input => Some(Some(truncation)),
            _ => None,
        };
        let mut bounds = Vec::new();
        for condition in conditions {
            bounds.extend(Bound::of(condition, schema, state, wanted)?);
        }
        Ok(Self(bounds))
    }

    pub fn range(&self, parameters: &Parameters) -> Result<TimeRange> {
        let mut window = TimeRange::ALL;
        for (bound, truncation) in &self.0 {
            let range = bound.span(parameters)?.possible;
            window = window.intersect(truncation.map_or(range, |cut| cut.image(range)));
        }
        Ok(window)
    }
}

/// Bounds on a fact's time that the cube has only by period. The periods that lie wholly within
/// them come from the cuboid, and what is left at either edge is read raw.
pub struct Ragged {
    pub time: Expr,
    pub dimension: usize,
    truncation: Truncation,
    bounds: Vec<Bound>,
}

impl Ragged {
    /// Adds `condition` to `found` if it is such a bound, and says whether it is. The periods are
    /// the finest but for those of the `avoided` dimension.
    pub fn add(
        found: &mut Vec<Self>,
        condition: &Expr,
        model: &Model,
        avoided: Option<usize>,
        state: &SessionState,
    ) -> Result<bool> {
        let finest = |time| {
            let truncations = model
                .truncations(time)
                .filter(|(at, _)| Some(*at) != avoided);
            Some((time, truncations.min_by_key(|(_, t)| t.calendar.grain)?))
        };
        let Some((bound, (time, (dimension, truncation)))) =
            Bound::of(condition, &model.schema, state, finest)?
        else {
            return Ok(false);
        };
        if let Some(same) = found.iter_mut().find(|other| other.time == *time) {
            same.bounds.push(bound);
            return Ok(true);
        }
        found.push(Self {
            time: time.clone(),
            dimension,
            truncation,
            bounds: vec![bound],
        });
        Ok(true)
    }

    /// The dimension's values for the whole periods, and the times at the edges.
    pub(super) fn split(&self, parameters: &Parameters) -> Result<(TimeRange, Vec<TimeRange>)> {
        let (mut sure, mut possible) = (TimeRange::NOT_NULL, TimeRange::NOT_NULL);
        for bound in &self.bounds {
            let span = bound.span(parameters)?;
            (sure, possible) = (sure.intersect(span.sure), possible.intersect(span.possible));
        }
        let calendar = self.truncation.calendar;
        let whole = TimeRange {
            start: calendar.ceil(sure.start),
            end: calendar.floor(sure.end),
        };
        Ok((self.truncation.results(whole), possible.subtract([whole])))
    }
}
