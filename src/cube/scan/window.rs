//! The bounds that a query's conditions put on a time.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};

use crate::catalog::TimeRange;
use crate::cube::Model;
use crate::cube::algebra::{relations_of, without_lossless_casts};
use crate::cube::time::{Calendar, Truncation, is_time, time_of};
use crate::ops::{Formula, Parameters};
use crate::types::Result;

/// A comparison of something that reads columns with something that does not, in that order.
pub fn as_comparison(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
        right,
    }) = condition
    else {
        return None;
    };
    match (is_constant(left), is_constant(right)) {
        (false, true) => Some((left, *op, right)),
        (true, false) => Some((right, op.swap()?, left)),
        _ => None,
    }
}

/// Whether `expr` has one value for a whole execution, known before it starts.
pub fn is_constant(expr: &Expr) -> bool {
    let varies = |node: &Expr| {
        Ok(matches!(
            node,
            Expr::Column(_) | Expr::OuterReferenceColumn(..)
        ))
    };
    !crate::cube::algebra::has_subquery(expr) && matches!(expr.exists(varies), Ok(false))
}

/// One comparison of a time with a constant.
struct Bound {
    op: Operator,
    operand: Formula,
    of_date: bool,
}

impl Bound {
    /// The bound that `condition` is, and the time that it bounds.
    fn of<'a>(
        condition: &'a Expr,
        schema: &DFSchema,
        state: &SessionState,
    ) -> Result<Option<(Self, &'a Expr)>> {
        let Some((time, op, operand)) = as_comparison(condition) else {
            return Ok(None);
        };
        if op == Operator::NotEq || !is_time(&operand.get_type(schema)?) {
            return Ok(None);
        }
        let time = without_lossless_casts(time, schema);
        let of_date = time.get_type(schema)? == DataType::Date32;
        Ok(Some((
            Self {
                op,
                operand: Formula::compile(operand, schema, state)?,
                of_date,
            },
            time,
        )))
    }

    fn range(&self, parameters: &Parameters) -> Result<TimeRange> {
        let Some(time) = time_of(&self.operand.constant(parameters)?) else {
            return Ok(TimeRange { start: 0, end: 0 });
        };
        let all = TimeRange::NOT_NULL;
        let range = match self.op {
            Operator::Gt => TimeRange {
                start: time + 1,
                ..all
            },
            Operator::GtEq => TimeRange { start: time, ..all },
            Operator::Lt => TimeRange { end: time, ..all },
            Operator::LtEq => TimeRange {
                end: time + 1,
                ..all
            },
            _ => TimeRange {
                start: time,
                end: time + 1,
            },
        };
        Ok(if self.of_date {
            range.map(|time| Calendar::DAYS.ceil(time))
        } else {
            range
        })
    }
}

/// How a bounded time is related to the one that segments are cut by.
enum Relation {
    Same,
    Coarser(Truncation),
    Finer(Truncation),
}

/// The `SEGMENT BY` times that can pass a query's conditions.
pub struct Window(Vec<(Bound, Relation)>);

impl Window {
    pub fn compile(model: &Model, conditions: &[Expr], state: &SessionState) -> Result<Self> {
        let schema = &model.schema;
        let Some(segment_by) = &model.segment_by else {
            return Ok(Self(Vec::new()));
        };
        let segment_by = without_lossless_casts(segment_by, schema);
        let cuts = |outer, inner| {
            let (truncation, input) = Truncation::of(outer, schema)?;
            (without_lossless_casts(input, schema) == inner).then_some(truncation)
        };
        let mut bounds = Vec::new();
        for condition in conditions
            .iter()
            .filter(|condition| relations_of(condition) == [0].into())
        {
            let Some((bound, time)) = Bound::of(condition, schema, state)? else {
                continue;
            };
            let relation = (time == segment_by).then_some(Relation::Same);
            let relation = relation.or(cuts(time, segment_by).map(Relation::Coarser));
            bounds.extend(
                relation
                    .or(cuts(segment_by, time).map(Relation::Finer))
                    .map(|r| (bound, r)),
            );
        }
        Ok(Self(bounds))
    }

    pub fn range(&self, parameters: &Parameters) -> Result<TimeRange> {
        self.0
            .iter()
            .try_fold(TimeRange::ALL, |window, (bound, relation)| {
                let range = bound.range(parameters)?;
                Ok(window.intersect(match relation {
                    Relation::Same => range,
                    Relation::Coarser(truncation) => truncation.preimage(range),
                    Relation::Finer(truncation) => truncation.image(range),
                }))
            })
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
    /// Adds `condition` to `found` if it is such a bound, and says whether it is.
    pub fn add(
        found: &mut Vec<Self>,
        condition: &Expr,
        model: &Model,
        state: &SessionState,
    ) -> Result<bool> {
        if relations_of(condition) != [0].into() {
            return Ok(false);
        }
        let Some((bound, time)) = Bound::of(condition, &model.schema, state)? else {
            return Ok(false);
        };
        if let Some(same) = found.iter_mut().find(|other| other.time == *time) {
            same.bounds.push(bound);
            return Ok(true);
        }
        let Some((dimension, truncation)) = model
            .truncations(time)
            .min_by_key(|(_, t)| t.calendar.grain)
        else {
            return Ok(false);
        };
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
        let mut range = TimeRange::NOT_NULL;
        for bound in &self.bounds {
            range = range.intersect(bound.range(parameters)?);
        }
        let calendar = self.truncation.calendar;
        let whole = TimeRange {
            start: calendar.ceil(range.start),
            end: calendar.floor(range.end),
        };
        Ok((self.truncation.results(whole), range.subtract([whole])))
    }
}
