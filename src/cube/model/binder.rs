//! Plans a cube's expressions with the planner that queries use, so that equal text gives equal
//! expressions.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::{Model, Options, invalid};
use crate::catalog::Table;
use crate::cube::algebra::{Block, canonical};
use crate::ops::RawTable;
use crate::sql::statement::{CreateCube, expr_text, identifier, parse_query, quote};
use crate::sql::{Planner, Relations, Typed, has_placeholder, has_subquery};
use crate::types::{Error, Result, SqlState};

/// The binder's queries name tables by position, since tables can be renamed or share a name.
const TABLE_PREFIX: &str = "cube_table_";

pub(super) struct Binder<'a> {
    pub definition: &'a CreateCube,
    state: &'a SessionState,
    pub options: Options,
    pub tables: Vec<Arc<Table>>,
    pub aliases: Vec<String>,
    /// The `FROM` clause of a query over the joined rows.
    from: String,
}

impl Relations for Binder<'_> {
    fn relation(&self, _: Option<&str>, name: &str) -> Result<Typed> {
        let at = name
            .strip_prefix(TABLE_PREFIX)
            .and_then(|at| at.parse::<usize>().ok());
        let table = at
            .and_then(|at| self.tables.get(at))
            .ok_or_else(no_subquery)?;
        RawTable::new(table.clone(), None).into_plan()
    }
}

fn no_subquery() -> Error {
    invalid("a cube's definition cannot have a subquery").hint("Join the table as a lookup.")
}

impl<'a> Binder<'a> {
    pub fn new(
        definition: &'a CreateCube,
        tables: Vec<Arc<Table>>,
        state: &'a SessionState,
    ) -> Result<Self> {
        let aliases = definition
            .tables()
            .map(|named| named.label().to_owned())
            .collect_vec();
        let item = |at: usize| format!("{TABLE_PREFIX}{at} AS {}", quote(&aliases[at]));
        let joins = (1..).zip(&definition.joins);
        let joins =
            joins.map(|(at, join)| format!(" LEFT JOIN {} ON {}", item(at), expr_text(&join.on)));
        let options = Options::parse(&definition.options)?;
        if let Some(table) = tables
            .iter()
            .find(|table| table.source.is_live() && !options.is_as_built)
        {
            return Err(invalid(format!("a cube over table \"{}\" must say freshness = 'as_built'", table.name))
                .detail("The table is in another database, whose changes cannot be seen, so the cube could not tell when it is stale.")
                .hint("Add WITH (freshness = 'as_built'), and run BUILD CUBE ... FORCE to take up changes."));
        }
        Ok(Self {
            definition,
            state,
            options,
            tables,
            from: item(0) + &joins.collect::<String>(),
            aliases,
        })
    }

    /// The plan of `SELECT select FROM` the joined rows.
    pub fn plan(&self, select: &str) -> Result<LogicalPlan> {
        let query = parse_query(&format!("SELECT {select} FROM {}", self.from))?;
        let planner = Planner {
            state: self.state,
            relations: self,
            zone: self.options.time_zone,
            literal_zone: self.options.time_zone,
        };
        let planned = planner
            .query(query, &[])
            .map_err(|error| match error.state {
                SqlState::UNDEFINED_COLUMN if error.hint.is_none() => error.hint(format!(
                    "Use the columns of {}, or join the table that has it.",
                    self.aliases.join(", ")
                )),
                _ => error,
            });
        Ok(planned?.plan)
    }

    /// Refuses what could have another value for the same row later.
    pub fn check_stable(&self, expr: &Expr, what: &str) -> Result<()> {
        if has_subquery(expr) {
            return Err(no_subquery());
        }
        if expr.is_volatile() || has_placeholder(expr) {
            return Err(not_of_row(what));
        }
        Ok(())
    }

    /// An expression of one joined row.
    pub fn scalar(&self, expr: &ast::Expr, role: &str) -> Result<Expr> {
        let what = format!("{role} {expr}");
        let (block, mut columns) = Block::of(&self.plan(&expr_text(expr))?)?;
        let planned = columns
            .pop()
            .filter(|_| block.relations.iter().all(|r| r.table.is_some()));
        let planned = planned.ok_or_else(|| not_of_row(&what))?;
        self.check_stable(&planned, &what)?;
        Ok(planned)
    }

    /// The dimension that `entry` names or is, if there is one.
    pub fn dimension(&self, model: &Model, entry: &ast::Expr) -> Result<Option<usize>> {
        let name = match entry {
            ast::Expr::Identifier(name) => Some(identifier(name)),
            _ => None,
        };
        let declared = &self.definition.dimensions;
        let by_name = declared
            .iter()
            .position(|d| d.name.is_some() && d.name == name);
        if let Some(found) = by_name.or_else(|| declared.iter().position(|d| d.expr == *entry)) {
            return Ok(Some(found));
        }
        let expr = canonical(&self.scalar(entry, "dimension")?);
        Ok(model
            .dimensions
            .iter()
            .position(|dimension| dimension.canonical == expr))
    }

    /// A measure in a form that is equal for any two spellings of it.
    pub fn measure(&self, measure: &ast::Expr) -> Result<LogicalPlan> {
        self.plan(&format!("{} AS measure", expr_text(measure)))
    }
}

pub(super) fn not_of_row(what: &str) -> Error {
    invalid(format!("{what} does not depend on its row alone"))
        .hint("A cube stores values, so leave out aggregates, window functions, parameters, now() and random().")
}
