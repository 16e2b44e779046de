//! Rewrites an expression over a cube's tables as one over its dimensions.
//!
//! With `DIMENSIONS (region, sold_at::date)`:
//!
//! ```sql
//! upper(region) || to_char(sold_at, 'YYYY')    -- before
//! upper(d0) || to_char(d1::timestamp, 'YYYY')  -- after
//! ```

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::cover_period::period_text;
use super::match_joins::Matched;
use super::refusal::{Refusal, Stage};
use crate::cube::algebra::{canonical, relations_of};
use crate::cube::scan::Reading;
use crate::cube::{Cubes, Edition, Model};
use crate::sql::{has_placeholder, has_subquery};

pub struct Cover<'a> {
    pub cubes: &'a Cubes,
    pub edition: &'a Edition,
    pub model: &'a Model,
    /// The query's columns, and everything that a scan of the cube can give.
    pub schema: DFSchema,
    /// A dimension to do without.
    pub avoided: Option<usize>,
    /// Columns of lookups outside the cube that are to come from the cuboid all the same, each with
    /// its name inside.
    kept: &'a [(Column, Column)],
    /// Pairs that an inner join has made equal, each way round.
    equal: Vec<(&'a Expr, &'a Expr)>,
}

impl<'a> Cover<'a> {
    pub fn new(
        cubes: &'a Cubes,
        edition: &'a Edition,
        matched: &'a Matched,
        avoided: Option<usize>,
    ) -> Result<Self, Refusal> {
        let model = edition.model.as_ref();
        let states =
            (0..model.states.len()).flat_map(|at| [Reading::State(at), Reading::Distinct(at)]);
        let readings = (0..model.dimensions.len())
            .map(Reading::Dimension)
            .chain(states);
        let inner = matched.joins.iter().filter(|(_, is_inner)| *is_inner);
        let keys = inner.flat_map(|&(at, _)| &model.joins[at].keys);
        Ok(Self {
            avoided,
            kept: &matched.kept,
            cubes,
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
            let is_kept = |(outside, _): &&(Column, Column)| node.try_as_col() == Some(outside);
            if let Some(stored) = self
                .kept
                .iter()
                .find(is_kept)
                .and_then(|(_, own)| self.stored(&own.clone().into()))
            {
                return Ok(Transformed::new(stored, true, TreeNodeRecursion::Jump));
            }
            if !relations_of(&node).iter().any(inside) {
                if !self.kept.is_empty() {
                    return Ok(Transformed::no(node));
                }
                return Ok(Transformed::new(node, false, TreeNodeRecursion::Jump));
            }
            if let Some(covered) = self.stored(&node).or_else(|| self.by_period(&node)) {
                return Ok(Transformed::new(covered, true, TreeNodeRecursion::Jump));
            }
            let text = |expr: &Expr| self.model.sql_text(expr);
            let zone = Some(self.model.options.time_zone);
            let needed = match period_text(&node, &self.schema, zone, &text) {
                Some((period, time)) if self.can_store(time) && self.expression(time).is_err() => {
                    period
                }
                _ if node.try_as_col().is_some() => text(&node),
                _ => return Ok(Transformed::no(node)),
            };
            missing = Some(Refusal::lacks(Stage::Dimension, self.model, &needed, &node));
            Ok(Transformed::new(node, false, TreeNodeRecursion::Stop))
        })?;
        missing.map_or(Ok(covered.data), Err)
    }

    /// Whether the cube's definition could have `expr` in it.
    pub fn can_store(&self, expr: &Expr) -> bool {
        let inside = |relation: &usize| *relation < self.model.tables.len();
        relations_of(expr).iter().all(inside) && !has_subquery(expr) && !has_placeholder(expr)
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
            let mut offered = self.model.offered();
            let (at, _) = offered.find(|(_, d)| d.canonical == expr && d.data_type == data_type)?;
            (self.avoided != Some(at)).then(|| Reading::Dimension(at).column().into())
        })
    }
}
