//! Rewrites an expression over a cube's tables as one over its dimensions.
//!
//! With `DIMENSIONS (region, sold_at::date)`:
//!
//! ```sql
//! upper(region) || to_char(sold_at, 'YYYY')    -- before
//! upper(d0) || to_char(d1::timestamp, 'YYYY')  -- after
//! ```

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::match_joins::Matched;
use super::refusal::{Refusal, Stage};
use crate::cube::algebra::{canonical, relation_of, relations_of};
use crate::cube::scan::Reading;
use crate::cube::{Edition, Model};
use crate::sql::{self, Grain, as_time_function};
use crate::types::Tz;

pub struct Cover<'a> {
    pub edition: &'a Edition,
    pub model: &'a Model,
    /// The query's columns, and everything that a scan of the cube can give.
    pub schema: DFSchema,
    /// Pairs that an inner join has made equal, each way round.
    equal: Vec<(&'a Expr, &'a Expr)>,
}

impl<'a> Cover<'a> {
    pub fn new(edition: &'a Edition, matched: &Matched) -> Result<Self, Refusal> {
        let model = edition.model.as_ref();
        let states =
            (0..model.states.len()).flat_map(|at| [Reading::State(at), Reading::Distinct(at)]);
        let readings = (0..model.dimensions.len())
            .map(Reading::Dimension)
            .chain(states);
        let inner = matched.joins.iter().filter(|(_, is_inner)| *is_inner);
        let keys = inner.flat_map(|&(at, _)| &model.joins[at].keys);
        Ok(Self {
            edition,
            model,
            schema: matched
                .block
                .schema()?
                .join(&Reading::schema(model, readings)?)?,
            equal: keys.flat_map(|(a, b)| [(a, b), (b, a)]).collect(),
        })
    }

    /// `expr` with every column of the cube's tables gone, or the first that no dimension gives.
    pub fn expression(&self, expr: &Expr) -> Result<Expr, Refusal> {
        let mut missing = None;
        let covered = expr.clone().transform_down(|node| {
            let inside = |relation: &usize| *relation < self.model.tables.len();
            if !relations_of(&node).iter().any(inside) {
                return Ok(Transformed::new(node, false, TreeNodeRecursion::Jump));
            }
            if let Some(covered) = self.stored(&node).or_else(|| self.by_period(&node)) {
                return Ok(Transformed::new(covered, true, TreeNodeRecursion::Jump));
            }
            // A time itself makes a poor dimension, so the cure for it is its truncation.
            let is_period = as_time_function(&node)
                .is_some_and(|f| f.truncates && self.expression(f.input).is_err());
            if node.try_as_col().is_some() || is_period {
                missing = Some(node.clone());
                return Ok(Transformed::new(node, false, TreeNodeRecursion::Stop));
            }
            Ok(Transformed::no(node))
        })?;
        let Some(missing) = missing else {
            return Ok(covered.data);
        };
        let relations = missing.column_refs().into_iter().filter_map(relation_of);
        Err(Refusal::lacks(
            Stage::Dimension,
            self.model,
            &self.model.sql_text(&missing),
            relations,
        ))
    }

    /// The dimension that is `expr`, or that a join has made equal to it.
    fn stored(&self, expr: &Expr) -> Option<Expr> {
        let equals = self
            .equal
            .iter()
            .filter(|(one, _)| *one == expr)
            .map(|(_, other)| *other);
        std::iter::once(expr).chain(equals).find_map(|expr| {
            let (data_type, expr) = (expr.get_type(&self.model.schema).ok()?, canonical(expr));
            let at = self
                .model
                .dimensions
                .iter()
                .position(|d| d.canonical == expr && d.data_type == data_type)?;
            Some(Reading::Dimension(at).column().into())
        })
    }

    /// A function of a time, applied instead to the start of a stored period in which it is constant.
    fn by_period(&self, expr: &Expr) -> Option<Expr> {
        let function = as_time_function(expr)?;
        let usable = self
            .model
            .truncations(function.input)
            .filter(|(_, truncation)| {
                let calendar = truncation.calendar;
                calendar.zone == function.zone && nests(calendar.grain, function.grain)
            });
        let (dimension, truncation) =
            usable.max_by_key(|(_, truncation)| truncation.calendar.grain)?;
        let (data_type, zone) = (
            function.input.get_type(&self.schema).ok()?,
            truncation.calendar.zone,
        );
        let start = Reading::Dimension(dimension).column().into();
        let start = sql::cast(start, &data_type, &self.schema, zone.unwrap_or(Tz::UTC)).ok()?;
        let replaced = expr.clone().transform_down(|node| {
            Ok(if node == *function.input {
                Transformed::yes(start.clone())
            } else {
                Transformed::no(node)
            })
        });
        self.expression(&replaced.ok()?.data).ok()
    }
}

/// Whether every period of `fine` lies within one of `coarse`. Weeks straddle months and years.
fn nests(fine: Grain, coarse: Grain) -> bool {
    fine == coarse || (fine < coarse && fine != Grain::Week)
}
