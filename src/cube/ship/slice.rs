//! The condition of `EXPORT CUBE ... WHERE`, as a function of a cube's dimensions.

use std::ops::ControlFlow;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast;

use crate::cube::algebra::{canonical, relation_of};
use crate::cube::lattice::DimensionSet;
use crate::cube::scan::Reading;
use crate::cube::{Cubes, Model};
use crate::ops::{Formula, Parameters};
use crate::sql::statement::{CreateCube, expr_text, identifier};
use crate::types::{Result, SqlState};

pub struct Slice {
    /// With each name of a dimension replaced by its expression.
    pub(super) condition: ast::Expr,
    pub(super) dimensions: DimensionSet,
    /// Its inputs are places among the dimensions.
    formula: Formula,
}

fn nested(expr: ast::Expr) -> ast::Expr {
    ast::Expr::Nested(Box::new(expr))
}

impl Slice {
    pub fn bind(cubes: &Cubes, model: &Model, written: &ast::Expr) -> Result<Self> {
        let (definition, mut condition) = (Model::definition(&model.record)?, written.clone());
        let _: ControlFlow<()> = ast::visit_expressions_mut(&mut condition, |part| {
            if let ast::Expr::Identifier(name) = part
                && let name = Some(identifier(name))
                && let Some(named) = definition.dimensions.iter().find(|own| own.name == name)
            {
                *part = nested(named.expr.clone());
            }
            ControlFlow::Continue(())
        });
        let planned = model.scalars(std::slice::from_ref(&condition), "condition", &cubes.state)?;
        let stored = |node: Expr| {
            let form = canonical(&node);
            let mut dimensions = model.dimensions[..model.declared()].iter();
            Ok(match dimensions.position(|own| own.canonical == form) {
                Some(at) => {
                    let column = Reading::Dimension(at).column().into();
                    Transformed::new(column, true, TreeNodeRecursion::Jump)
                }
                None => Transformed::no(node),
            })
        };
        let covered = planned[0].clone().transform_down(stored)?.data;
        let columns = covered.column_refs().into_iter();
        if let Some(column) = columns.filter(|own| relation_of(own).is_some()).min() {
            return Err(SqlState::INVALID_COLUMN_REFERENCE
                .error(format!(
                    "{} is not a dimension of cube \"{}\"",
                    model.sql_text(&column.clone().into()),
                    model.name()
                ))
                .hint(format!(
                    "A slice is a condition on these: {}.",
                    model.labels(0..model.declared())
                )));
        }
        let schema = Reading::schema(model, (0..model.declared()).map(Reading::Dimension))?;
        let formula = Formula::compile(&covered, &schema, &cubes.state)?;
        if *formula.data_type() != DataType::Boolean {
            return Err(SqlState::DATATYPE_MISMATCH.error("argument of WHERE must be type boolean"));
        }
        Ok(Self {
            condition,
            dimensions: formula.inputs().iter().copied().collect(),
            formula,
        })
    }

    pub(super) fn text(&self) -> String {
        expr_text(&self.condition)
    }

    /// Adds the condition to a cube's own, which a query must imply.
    pub(super) fn restrict(&self, definition: &mut CreateCube) {
        definition.filter = Some(match definition.filter.take() {
            Some(own) => ast::Expr::BinaryOp {
                left: Box::new(nested(own)),
                op: ast::BinaryOperator::And,
                right: Box::new(nested(self.condition.clone())),
            },
            None => self.condition.clone(),
        });
    }

    /// Those of so many `rows` that are in the slice, given each dimension's values.
    pub(super) fn pick(
        &self,
        rows: usize,
        values: impl Fn(usize) -> Result<ArrayRef>,
    ) -> Result<Vec<u32>> {
        let passes = (self.formula).evaluate(rows, values, &Parameters::default())?;
        let each = (0..).zip(passes.as_boolean());
        Ok(each
            .filter_map(|(row, passes)| passes?.then_some(row))
            .collect())
    }
}
