//! An expression together with its PostgreSQL type.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};
use itertools::Itertools;

use crate::limits::MAX_REPEATED_NODES;
use crate::types::{Error, PgType, Result, SqlState, unsupported};

/// The metadata that has a literal's own zone.
pub(super) const ZONE_KEY: &str = "zone";

/// An expression whose Arrow type is exactly that of its PostgreSQL type.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub expr: Expr,
    /// `None` for a string literal, a NULL or a parameter that waits for its context to type it.
    pub pg_type: Option<PgType>,
}

impl Term {
    pub fn new(expr: Expr, pg_type: PgType) -> Self {
        let pg_type = Some(pg_type);
        Self { expr, pg_type }
    }

    /// Types an expression that was made elsewhere.
    pub fn of(expr: Expr, schema: &DFSchema) -> Result<Self> {
        let arrow = expr.get_type(schema)?;
        let pg_type =
            PgType::from_arrow(&arrow).ok_or_else(|| unsupported(format!("type {arrow}")))?;
        Ok(match arrow == pg_type.arrow() {
            true => Self::new(expr, pg_type),
            false => Self::new(cast(expr, pg_type.arrow()), pg_type),
        })
    }

    /// A string literal, or NULL.
    pub fn unknown(text: Option<String>) -> Self {
        Self {
            expr: lit(ScalarValue::Utf8View(text)),
            pg_type: None,
        }
    }

    /// A string literal that is read in `zone`, if it comes to be a time.
    pub fn unknown_in(text: String, zone: crate::types::Tz) -> Self {
        let note =
            std::collections::BTreeMap::from([(ZONE_KEY.to_owned(), zone.name().to_owned())]);
        Self {
            expr: Expr::Literal(ScalarValue::Utf8View(Some(text)), Some(note.into())),
            pg_type: None,
        }
    }

    pub fn parameter(id: String, pg_type: Option<PgType>) -> Self {
        let field = pg_type.map(|pg_type| Arc::new(pg_type.field("", true)));
        let expr = Expr::Placeholder(Placeholder { id, field });
        Self { expr, pg_type }
    }

    pub fn null(pg_type: PgType) -> Result<Self> {
        let null = ScalarValue::try_from(pg_type.arrow())?;
        Ok(Self::new(lit(null), pg_type))
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(lit(ScalarValue::Utf8View(Some(text.into()))), PgType::Text)
    }

    pub fn integer(value: i32) -> Self {
        Self::new(lit(value), PgType::Int4)
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::new(expr, PgType::Bool)
    }

    /// The type that the term takes when nothing decides it.
    pub fn type_or_text(&self) -> PgType {
        self.pg_type.unwrap_or(PgType::Text)
    }

    pub fn as_literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// The value of an integer literal.
    pub fn as_integer(&self) -> Option<i64> {
        match *self.as_literal()? {
            ScalarValue::Int16(value) => value.map(i64::from),
            ScalarValue::Int32(value) => value.map(i64::from),
            ScalarValue::Int64(value) => value,
            _ => None,
        }
    }

    /// The value of an argument that must be a string known at planning.
    pub fn constant_text(&self, role: &str) -> Result<&str> {
        self.as_literal()
            .and_then(|value| value.try_as_str().flatten())
            .ok_or_else(|| unsupported(format!("{role} that is not a string constant")))
    }

    /// A copy to be evaluated beside the original, which must give the same value.
    pub fn repeat(&self) -> Result<Self> {
        if self.expr.is_volatile() {
            return Err(unsupported("a volatile function in this position")
                .hint("Compute it in a subquery in FROM."));
        }
        let mut nodes = 0;
        self.expr.apply(|_| {
            nodes += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        if nodes > MAX_REPEATED_NODES {
            return Err(SqlState::TOO_COMPLEX.error("expression is too complex"));
        }
        Ok(self.clone())
    }

    /// The type as error messages name it.
    pub fn type_name(&self) -> String {
        self.pg_type.map_or("unknown".into(), type_name)
    }
}

/// A type's name without its modifier.
pub fn type_name(pg_type: PgType) -> String {
    pg_type.with_typmod(-1).to_string()
}

pub fn exprs(terms: Vec<Term>) -> Vec<Expr> {
    terms.into_iter().map(|term| term.expr).collect()
}

pub fn no_function(name: &str, args: &[Term]) -> Error {
    let types = args.iter().map(Term::type_name).join(", ");
    SqlState::UNDEFINED_FUNCTION
        .error(format!("function {name}({types}) does not exist"))
        .hint("No function has this name and these argument types. You might need to add casts.")
}

pub fn no_operator(left: &Term, op: impl std::fmt::Display, right: &Term) -> Error {
    let (left, right) = (left.type_name(), right.type_name());
    SqlState::UNDEFINED_FUNCTION
        .error(format!("operator does not exist: {left} {op} {right}"))
        .hint("No operator takes these types. You might need to add casts.")
}
