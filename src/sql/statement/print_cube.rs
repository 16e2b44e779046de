//! Writes a cube's definition as SQL, for the catalog and for `SHOW CREATE CUBE`.

use std::fmt::{self, Display, Formatter};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{self, Expr, UnaryOperator, Value};
use itertools::Itertools;

use super::names::{quote, quote_string};
use super::tree::{AggregationGroup, CreateCube, CubeTable, NamedExpr};

impl Display for CreateCube {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("CREATE CUBE ")?;
        if self.if_not_exists {
            f.write_str("IF NOT EXISTS ")?;
        }
        write!(f, "{}\nFROM {}", quote(&self.name), self.fact)?;
        for join in &self.joins {
            let kind = if join.left { "LEFT JOIN" } else { "JOIN" };
            write!(f, "\n  {kind} {} ON {}", join.lookup, expr_text(&join.on))?;
        }
        if let Some(filter) = &self.filter {
            write!(f, "\nWHERE {}", expr_text(filter))?;
        }
        write!(f, "\nDIMENSIONS ({})", self.dimensions.iter().join(", "))?;
        if !self.derived.is_empty() {
            write!(f, "\nDERIVED ({})", list(&self.derived))?;
        }
        write!(f, "\nMEASURES ({})", self.measures.iter().join(", "))?;
        for group in &self.groups {
            write!(f, "\n{group}")?;
        }
        if let Some(time) = &self.segment_by {
            write!(f, "\nSEGMENT BY {}", expr_text(time))?;
        }
        if !self.options.is_empty() {
            write!(f, "\nWITH ({})", self.options.iter().map(option).join(", "))?;
        }
        Ok(())
    }
}

impl Display for CubeTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table.quoted())?;
        write_alias(f, self.alias.as_deref())
    }
}

impl Display for NamedExpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&expr_text(&self.expr))?;
        write_alias(f, self.name.as_deref())
    }
}

impl NamedExpr {
    /// What stands for it in an aggregation group.
    pub fn reference(&self) -> String {
        self.name
            .as_ref()
            .map_or_else(|| expr_text(&self.expr), |name| quote(name).into_owned())
    }
}

impl Display for AggregationGroup {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let includes = list(&self.includes);
        write!(f, "AGGREGATION GROUP (\n  INCLUDES ({includes})")?;
        if !self.mandatory.is_empty() {
            write!(f, "\n  MANDATORY ({})", list(&self.mandatory))?;
        }
        for hierarchy in &self.hierarchies {
            write!(f, "\n  HIERARCHY ({})", list(hierarchy))?;
        }
        for joint in &self.joints {
            write!(f, "\n  JOINT ({})", list(joint))?;
        }
        if let Some(count) = self.max_dimensions {
            write!(f, "\n  MAX DIMENSIONS {count}")?;
        }
        f.write_str(")")
    }
}

fn write_alias(f: &mut Formatter<'_>, alias: Option<&str>) -> fmt::Result {
    alias.map_or(Ok(()), |alias| write!(f, " AS {}", quote(alias)))
}

fn option((key, value): &(String, String)) -> String {
    match value.as_str() {
        "true" | "false" => format!("{} = {value}", quote(key)),
        _ => format!("{} = {}", quote(key), quote_string(value)),
    }
}

fn list(exprs: &[Expr]) -> String {
    exprs.iter().map(expr_text).join(", ")
}

/// An expression as SQL. On its own, `sqlparser` would print `- -a` as a comment, and would not
/// double a quote that follows a backslash or another quote.
pub fn expr_text(expr: &Expr) -> String {
    let mut expr = expr.clone();
    let _: ControlFlow<()> = ast::visit_expressions_mut(&mut expr, |expr| {
        match expr {
            Expr::Value(literal) => {
                if let Value::SingleQuotedString(text) = &literal.value {
                    literal.value = Value::Placeholder(quote_string(text));
                }
            }
            Expr::UnaryOp { op, expr: operand }
                if *op != UnaryOperator::Not && matches!(**operand, Expr::UnaryOp { .. }) =>
            {
                **operand = Expr::value(Value::Placeholder(format!(" {operand}")));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    expr.to_string()
}
