//! Aggregates the side of an outer join that is padded with NULLs before the join, from a cube.
//!
//! ```sql
//! SELECT city, sum(qty), count(*) FROM stores LEFT JOIN sales USING (id) GROUP BY 1  -- before
//!
//! SELECT city, sum(p0), sum(coalesce(p1, 1)) FROM stores LEFT JOIN (                 -- after
//!   SELECT id, sum(qty) AS p0, count(*) AS p1 FROM sales GROUP BY 1
//! ) USING (id) GROUP BY 1
//! ```

use std::iter::successors;
use std::sync::Arc;

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions_aggregate::count::count_all;
use datafusion::logical_expr::{Expr, ExprSchemable, lit, when};
use itertools::Itertools;

use super::Router;
use super::grouping::{Grouping, lift_keys};
use super::keep_hidden::{assemble_guarded, check_early};
use super::merge_partials::{partial, partial_rows};
use super::read_cube::CubeRead;
use super::refusal::Refusal;
use super::split_aggregate::{Split, cast, once_is_enough, repeated};
use crate::cube::Edition;
use crate::cube::algebra::{
    Block, Relation, column_of, filtered_argument, is_null_without, relations_of, sql_text,
    substitute,
};
use crate::cube::measure::Kind;
use crate::cube::time::is_time;
use crate::sql::{as_time_function, monotone_input};

/// A left-joined relation, flattened.
pub struct Padded<'a> {
    relation: &'a Relation,
    schema: DFSchema,
    pub block: Block,
    /// The expression over `block` that gives each of its columns.
    columns: Vec<Expr>,
}

impl<'a> Padded<'a> {
    pub fn of(relation: &'a Relation) -> datafusion::common::Result<Self> {
        let (block, columns) = Block::of(&relation.plan)?;
        Ok(Self {
            relation,
            schema: relation.schema()?,
            block,
            columns,
        })
    }

    /// Whether `expr` reads nothing else.
    fn has(&self, expr: &Expr) -> bool {
        !expr.contains_outer()
            && relations_of(expr)
                .iter()
                .all(|&r| r == self.relation.number)
    }

    /// Whether `expr` is worked out before the join: a column, or a function of a time column.
    /// Either is NULL in a padded row, and cannot fail in a row that the join drops.
    fn is_key(&self, expr: &Expr) -> bool {
        let operands = successors(Some(expr), |&outer| {
            (as_time_function(outer).map(|function| function.input)).or(monotone_input(outer))
        });
        let is_time = |column: &Expr| column.get_type(&self.schema).is_ok_and(|t| is_time(&t));
        self.has(expr)
            && operands
                .last()
                .is_some_and(|last| last.try_as_col().is_some() && (last == expr || is_time(last)))
    }

    fn lower(&self, exprs: &[Expr]) -> datafusion::common::Result<Vec<Expr>> {
        let lower = |expr| substitute(expr, &self.schema, &self.columns);
        exprs.iter().map(lower).collect()
    }

    /// The value of `expr` in a padded row.
    fn padding(&self, expr: &Expr) -> datafusion::common::Result<Expr> {
        let fields = self.schema.fields().iter();
        let nulls = fields.map(|field| ScalarValue::try_from(field.data_type()).map(lit));
        substitute(expr, &self.schema, &nulls.try_collect::<_, Vec<_>, _>()?)
    }

    /// A column of the partial rows that take its place.
    fn column(&self, at: usize) -> Expr {
        column_of(self.relation.number, &format!("c{at}")).into()
    }
}

impl Router<'_> {
    /// Reads with relation `fact` of the padded side as the cube's fact table.
    pub(super) fn read_padded(
        &self,
        grouping: &Grouping,
        padded: &Padded,
        fact: usize,
        edition: &Arc<Edition>,
    ) -> Result<CubeRead, Refusal> {
        let mut inner_keys = Vec::new();
        // The outer block's guards are lifted as its conditions are, so they are still found there.
        let mut outer = grouping.block.clone();
        let mut lift = |exprs: &[Expr]| -> Result<Vec<_>, _> {
            let (is_key, column) = (|e: &Expr| padded.is_key(e), |at| padded.column(at));
            let lift = |expr| lift_keys(expr, &mut inner_keys, is_key, column);
            exprs.iter().map(lift).collect()
        };
        let (keys, conditions) = (lift(&grouping.keys)?, lift(&grouping.block.conditions)?);
        outer.guards = outer.guards.as_deref().map(&mut lift).transpose()?;
        let (mut block, mut relations) = (padded.block.clone(), grouping.block.relations.clone());
        for relation in &mut relations {
            let Some(on) = &mut relation.left_on else {
                continue;
            };
            if relation.number == padded.relation.number {
                let own = on.extract_if(.., |condition| padded.has(condition));
                block.conditions.extend(padded.lower(&own.collect_vec())?);
            }
            *on = lift(on)?;
        }
        // An aggregate that reads other relations too is one of a value that its facts share.
        let (mut aggregates, mut shared) = (Vec::new(), Vec::new());
        for expr in &grouping.aggregates {
            if padded.has(expr) {
                aggregates.push(expr.clone());
            } else {
                shared.extend(lift(std::slice::from_ref(expr))?);
            }
        }
        check_early(&grouping.block, &aggregates)?;
        aggregates.push(count_all().unalias());
        let inner = Grouping {
            block,
            keys: padded.lower(&inner_keys)?,
            aggregates: padded.lower(&aggregates)?,
            groups: Vec::new(),
        };
        let mut read = self.read(&inner, fact, edition)?;
        if let Some(keys) = read.whole_keys.take() {
            read.rows = partial_rows(
                read.rows,
                keys,
                read.splits.iter().map(|s| s.partial.clone()),
            )?;
        }

        let last = aggregates.len() - 1;
        let place = &mut relations[padded.relation.number];
        place.plan = read
            .rows
            .filter(Expr::from(partial(last)).gt(lit(0i64)))?
            .build()?;
        place.table = None;
        read.outside
            .extend(relations.iter().filter_map(|r| r.table.clone()));
        outer.relations.clone_from(&relations);
        let first = relations.iter().position(|r| r.left_on.is_none());
        let first = relations.remove(first.expect("an outer join keeps one side"));
        let rows = assemble_guarded(&outer, first.named()?, relations, conditions.iter())?;

        let (schema, count) = (
            rows.schema().clone(),
            padded.column(inner_keys.len() + last),
        );
        let (mut own, mut shared) = (read.splits.into_iter().enumerate(), shared.iter());
        let mut splits = Vec::new();
        for expr in &grouping.aggregates {
            if !padded.has(expr) {
                let facts = coalesce(vec![count.clone(), lit(1i64)]);
                splits.push(split_shared(
                    shared.next().expect("it was lifted"),
                    facts,
                    &schema,
                )?);
                continue;
            }
            let (at, mut split) = own.next().expect("it was read");
            split.partial = padded.column(inner_keys.len() + at);
            let argument = argument_of(expr)?;
            if !is_null_without(&argument, padded.relation.number) {
                let alone = of_shared(&split, padded.padding(&argument)?, lit(1i64), &schema)?;
                let alone = cast(alone, &split.partial.get_type(&schema)?, &schema)?;
                split.partial = when(count.clone().is_null(), alone).otherwise(split.partial)?;
            }
            splits.push(split);
        }
        Ok(CubeRead {
            rows: partial_rows(rows, keys, splits.iter().map(|split| split.partial.clone()))?,
            splits,
            whole_keys: None,
            ..read
        })
    }
}

fn unmergeable(aggregate: &Expr) -> Refusal {
    let text = sql_text(aggregate, &|column| column.name.clone());
    Refusal::unmergeable(&format!("{text} over an outer join"))
}

fn argument_of(expr: &Expr) -> Result<Expr, Refusal> {
    match expr {
        Expr::AggregateFunction(aggregate) => filtered_argument(aggregate),
        _ => None,
    }
    .ok_or_else(|| unmergeable(expr))
}

/// Splits an aggregate whose argument is the same for all of a partial row's `facts`.
fn split_shared(expr: &Expr, facts: Expr, schema: &DFSchema) -> Result<Split, Refusal> {
    let (Expr::AggregateFunction(aggregate), argument) = (expr, argument_of(expr)?) else {
        return Err(unmergeable(expr));
    };
    let kind = match once_is_enough(aggregate) {
        true => None,
        false => Some(Kind::of(aggregate).ok_or_else(|| unmergeable(expr))?),
    };
    let mut split = Split {
        aggregate: aggregate.clone(),
        argument: argument.clone(),
        data_type: expr.get_type(schema)?,
        partial: Expr::default(),
        kind,
    };
    split.partial = of_shared(&split, argument, facts, schema)?;
    Ok(split)
}

/// The partial of so many `facts` that all have the argument `value`.
fn of_shared(split: &Split, value: Expr, facts: Expr, schema: &DFSchema) -> Result<Expr, Refusal> {
    match &split.kind {
        None => Ok(value),
        Some(kind @ (Kind::Sum | Kind::Nulls)) => {
            repeated(kind, value, facts, &split.data_type, schema)
        }
        Some(Kind::Merged { update, merge }) if update == merge => Ok(value),
        Some(_) => Err(unmergeable(&Expr::AggregateFunction(
            split.aggregate.clone(),
        ))),
    }
}
