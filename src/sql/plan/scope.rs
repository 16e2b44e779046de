//! What names mean at one place in a query.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ExprSchema};
use datafusion::logical_expr::{Expr, SortExpr};
use datafusion::sql::sqlparser::ast;

use super::planner::Planner;
use super::relation::Relation;
use crate::limits::MAX_RELATION_READS;
use crate::sql::scalar::Term;
use crate::sql::statement::identifier;
use crate::types::{Error, PgType, Result, SqlState, Tz, unsupported};

/// What all the scopes of one statement share.
pub struct Statement<'a> {
    pub planner: &'a Planner<'a>,
    pub declared: &'a [Option<PgType>],
    /// The highest parameter number so far.
    pub parameters: Cell<usize>,
    /// The relations read so far, with each use of a `WITH` query counted in full.
    pub relations: Cell<usize>,
}

impl<'a> Statement<'a> {
    pub fn new(planner: &'a Planner<'a>, declared: &'a [Option<PgType>]) -> Self {
        Self {
            planner,
            declared,
            parameters: Cell::new(declared.len()),
            relations: Cell::new(0),
        }
    }
}

/// A column of a `FROM` clause.
#[derive(Clone)]
pub struct Visible {
    /// `None` for the column that `USING` makes of two.
    pub table: Option<String>,
    /// The table's schema, if the query names it.
    pub schema: Option<String>,
    pub name: String,
    pub term: Term,
    /// Whether `USING` has merged it, so that only its qualified name finds it.
    pub merged: bool,
}

/// A query named by `WITH`.
pub struct Named<'a> {
    pub name: String,
    pub relation: Relation,
    pub reads: usize,
    /// How often it has been named.
    pub uses: Cell<usize>,
    pub earlier: Option<&'a Named<'a>>,
}

/// The columns, `WITH` queries and windows that an expression can name.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub statement: &'a Statement<'a>,
    pub columns: &'a [Visible],
    pub schema: &'a DFSchema,
    pub named: Option<&'a Named<'a>>,
    pub windows: &'a [ast::NamedWindowDefinition],
    /// The order in which the rows come, if a subquery has sorted them.
    pub row_order: &'a [SortExpr],
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn root(statement: &'a Statement<'a>) -> Self {
        static EMPTY: std::sync::LazyLock<DFSchema> = std::sync::LazyLock::new(DFSchema::empty);
        Self {
            statement,
            columns: &[],
            schema: &EMPTY,
            named: None,
            windows: &[],
            row_order: &[],
            outer: None,
        }
    }

    /// The scope of a query inside this one.
    pub fn inner(&'a self, columns: &'a [Visible], schema: &'a DFSchema) -> Self {
        Self {
            columns,
            schema,
            windows: &[],
            row_order: &[],
            outer: Some(self),
            ..*self
        }
    }

    /// This scope with one more `WITH` query.
    pub fn naming(self, named: &'a Named<'a>) -> Self {
        Self {
            named: Some(named),
            ..self
        }
    }

    pub fn zone(&self) -> Tz {
        self.statement.planner.zone
    }

    /// Counts relations as read, and returns the total.
    pub fn count_reads(&self, reads: usize) -> Result<usize> {
        let total = self.statement.relations.get() + reads;
        if total > MAX_RELATION_READS {
            return Err(SqlState::TOO_COMPLEX.error("query reads too many relations").detail(format!(
                "The limit is {MAX_RELATION_READS}, with each use of a WITH query counted in full."
            )));
        }
        self.statement.relations.set(total);
        Ok(total)
    }

    /// Resolves `column`, `table.column` or a longer name, here or in an enclosing query.
    pub fn column(&self, parts: &[ast::Ident]) -> Result<Term> {
        let mut parts = parts.iter().rev().map(identifier);
        let (name, table) = (parts.next().unwrap_or_default(), parts.next());
        let schema = parts.next();
        for (depth, scope) in self.scopes().enumerate() {
            let is_elsewhere = |column: &Visible| {
                column.table == table && column.schema.is_some() && column.schema != schema
            };
            if schema.is_some() && scope.columns.iter().any(is_elsewhere) {
                continue;
            }
            match (find(scope.columns, table.as_deref(), &name)?, &table) {
                (Some(column), _) if depth == 0 => return Ok(column.term.clone()),
                (Some(column), _) => {
                    let is_hidden = |nearer: &Self| {
                        column
                            .term
                            .expr
                            .column_refs()
                            .iter()
                            .any(|own| nearer.schema.has_column(own))
                    };
                    return match self.scopes().take(depth).any(is_hidden) {
                        true => Err(same_names()),
                        false => scope.outer_reference(column.term.clone()),
                    };
                }
                (None, Some(qualifier))
                    if scope.columns.iter().any(|column| column.table == table) =>
                {
                    return Err(SqlState::UNDEFINED_COLUMN
                        .error(format!("column {qualifier}.{name} does not exist")));
                }
                (None, _) => {}
            }
        }
        Err(match table {
            Some(table) => missing_table(&table),
            None => SqlState::UNDEFINED_COLUMN.error(format!("column \"{name}\" does not exist")),
        })
    }

    /// This scope, and those around it.
    pub fn scopes(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    fn outer_reference(&self, term: Term) -> Result<Term> {
        let expr = term.expr.transform_up(|expr| match expr {
            Expr::Column(column) => {
                let field = Arc::clone(self.schema.field_from_column(&column)?);
                Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
            }
            other => Ok(Transformed::no(other)),
        })?;
        Ok(Term {
            expr: expr.data,
            ..term
        })
    }
}

/// The one column with this name, if there is any.
pub fn find<'c>(
    columns: &'c [Visible],
    table: Option<&str>,
    name: &str,
) -> Result<Option<&'c Visible>> {
    let mut found = columns.iter().filter(|column| {
        column.name == name && table.map_or(!column.merged, |_| column.table.as_deref() == table)
    });
    match (found.next(), found.next()) {
        (_, Some(_)) => {
            Err(SqlState::AMBIGUOUS_COLUMN
                .error(format!("column reference \"{name}\" is ambiguous")))
        }
        (column, None) => Ok(column),
    }
}

pub fn missing_table(table: &str) -> Error {
    SqlState::UNDEFINED_TABLE.error(format!("missing FROM-clause entry for table \"{table}\""))
}

/// A plan knows an outer column by its table's name alone.
pub fn same_names() -> Error {
    unsupported("a reference to an outer table that has the name of an inner one")
        .hint("Give one of them another alias.")
}
