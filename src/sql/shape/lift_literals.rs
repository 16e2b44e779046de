//! Turns the literals that a filter compares with into parameters, so that one plan serves them all.
//!
//! ```sql
//! SELECT a, 1 FROM t WHERE b IN (2, 3)   AND day >= DATE '2026-01-01' + 4
//! SELECT a, 1 FROM t WHERE b IN ($1, $2) AND day >= CAST($3 AS DATE) + $4
//! ```

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator as Op, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, UnaryOperator, Value, ValueWithSpan, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Location;

use super::Shape;

/// Replaces literals of `query`, which was parsed from `sql`, by `$first_parameter` and those after
/// it. Returns each new parameter's index in `shape.literals`; the others still shape the plan.
///
/// A literal is lifted if it is in a `WHERE` clause, at any depth, in the constant side of a
/// comparison, `IN`, `BETWEEN` or `LIKE` whose other side is not constant.
pub fn lift_literals(
    query: &mut ast::Query,
    sql: &str,
    shape: &Shape,
    first_parameter: usize,
) -> Vec<usize> {
    let mut lifter = Lifter {
        shape,
        indexes: locate(sql, shape),
        first_parameter,
        lifted: Vec::new(),
    };
    let _ = query.visit(&mut lifter);
    lifter.lifted
}

/// The index of the literal at each line and column, counted as `sqlparser` does.
fn locate(sql: &str, shape: &Shape) -> HashMap<Location, usize> {
    let (mut location, mut offset) = (Location::new(1, 1), 0);
    let located = shape.literals.iter().enumerate().map(|(index, literal)| {
        for character in sql[offset..literal.offset].chars() {
            location = match character {
                '\n' => Location::new(location.line + 1, 1),
                _ => Location::new(location.line, location.column + 1),
            };
        }
        offset = literal.offset;
        (location, index)
    });
    located.collect()
}

/// Visits every `SELECT`.
struct Lifter<'a> {
    shape: &'a Shape<'a>,
    indexes: HashMap<Location, usize>,
    first_parameter: usize,
    lifted: Vec<usize>,
}

impl VisitorMut for Lifter<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
        select.selection.visit(&mut Filter {
            lifter: self,
            subqueries: 0,
        })
    }
}

/// Visits one `WHERE` clause, apart from the subqueries in it.
struct Filter<'a, 'b> {
    lifter: &'a mut Lifter<'b>,
    subqueries: usize,
}

impl VisitorMut for Filter<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.subqueries += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.subqueries == 0 {
            self.lifter.predicate(expr);
        }
        Continue(())
    }
}

impl Lifter<'_> {
    fn predicate(&mut self, expr: &mut Expr) {
        match expr {
            Expr::BinaryOp {
                left,
                op: Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq,
                right,
            } => self.comparison(left, vec![right]),
            Expr::InList { expr, list, .. } => self.comparison(expr, list.iter_mut().collect()),
            Expr::Between {
                expr, low, high, ..
            } => self.comparison(expr, vec![low, high]),
            Expr::Like { expr, pattern, .. } | Expr::ILike { expr, pattern, .. }
                if !is_constant(expr) && is_constant(pattern) =>
            {
                self.constant(pattern);
            }
            _ => {}
        }
    }

    fn comparison(&mut self, subject: &mut Expr, mut others: Vec<&mut Expr>) {
        others.retain(|other| is_constant(other));
        if !is_constant(subject) {
            others.into_iter().for_each(|other| self.constant(other));
        } else if others.is_empty() {
            self.constant(subject);
        }
    }

    fn constant(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Value(value) => {
                if let Some(parameter) = self.parameter(value) {
                    *expr = parameter;
                }
            }
            Expr::TypedString(typed) => {
                if let Some(parameter) = self.parameter(&typed.value) {
                    *expr = Expr::Cast {
                        kind: CastKind::Cast,
                        expr: Box::new(parameter),
                        data_type: typed.data_type.clone(),
                        array: false,
                        format: None,
                    };
                }
            }
            // A cast such as `'t'::regclass` looks its operand up while planning.
            Expr::Cast {
                data_type: DataType::Regclass | DataType::Custom(..),
                ..
            } => {}
            Expr::Nested(expr)
            | Expr::Cast { expr, .. }
            | Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => self.constant(expr),
            Expr::BinaryOp {
                left,
                op: Op::Plus | Op::Minus | Op::Multiply,
                right,
            } => {
                self.constant(left);
                self.constant(right);
            }
            // The name of a setting decides how it is read.
            Expr::Function(function)
                if crate::sql::statement::column_of(&function.name)
                    .ends_with("current_setting") => {}
            Expr::Function(function) => {
                if let Some(argument) = first_of_literals(&mut function.args) {
                    self.constant(argument);
                }
            }
            _ => {}
        }
    }

    /// The next parameter, if `value` is one of the shape's literals.
    fn parameter(&mut self, value: &ValueWithSpan) -> Option<Expr> {
        let index = *self.indexes.get(&value.span.start)?;
        let (Value::Number(text, _) | Value::SingleQuotedString(text)) = &value.value else {
            return None;
        };
        if *text != self.shape.literals[index].text {
            return None;
        }
        let number = self.first_parameter + self.lifted.len();
        self.lifted.push(index);
        Some(Expr::value(Value::Placeholder(format!("${number}"))))
    }
}

/// The first of a function's arguments, if all are literals, as in `to_date('2026', 'YYYY')`.
fn first_of_literals(arguments: &mut FunctionArguments) -> Option<&mut Expr> {
    let FunctionArguments::List(list) = arguments else {
        return None;
    };
    let literals = list.args.iter_mut().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr @ Expr::Value(_))) => Some(expr),
        _ => None,
    });
    literals.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// Whether an expression reads no column and no table.
fn is_constant(expr: &Expr) -> bool {
    let found = ast::visit_expressions(expr, |expr| match expr {
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::Subquery(_)
        | Expr::InSubquery { .. }
        | Expr::Exists { .. } => Break(()),
        _ => Continue(()),
    });
    found.is_continue()
}
