//! The dimensions and measures that a cube would need to answer one aggregate.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, ExprSchemable};
use itertools::Itertools;

use super::Grouping;
use super::cover_period::{days_text, period_text};
use crate::cube::algebra::{can_move, filtered_argument, is_constant, relations_of, sql_text};
use crate::cube::measure::Kind;
use crate::sql::{has_placeholder, has_subquery};

/// As SQL.
#[derive(Default)]
pub struct Needs {
    pub dimensions: Vec<String>,
    pub measures: Vec<String>,
    /// Whether a measure keeps a set of values for each group, which makes every cuboid large.
    pub has_sets: bool,
    /// The dates and timestamps that the query puts bounds on.
    pub times: Vec<Column>,
}

/// The relations of a block that a cube would hold.
pub struct Inside<'a> {
    pub relations: &'a [usize],
    /// The conditions that join them.
    pub joins: &'a [Expr],
    /// What the cube would call a column.
    pub name: &'a dyn Fn(&Column) -> String,
}

impl Inside<'_> {
    /// None if no cube could answer. The other relations would be joined to the cuboid's rows.
    pub fn needs(&self, grouping: &Grouping) -> Option<Needs> {
        let (schema, mut needs) = (grouping.block.schema().ok()?, Needs::default());
        let on = grouping
            .block
            .relations
            .iter()
            .flat_map(|r| r.left_on.iter().flatten());
        let conditions = grouping.block.conditions.iter().chain(on);
        let conditions = conditions
            .filter(|condition| !self.joins.contains(condition))
            .collect_vec();
        let computed = grouping.keys.iter().chain(&grouping.aggregates);
        if !computed.chain(conditions.iter().copied()).all(can_move) {
            return None;
        }
        for key in &grouping.keys {
            // Ranges of a price are few, where prices are many.
            let is_fine = |column: &&Column| {
                let data_type = Expr::from((*column).clone()).get_type(&schema);
                data_type.is_ok_and(|found| found.is_numeric() && !found.is_integer())
            };
            match self.can_store(key) && key.column_refs().iter().any(is_fine) {
                true => needs.dimensions.push(self.text(key)),
                false => self.add_dimensions(key, &schema, &mut needs),
            }
        }
        for expr in &grouping.aggregates {
            let Expr::AggregateFunction(aggregate) = expr else {
                return None;
            };
            let (kind, argument) = Kind::of(aggregate).zip(filtered_argument(aggregate))?;
            if self.can_store(&argument) {
                needs.measures.push(self.text(expr));
                needs.has_sets |= kind == Kind::Set;
            } else {
                self.add_dimensions(&argument, &schema, &mut needs);
            }
        }
        for condition in conditions {
            self.add_dimensions(condition, &schema, &mut needs);
        }
        needs.dimensions = needs.dimensions.into_iter().unique().collect();
        needs.measures = needs.measures.into_iter().unique().collect();
        Some(needs)
    }

    pub fn text(&self, expr: &Expr) -> String {
        sql_text(expr, self.name)
    }

    fn can_store(&self, expr: &Expr) -> bool {
        let read = relations_of(expr);
        !read.is_empty()
            && read
                .iter()
                .all(|relation| self.relations.contains(relation))
            && !(has_subquery(expr) || has_placeholder(expr) || expr.contains_outer())
    }

    /// Adds the columns that `expr` reads, or something coarser that is enough for it.
    fn add_dimensions(&self, expr: &Expr, schema: &DFSchema, needs: &mut Needs) {
        let _ = expr.apply(|node| {
            let Some(dimension) = self
                .bounded_time(node, schema, needs)
                .or_else(|| self.dimension(node, schema))
            else {
                return Ok(TreeNodeRecursion::Continue);
            };
            needs.dimensions.push(dimension);
            Ok(TreeNodeRecursion::Jump)
        });
    }

    fn dimension(&self, node: &Expr, schema: &DFSchema) -> Option<String> {
        if !self.can_store(node) {
            return None;
        }
        let compares_columns = node.column_refs().len() > 1
            && node.get_type(schema).ok()? == DataType::Boolean
            && !node.exists(|part| Ok(is_constant(part))).ok()?;
        let period = period_text(node, schema, None, &|expr| self.text(expr));
        let whole = || (compares_columns || node.try_as_col().is_some()).then(|| self.text(node));
        period.map(|(period, _)| period).or_else(whole)
    }

    fn bounded_time(&self, node: &Expr, schema: &DFSchema, needs: &mut Needs) -> Option<String> {
        let days = days_text(node, schema, &|expr| self.text(expr));
        let (days, time) = days.filter(|(_, time)| self.can_store(time))?;
        needs.times.extend(time.try_as_col().cloned());
        Some(days)
    }
}
