//! Rows that are made for each row of something else: `LATERAL`, and functions that return sets.
//!
//! Both are an array for each row, which is then unnested. That of a lateral subquery holds its rows.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, NullHandling, TableReference, UnnestOptions};
use datafusion::functions::core::r#struct;
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, Subquery, lit};
use datafusion::sql::sqlparser::ast::{self, JoinConstraint};
use itertools::Itertools;

use super::group::replace;
use super::join::check_unused;
use super::relation::{Names, Output, Relation, field};
use super::scope::{Scope, Visible};
use super::select::filter;
use super::source::{Source, rename};
use super::subquery::subquery;
use crate::sql::optimize::{outer_references, refers_to, rows_of};
use crate::sql::scalar::{Term, field_of};
use crate::types::{Result, unsupported};

/// One item of a `FROM` clause.
pub enum Item {
    /// It names nothing to its left.
    Apart(Source),
    /// Its columns are computed from those to its left, and may be sets.
    Lateral { table: String, columns: Vec<Output> },
}

impl Item {
    pub fn lateral(
        mut columns: Vec<Output>,
        name: &str,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Self> {
        let table = rename(&mut columns, name, alias)?;
        Ok(Self::Lateral { table, columns })
    }
}

impl Scope<'_> {
    /// `LATERAL (query)`.
    pub fn lateral_subquery(
        &self,
        query: &ast::Query,
        alias: Option<&ast::TableAlias>,
        left: &Source,
    ) -> Result<Item> {
        let relation = self.inner(&left.columns, left.plan.schema()).query(query)?;
        let is_left = |reference: &Expr| refers_to(reference, &[&left.plan]);
        if !outer_references(&relation.plan)?.iter().any(is_left) {
            return self.derive(relation, alias).map(Item::Apart);
        }
        Item::lateral(
            as_set(relation, rows_of)?,
            &format!("subquery:{}", self.count_reads(1)?),
            alias,
        )
    }

    /// Joins each row of `left` to the rows that `added` makes from it.
    pub fn join_lateral(
        &self,
        left: Source,
        (table, mut added): (String, Vec<Output>),
        kind: JoinType,
        on: &JoinConstraint,
    ) -> Result<Source> {
        check_unused(&table, &left)?;
        let kept = left
            .plan
            .schema()
            .columns()
            .into_iter()
            .map(Expr::Column)
            .collect_vec();
        let plan = expand(left.plan, &mut added, kind == JoinType::Left)?;
        let (mut names, reference, first) = (
            Names::default(),
            TableReference::bare(table.as_str()),
            kept.len(),
        );
        let computed = added.iter().map(|column| {
            let name = names.unique(column.name.clone());
            column
                .term
                .expr
                .clone()
                .alias_qualified(Some(reference.clone()), name)
        });
        let exprs = kept.into_iter().chain(computed).collect();
        let mut plan = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?);
        let mut columns = left.columns;
        columns.extend(
            added
                .into_iter()
                .zip(first..)
                .map(|(column, index)| Visible {
                    table: Some(table.clone()),
                    schema: None,
                    name: column.name,
                    term: Term::new(field(&plan, index), column.term.type_or_text()),
                    merged: false,
                }),
        );
        let condition = match on {
            JoinConstraint::None => lit(true),
            JoinConstraint::On(on) => self
                .inner(&columns, plan.schema())
                .condition(on, "JOIN/ON")?,
            _ => return Err(unsupported("USING or NATURAL in a lateral join")),
        };
        match (kind, condition == lit(true)) {
            (JoinType::Inner | JoinType::Left, true) => {}
            (JoinType::Inner, false) => plan = filter(plan, condition)?,
            _ => {
                return Err(
                    unsupported("an outer lateral join other than LEFT JOIN ... ON true")
                        .hint("Put the condition inside the subquery."),
                );
            }
        }
        Ok(Source { plan, columns })
    }
}

/// A relation's columns, as the fields of a set over the array that `rows` makes of it.
pub fn as_set(relation: Relation, rows: fn(Subquery) -> Expr) -> Result<Vec<Output>> {
    let fields = (0..relation.columns.len()).map(|index| field(&relation.plan, index));
    let row = r#struct()
        .call(fields.chain([lit(true)]).collect())
        .alias("row");
    let plan = LogicalPlan::Projection(Projection::try_new(vec![row], Arc::new(relation.plan))?);
    let row = Expr::Unnest(Unnest::new(rows(subquery(plan)?)));
    let columns = relation.columns.into_iter().enumerate();
    let columns = columns.map(|(index, column)| Output {
        term: field_of(row.clone(), index, column.term.type_or_text()),
        name: column.name,
    });
    Ok(columns.collect())
}

/// The rows that the sets in `columns` make from no table.
pub fn expand_alone(mut columns: Vec<Output>) -> Result<Relation> {
    let nothing = LogicalPlanBuilder::empty(true).build()?;
    let plan = expand(nothing, &mut columns, false)?;
    Relation::project(plan, columns)
}

/// The arrays behind the sets in `columns`, each once.
pub fn arrays_in(columns: &[Output]) -> Result<Vec<Expr>> {
    let mut arrays = Vec::new();
    for column in columns {
        column.term.expr.apply(|part| {
            if let Expr::Unnest(set) = part
                && !arrays.contains(&*set.expr)
            {
                arrays.push(Expr::clone(&set.expr));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(arrays)
}

/// Repeats each row of `input` for the sets in `columns`, which advance in step, and rewrites
/// `columns` to read them. A row whose sets are all empty is dropped, unless `keeps_all`.
pub fn expand(input: LogicalPlan, columns: &mut [Output], keeps_all: bool) -> Result<LogicalPlan> {
    let arrays = arrays_in(columns)?;
    if arrays.is_empty() {
        return Ok(input);
    }
    let mut names = Names::of(&input);
    let mut exprs = input
        .schema()
        .columns()
        .into_iter()
        .map(Expr::Column)
        .collect_vec();
    let (mut sets, mut computed) = (Vec::new(), Vec::new());
    for array in arrays {
        if array.exists(|part| Ok(matches!(part, Expr::Unnest(_))))? {
            return Err(unsupported("a set-returning function inside another"));
        }
        let set = Column::new_unqualified(names.unique(format!("set:{}", exprs.len())));
        exprs.push(array.clone().alias(&set.name));
        computed.push((Expr::Unnest(Unnest::new(array)), Expr::Column(set.clone())));
        sets.push(set);
    }
    for column in columns {
        column.term.expr = replace(std::mem::take(&mut column.term.expr), &computed, |_| Ok(()))?;
    }
    let options = UnnestOptions::new().with_null_handling(match keeps_all {
        true => NullHandling::PreserveAndExpandEmpty,
        false => NullHandling::Drop,
    });
    let arrays = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(input))?);
    Ok(LogicalPlanBuilder::from(arrays)
        .unnest_columns_with_options(sets, options)?
        .build()?)
}
