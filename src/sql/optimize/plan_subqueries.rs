//! Decides how each subquery in an expression runs: as a join, or once for each outer row.
//!
//! DataFusion turns a few shapes into joins, and refuses or mistakes the others. So the shapes
//! that it gets right are listed here, and every other becomes a call of [`PerRow`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::{Array, AsArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as DfResult, internal_err};
use datafusion::functions_aggregate::array_agg::array_agg;
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Operator, ScalarUDF,
    Subquery, Volatility, create_udf,
};
use recursive::recursive;

use super::correlation::{
    groups_by_outer, has_distinct_names, joins_as_test, joins_as_value, outer_references,
    refers_to, subquery_of,
};
use super::encode_nulls::encode_nulls;
use super::factor_alternatives::factor_alternatives;
use super::per_row::{PerRow, Runner, Wanted, too_many_rows};
use crate::sql::computes;
use crate::sql::scalar::Quantifier;
use crate::types::{Result, SqlState};

const ROWS_OF: &str = "rows_of";

/// The rows of a subquery of one column, in order, as an array.
pub fn rows_of(subquery: Subquery) -> Expr {
    rows_named(ROWS_OF, subquery)
}

/// [`rows_of`], where all copies of the result give the rows of one run.
pub fn shared_rows_of(subquery: Subquery) -> Expr {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let number = CALLS.fetch_add(1, Ordering::Relaxed);
    rows_named(&format!("{ROWS_OF}:{number}"), subquery)
}

fn rows_named(name: &str, subquery: Subquery) -> Expr {
    let element = subquery.subquery.schema().field(0).data_type().clone();
    let array = DataType::new_list(element.clone(), true);
    let unplanned =
        Arc::new(|_: &[ColumnarValue]| internal_err!("a subquery's rows were never planned"));
    create_udf(name, vec![element], array, Volatility::Stable, unplanned)
        .call(vec![Expr::ScalarSubquery(subquery)])
}

/// Readies a bound plan for the optimizer, and tells whether any subquery now runs for each row.
pub fn plan_subqueries(plan: LogicalPlan, runner: &Runner) -> Result<(LogicalPlan, bool)> {
    let prepare = |node| factor_alternatives(node).transform_data(encode_nulls);
    let plan = plan.transform_up_with_subqueries(prepare)?.data;
    let (mut runs_per_row, mut shared) = (false, HashMap::new());
    let planned = plan.transform_up_with_subqueries(|node| {
        let node = match computes(&node, |part| subquery_of(part).is_some()) {
            true => {
                let (names, original) = (NamePreserver::new(&node), node.clone());
                let mut rewriter = Rewriter {
                    node: &original,
                    runner,
                    runs_per_row: &mut runs_per_row,
                    shared: &mut shared,
                };
                let place = if matches!(node, LogicalPlan::Filter(_)) {
                    Place::Conjunct
                } else {
                    Place::Value
                };
                node.map_expressions(|expr| rewriter.named(expr, &names, place))?
            }
            false => Transformed::no(node),
        };
        // What a subquery gives may be NULL, whatever its own column may be.
        match runs_per_row {
            true => Ok(Transformed::yes(node.data.recompute_schema()?)),
            false => Ok(node),
        }
    })?;
    if runs_per_row
        && let Some(Expr::OuterReferenceColumn(_, column)) =
            outer_references(&planned.data)?.first()
    {
        return Err(SqlState::GROUPING_ERROR.error(format!(
            "subquery uses ungrouped column \"{column}\" from outer query"
        )));
    }
    Ok((planned.data, runs_per_row))
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A row is kept only if it is true.
    Conjunct,
    /// It is inside `OR` in a filter, where NULL is as good as false.
    Alternative,
    Value,
}

struct Rewriter<'a> {
    node: &'a LogicalPlan,
    runner: &'a Runner,
    runs_per_row: &'a mut bool,
    /// The function that runs each [`shared_rows_of`], by its name.
    shared: &'a mut HashMap<String, Arc<ScalarUDF>>,
}

impl Rewriter<'_> {
    fn named(
        &mut self,
        expr: Expr,
        names: &NamePreserver,
        place: Place,
    ) -> DfResult<Transformed<Expr>> {
        if let Expr::GroupingSet(_) = expr {
            return expr.map_children(|key| self.named(key, names, place));
        }
        let name = names.save(&expr);
        Ok(self
            .rewrite(expr, place)?
            .update_data(|expr| name.restore(expr)))
    }

    #[recursive]
    fn rewrite(&mut self, expr: Expr, place: Place) -> DfResult<Transformed<Expr>> {
        let inner = match &expr {
            Expr::ScalarFunction(call) if call.name().starts_with(ROWS_OF) => {
                let Some(subquery) = subquery_of(&call.args[0]) else {
                    return internal_err!("a subquery was parted from its array");
                };
                let mut rows = self.per_row(subquery, Wanted::Rows, None)?;
                if let Expr::ScalarFunction(own) = &mut rows.data
                    && call.name() != ROWS_OF
                {
                    let first = self.shared.entry(call.name().into());
                    own.func = first.or_insert(own.func.clone()).clone();
                }
                return Ok(rows);
            }
            Expr::BinaryExpr(BinaryExpr {
                op: Operator::And, ..
            }) => place,
            Expr::BinaryExpr(BinaryExpr {
                op: Operator::Or, ..
            }) if place != Place::Value => Place::Alternative,
            Expr::Not(test) if matches!(**test, Expr::Exists(_)) => place,
            _ => Place::Value,
        };
        let expr = expr.map_children(|child| self.rewrite(child, inner))?;
        expr.transform_data(|expr| self.subquery(expr, place))
    }

    fn subquery(&mut self, expr: Expr, place: Place) -> DfResult<Transformed<Expr>> {
        let Some(subquery) = subquery_of(&expr) else {
            return Ok(Transformed::no(expr));
        };
        let (plan, references) = (subquery.subquery.as_ref(), &subquery.outer_ref_columns);
        let is_near = references
            .iter()
            .all(|reference| refers_to(reference, &self.node.inputs()))
            && has_distinct_names(plan);
        let can_test = place != Place::Value && is_near && joins_as_test(plan);
        let can_join = is_near
            && matches!(
                self.node,
                LogicalPlan::Projection(_) | LogicalPlan::Filter(_)
            );
        match &expr {
            Expr::Exists(_) if can_test => Ok(Transformed::no(expr)),
            Expr::Exists(test) => self.per_row(
                subquery,
                Wanted::Exists {
                    negated: test.negated,
                },
                None,
            ),
            Expr::InSubquery(test) => {
                let heeds_nulls =
                    !test.negated || (place == Place::Conjunct && references.is_empty());
                let is_keyed = test.expr.any_column_refs() && !test.expr.contains_outer();
                if can_test && heeds_nulls && is_keyed {
                    return Ok(Transformed::no(expr));
                }
                let op = if test.negated {
                    Operator::NotEq
                } else {
                    Operator::Eq
                };
                self.per_row(
                    subquery,
                    Wanted::Comparison(Quantifier {
                        op,
                        all: test.negated,
                    }),
                    Some(&test.expr),
                )
            }
            Expr::SetComparison(test) => {
                let quantifier = Quantifier {
                    op: test.op,
                    all: test.quantifier == SetQuantifier::All,
                };
                self.per_row(subquery, Wanted::Comparison(quantifier), Some(&test.expr))
            }
            _ if references.is_empty() || (can_join && joins_as_value(plan)) => {
                Ok(Transformed::no(expr))
            }
            _ if can_join && reads_a_column(plan) && groups_by_outer(plan) => {
                look_up(subquery).map(Transformed::yes)
            }
            _ => self.per_row(subquery, Wanted::Value, None),
        }
    }

    fn per_row(
        &mut self,
        subquery: &Subquery,
        wanted: Wanted,
        compared: Option<&Expr>,
    ) -> DfResult<Transformed<Expr>> {
        *self.runs_per_row = true;
        let args = subquery
            .outer_ref_columns
            .iter()
            .map(|reference| match reference {
                Expr::OuterReferenceColumn(_, column)
                    if refers_to(reference, &self.node.inputs()) =>
                {
                    Expr::Column(column.clone())
                }
                further_out => further_out.clone(),
            });
        let args = args.chain(compared.cloned()).collect();
        Ok(Transformed::yes(PerRow::call(
            subquery,
            wanted,
            self.runner,
            args,
        )))
    }
}

/// Whether `plan` computes nothing that could fail for a row that no one asks for.
fn reads_a_column(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Projection(projection)
        if matches!(projection.expr[0].clone().unalias(), Expr::Column(_)))
}

/// `(SELECT a FROM t WHERE k = outer.k)` as `only((SELECT array_agg(a) FROM ...))`, which can be joined.
fn look_up(subquery: &Subquery) -> DfResult<Expr> {
    let plan = LogicalPlan::clone(&subquery.subquery);
    let element = plan.schema().field(0).data_type().clone();
    let gathered = array_agg(Expr::from(plan.schema().qualified_field(0))).alias("values");
    let plan = LogicalPlanBuilder::from(plan)
        .aggregate(Vec::<Expr>::new(), [gathered])?
        .build()?;
    let array = plan.schema().field(0).data_type().clone();
    let only = Arc::new(|args: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(args)?;
        let list = arrays[0].as_list::<i32>();
        let place = |row| match list.value_length(row) {
            _ if list.is_null(row) => Ok(None),
            length @ ..=1 => Ok((length == 1).then(|| list.value_offsets()[row] as u32)),
            _ => Err(too_many_rows()),
        };
        let places: UInt32Array = (0..list.len()).map(place).collect::<Result<_>>()?;
        Ok(take(list.values(), &places, None)?.into())
    });
    let arrays = Expr::ScalarSubquery(subquery.with_plan(Arc::new(plan)));
    Ok(create_udf("only", vec![array], element, Volatility::Immutable, only).call(vec![arrays]))
}
