//! Joins, and the columns that `USING` and `NATURAL` merge.

use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, Operator, lit};
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, JoinOperator};
use itertools::Itertools;

use super::lateral::Item;
use super::scope::{Scope, Visible, find};
use super::source::Source;
use crate::sql::scalar::{coalesce, unify};
use crate::sql::statement::object_name;
use crate::types::{Result, SqlState, unsupported};

impl Scope<'_> {
    pub fn join_all(&self, first: Source, joins: &[ast::Join]) -> Result<Source> {
        joins.iter().try_fold(first, |left, join| {
            let (kind, constraint) = match &join.join_operator {
                JoinOperator::CrossJoin(on @ JoinConstraint::None) => (JoinType::Inner, on),
                JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinType::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, on),
                JoinOperator::FullOuter(on) => (JoinType::Full, on),
                _ => return Err(unsupported(join.to_string().trim())),
            };
            let is_cross = matches!(join.join_operator, JoinOperator::CrossJoin(_));
            if *constraint == JoinConstraint::None && !is_cross {
                return Err(SqlState::SYNTAX_ERROR.error("JOIN needs an ON or USING clause"));
            }
            match self.factor(&join.relation, &left)? {
                Item::Apart(right) => self.join(left, right, kind, constraint),
                Item::Lateral { table, columns } => {
                    self.join_lateral(left, (table, columns), kind, constraint)
                }
            }
        })
    }

    pub fn join(
        &self,
        left: Source,
        right: Source,
        kind: JoinType,
        on: &JoinConstraint,
    ) -> Result<Source> {
        let tables = right
            .columns
            .iter()
            .filter_map(|column| column.table.as_ref());
        tables
            .dedup()
            .try_for_each(|table| check_unused(table, &left))?;
        let split = left.columns.len();
        let mut columns = left.columns;
        columns.extend(right.columns);
        let condition = match on {
            JoinConstraint::None => None,
            JoinConstraint::On(condition) => {
                let schema = left.plan.schema().join(right.plan.schema())?;
                Some(
                    self.inner(&columns, &schema)
                        .condition(condition, "JOIN/ON")?,
                )
            }
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| Ok(object_name(name)?.join(".")));
                Some(self.using(&mut columns, split, kind, names.collect::<Result<_>>()?)?)
            }
            JoinConstraint::Natural => {
                let (left, right) = columns.split_at(split);
                let shared = left.iter().filter(|column| {
                    !column.merged && right.iter().any(|other| other.name == column.name)
                });
                let names = shared.map(|column| column.name.clone()).collect();
                Some(self.using(&mut columns, split, kind, names)?)
            }
        };
        let plan = LogicalPlanBuilder::from(left.plan).join_on(right.plan, kind, condition)?;
        let plan = plan.build()?;
        Ok(Source { plan, columns })
    }

    /// Puts one merged column first for each name, and returns the join's condition.
    fn using(
        &self,
        columns: &mut Vec<Visible>,
        split: usize,
        kind: JoinType,
        names: Vec<String>,
    ) -> Result<Expr> {
        let (mut merged, mut equalities) = (Vec::new(), Vec::new());
        for name in &names {
            let side = |columns, side| match find(columns, None, name)? {
                Some(column) => Ok(column.term.clone()),
                None => Err(SqlState::UNDEFINED_COLUMN.error(format!(
                    "column \"{name}\" specified in USING clause does not exist in {side} table"
                ))),
            };
            let (left, right) = (
                side(&columns[..split], "left")?,
                side(&columns[split..], "right")?,
            );
            equalities.push(self.compare(left.clone(), Operator::Eq, right.clone())?);
            let (mut pair, _) = unify("JOIN/USING", vec![left, right], self.zone())?;
            merged.push(Visible {
                table: None,
                schema: None,
                name: name.clone(),
                term: match kind {
                    JoinType::Full => coalesce(pair, self.zone())?,
                    _ => pair.swap_remove(usize::from(kind == JoinType::Right)),
                },
                merged: false,
            });
        }
        for column in columns.iter_mut() {
            column.merged |= names.contains(&column.name);
        }
        columns.splice(..0, merged);
        Ok(equalities
            .into_iter()
            .reduce(Expr::and)
            .unwrap_or(lit(true)))
    }
}

pub fn check_unused(table: &str, left: &Source) -> Result<()> {
    match left
        .columns
        .iter()
        .any(|column| column.table.as_deref() == Some(table))
    {
        true => Err(SqlState::DUPLICATE_ALIAS
            .error(format!("table name \"{table}\" specified more than once"))),
        false => Ok(()),
    }
}
