//! Writes a cube that would answer one aggregate, with other tables joined to its cuboid.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::cover_period::period_text;
use super::grouping::Grouping;
use crate::catalog::Snapshot;
use crate::cube::algebra::{
    Relation, can_move, filtered_argument, has_subquery, relations_of, sql_text,
};
use crate::cube::measure::Kind;
use crate::sql::statement::quote;

/// A `CREATE CUBE` on `fact`, unless no cube could answer.
pub fn propose_cube(grouping: &Grouping, fact: &Relation, snapshot: &Snapshot) -> Option<String> {
    let (table, schema) = (fact.table.as_ref()?, fact.schema().ok()?);
    let is_own = |expr: &Expr| relations_of(expr) == [fact.number].into() && !has_subquery(expr);
    let (mut measures, mut read) = (Vec::new(), grouping.keys.clone());
    for expr in &grouping.aggregates {
        let Expr::AggregateFunction(aggregate) = expr else {
            return None;
        };
        let argument = Kind::of(aggregate).and(filtered_argument(aggregate))?;
        if is_own(&argument) {
            let mut measure = aggregate.clone();
            (measure.params.args, measure.params.filter) = (vec![argument], None);
            measures.push(text(&Expr::AggregateFunction(measure)));
        } else {
            read.push(argument);
        }
    }
    let joins = grouping
        .block
        .relations
        .iter()
        .flat_map(|r| r.left_on.iter().flatten());
    read.extend(grouping.block.conditions.iter().chain(joins).cloned());
    if !read.iter().chain(&grouping.aggregates).all(can_move) {
        return None;
    }
    let dimensions = read
        .iter()
        .flat_map(|expr| dimensions(expr, &schema, &is_own));
    let list = |texts: Vec<String>, otherwise: &str| match texts.is_empty() {
        true => otherwise.into(),
        false => texts.iter().unique().join(", "),
    };
    let mut names = (1..).map(|number| format!("{}_{number}", table.name));
    Some(format!(
        "CREATE CUBE {} FROM {} DIMENSIONS ({}) MEASURES ({})",
        quote(&names.find(|name| snapshot.cube(name).is_none())?),
        quote(&table.name),
        list(dimensions.collect(), "true AS total"),
        list(measures, "count(*)"),
    ))
}

fn text(expr: &Expr) -> String {
    sql_text(expr, &|column| quote(&column.name).to_string())
}

/// The fact's columns that `expr` reads, or the periods of those that are times.
fn dimensions(expr: &Expr, schema: &DFSchema, is_own: &dyn Fn(&Expr) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    let _ = expr.apply(|node| {
        let period = || period_text(node, schema, None, &text).map(|(period, _)| period);
        let column = || node.try_as_col().map(|_| text(node));
        let Some(dimension) = is_own(node).then(|| period().or_else(column)).flatten() else {
            return Ok(TreeNodeRecursion::Continue);
        };
        found.push(dimension);
        Ok(TreeNodeRecursion::Jump)
    });
    found
}
