//! Decides where each of a query's conditions is applied.

use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Operator};
use itertools::Itertools;

use super::cover_expression::Cover;
use super::cover_period::days_text;
use super::refusal::{Refusal, Stage};
use crate::cube::algebra::{
    arms, as_comparison, is_constant, relations_of, without_lossless_casts,
};
use crate::cube::lattice::{Demand, DimensionSet};
use crate::cube::scan::{Ragged, Reading};
use crate::sql::has_subquery;

#[derive(Default)]
pub struct Placed {
    /// Each on one dimension, inside the scan.
    pub filters: Vec<(usize, Expr)>,
    pub ragged: Vec<Ragged>,
    /// On the scan's rows, once they are joined to the outside relations.
    pub after: Vec<Expr>,
}

impl Placed {
    /// What a scan that groups by `grouped` asks of the first `declared` dimensions.
    pub fn demand(&self, grouped: &[usize], declared: usize) -> Demand {
        let names_values = |part: &Expr| match part {
            Expr::InList(list) => !list.negated,
            _ => matches!(
                as_comparison(part),
                Some((Expr::Column(_) | Expr::Cast(_), Operator::Eq, _))
            ),
        };
        let is_point = |filter: &Expr| arms(filter).iter().all(|arm| arm.iter().any(names_values));
        let filters = self.filters.iter().filter(|(at, _)| *at < declared);
        let ragged = self.ragged.iter().map(|ragged| ragged.dimension);
        let filtered: DimensionSet = filters.clone().map(|(at, _)| *at).chain(ragged).collect();
        Demand {
            dimensions: filtered
                | grouped
                    .iter()
                    .copied()
                    .filter(|&at| at < declared)
                    .collect(),
            points: filters
                .filter(|(_, filter)| is_point(filter))
                .map(|(at, _)| *at)
                .collect(),
            filtered,
        }
    }
}

impl Cover<'_> {
    pub fn place<'e>(&self, conditions: impl Iterator<Item = &'e Expr>) -> Result<Placed, Refusal> {
        let (mut placed, state) = (Placed::default(), &self.cubes.state);
        for condition in conditions {
            let covered = match self.expression(condition) {
                Ok(covered) => covered,
                Err(_)
                    if Ragged::add(
                        &mut placed.ragged,
                        condition,
                        self.model,
                        self.avoided,
                        state,
                    )? =>
                {
                    continue;
                }
                Err(refusal) => return Err(self.lacks_days(condition).unwrap_or(refusal)),
            };
            let is_local = relations_of(&covered).is_empty() && !has_subquery(&covered);
            match Reading::all_in([&covered]).into_iter().exactly_one() {
                Ok(Reading::Dimension(at)) if is_local => placed.filters.push((at, covered)),
                _ => {
                    placed.filters.extend(self.filters_of_arms(&covered));
                    placed.after.push(covered);
                }
            }
        }
        Ok(placed)
    }

    /// For a bound on a fact's time its days are enough, and make a far smaller cube than it would.
    fn lacks_days(&self, condition: &Expr) -> Option<Refusal> {
        let (days, time) = days_text(condition, &self.schema, &|expr| self.model.sql_text(expr))?;
        (relations_of(time) == [0].into())
            .then(|| Refusal::lacks(Stage::Dimension, self.model, &days, time))
    }

    /// What an `OR` requires of single dimensions: `a = 1 AND b = 2 OR a = 3` needs `a IN (1, 3)`.
    fn filters_of_arms(&self, condition: &Expr) -> Vec<(usize, Expr)> {
        // Only plain comparisons are taken, since another condition may guard one that can fail.
        let compared = |part: &Expr| {
            let subject = match part {
                Expr::InList(list) if list.list.iter().all(is_constant) => &list.expr,
                _ => as_comparison(part)?.0,
            };
            Reading::of(without_lossless_casts(subject, &self.schema).try_as_col()?)
        };
        let arms = arms(condition);
        let filter = |reading: Reading| {
            let of_arm = |arm: &Vec<Expr>| {
                conjunction(
                    arm.iter()
                        .filter(|part| compared(part) == Some(reading))
                        .cloned(),
                )
            };
            let each: Vec<Expr> = arms.iter().map(of_arm).collect::<Option<_>>()?;
            Some((
                reading.dimension()?,
                each.into_iter().tree_reduce(Expr::or)?,
            ))
        };
        Reading::all_in([condition])
            .into_iter()
            .filter_map(filter)
            .collect()
    }
}
