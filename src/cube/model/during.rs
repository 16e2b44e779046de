//! Ranges of time as a condition on rows.

use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use itertools::Itertools;

use super::Model;
use crate::catalog::TimeRange;
use crate::cube::time::value_from;
use crate::types::Result;

impl Model {
    /// The condition that `time` lies in one of `ranges`.
    pub(in crate::cube) fn during(&self, time: &Expr, ranges: &[TimeRange]) -> Result<Expr> {
        let data_type = time.get_type(&self.schema)?;
        let value = |bound: i64| lit(value_from(bound, &data_type));
        let mut alternatives = Vec::new();
        for range in ranges {
            if range.overlaps(TimeRange::NULL) {
                alternatives.push(time.clone().is_null());
            }
            if range.overlaps(TimeRange::NOT_NULL) {
                let from = (range.start > TimeRange::NOT_NULL.start)
                    .then(|| time.clone().gt_eq(value(range.start)));
                let to = (range.end < TimeRange::NOT_NULL.end)
                    .then(|| time.clone().lt(value(range.end)));
                alternatives.push(
                    conjunction(from.into_iter().chain(to))
                        .unwrap_or_else(|| time.clone().is_not_null()),
                );
            }
        }
        Ok(alternatives
            .into_iter()
            .tree_reduce(Expr::or)
            .unwrap_or(lit(false)))
    }
}
