//! Plans a cube's definition with the planner that queries use, so that equal text gives equal
//! expressions.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::measures::States;
use super::{Dimension, Layout, MATCHED, Model, Options, invalid, joins};
use crate::catalog::{Cube, Snapshot, Table};
use crate::cube::algebra::{
    Block, canonical, column_of, conjuncts, has_placeholder, has_subquery, relations_of, substitute,
};
use crate::cube::expiry::expired_times;
use crate::cube::time::is_time;
use crate::ops::RawTable;
use crate::sql::statement::{
    CreateCube, NamedExpr, Statement, identifier, parse, parse_query, quote,
};
use crate::sql::{Planner, Relations};
use crate::types::{PgType, Result, SqlState};

impl Model {
    pub fn bind(record: Arc<Cube>, snapshot: &Snapshot, state: &SessionState) -> Result<Self> {
        let tables = snapshot.tables_of(&record);
        Self::over(record, tables, state)
    }

    /// `tables` are those that the record names.
    pub fn over(record: Arc<Cube>, tables: Vec<Arc<Table>>, state: &SessionState) -> Result<Self> {
        Binder::new(&Self::definition(&record)?, tables, state)?.model(record)
    }

    /// Plans expressions of one joined row, as if the definition had them.
    pub fn scalars(
        &self,
        exprs: &[ast::Expr],
        role: &str,
        state: &SessionState,
    ) -> Result<Vec<Expr>> {
        let definition = Self::definition(&self.record)?;
        let binder = Binder::new(&definition, self.tables.clone(), state)?;
        exprs.iter().map(|expr| binder.scalar(expr, role)).collect()
    }

    /// The statement that a record holds.
    pub fn definition(record: &Cube) -> Result<CreateCube> {
        match parse(&record.statement)?.pop() {
            Some(Statement::CreateCube(definition)) => Ok(*definition),
            _ => Err(SqlState::DATA_CORRUPTED.error(format!(
                "the definition of cube \"{}\" is damaged",
                record.name
            ))),
        }
    }
}

/// The binder's queries name tables by position, since tables can be renamed or share a name.
const TABLE_PREFIX: &str = "cube_table_";

pub(super) struct Binder<'a> {
    definition: &'a CreateCube,
    state: &'a SessionState,
    options: Options,
    tables: Vec<Arc<Table>>,
    aliases: Vec<String>,
    /// The `FROM` clause of a query over the joined rows.
    from: String,
}

impl Relations for Binder<'_> {
    fn relation(&self, _: Option<&str>, name: &str) -> Result<crate::sql::Typed> {
        let at = name
            .strip_prefix(TABLE_PREFIX)
            .and_then(|at| at.parse::<usize>().ok());
        let table = at
            .and_then(|at| self.tables.get(at))
            .ok_or_else(no_subquery)?;
        RawTable::new(table.clone(), None).into_plan()
    }
}

fn no_subquery() -> crate::types::Error {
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
        let joins = joins.map(|(at, join)| format!(" LEFT JOIN {} ON {}", item(at), join.on));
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
    fn plan(&self, select: &dyn std::fmt::Display) -> Result<LogicalPlan> {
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
    fn check_stable(&self, expr: &Expr, what: &str) -> Result<()> {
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
        let (block, mut columns) = Block::of(&self.plan(expr)?)?;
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
        self.plan(&format!("{measure} AS measure"))
    }

    fn dimensions(&self, schema: &DFSchema) -> Result<Vec<Dimension>> {
        let mut dimensions: Vec<Dimension> = Vec::new();
        for (
            at,
            NamedExpr {
                expr: written,
                name,
            },
        ) in self.definition.dimensions.iter().enumerate()
        {
            let expr = self.scalar(written, "dimension")?;
            let (label, data_type) = (
                name.clone().unwrap_or_else(|| written.to_string()),
                expr.get_type(schema)?,
            );
            if data_type.is_nested() || PgType::from_arrow(&data_type).is_none() {
                return Err(invalid(format!(
                    "dimension {label} has a type that cannot be stored"
                ))
                .hint("Cast it to a number, text, date or timestamp."));
            }
            let canonical = canonical(&expr);
            if dimensions
                .iter()
                .any(|other| other.canonical == canonical || other.label == label)
            {
                return Err(
                    SqlState::DUPLICATE_COLUMN.error(format!("dimension {label} is listed twice"))
                );
            }
            let column = (name
                .clone()
                .or_else(|| expr.try_as_col().map(|column| column.name.clone())))
            .filter(|name| name != "count" && !name.contains('.'))
            .filter(|name| dimensions.iter().all(|other| other.column != *name))
            .unwrap_or_else(|| format!("dimension.{}", at + 1));
            dimensions.push(Dimension {
                label,
                column,
                expr,
                canonical,
                data_type,
            });
        }
        for (relation, alias) in self.aliases.iter().enumerate().skip(1) {
            let (expr, label) = (
                Expr::from(column_of(relation, MATCHED)),
                format!("{alias}.matched"),
            );
            let (column, canonical) = (label.clone(), expr.clone());
            dimensions.push(Dimension {
                label,
                column,
                expr,
                canonical,
                data_type: DataType::Boolean,
            });
        }
        Ok(dimensions)
    }

    fn add_measure(&self, states: &mut States, at: usize, measure: &NamedExpr) -> Result<()> {
        let (plan, text) = (self.plan(&measure.expr)?, measure.expr.to_string());
        let mut node = &plan;
        while let LogicalPlan::Projection(projection) = node {
            node = &projection.input;
        }
        let LogicalPlan::Aggregate(aggregate) = node else {
            return Err(
                invalid(format!("measure {text} is not an aggregate")).hint(format!(
                    "Write sum({text}) or another aggregate, or list it under DIMENSIONS."
                )),
            );
        };
        let (_, columns) = Block::of(&aggregate.input)?;
        let name = measure
            .name
            .clone()
            .unwrap_or_else(|| format!("measure{}", at + 1));
        for expr in &aggregate.aggr_expr {
            let expr = substitute(expr, aggregate.input.schema(), &columns)?;
            self.check_stable(&expr, &format!("measure {text}"))?;
            if let Expr::AggregateFunction(function) = &expr {
                states.add_aggregate(&name, &text, function)?;
            }
        }
        Ok(())
    }

    pub fn model(&self, record: Arc<Cube>) -> Result<Model> {
        let (block, _) = Block::of(&self.plan(&1)?)?;
        if block.relations.len() != self.tables.len() {
            return Err(not_of_row("a join condition"));
        }
        let mut joins = Vec::new();
        let mut schema = block.schema()?;
        for (relation, alias) in block.relations.iter().zip(&self.aliases).skip(1) {
            let on = relation.left_on.as_deref().unwrap_or_default();
            on.iter()
                .try_for_each(|condition| self.check_stable(condition, "a join condition"))?;
            joins.push(joins::bind(relation.number, alias, on)?);
            let matched = Arc::new(Field::new(MATCHED, DataType::Boolean, true));
            let matched = vec![(column_of(relation.number, MATCHED).relation, matched)];
            schema.merge(&DFSchema::new_with_metadata(matched, Default::default())?);
        }

        let filter = self
            .definition
            .filter
            .as_ref()
            .map(|f| self.scalar(f, "condition"))
            .transpose()?;
        if filter
            .as_ref()
            .is_some_and(|filter| filter.get_type(&schema).ok() != Some(DataType::Boolean))
        {
            return Err(SqlState::DATATYPE_MISMATCH.error("argument of WHERE must be type boolean"));
        }
        let segment_by = self
            .definition
            .segment_by
            .as_ref()
            .map(|s| self.scalar(s, "SEGMENT BY"))
            .transpose()?;
        if let Some(time) = &segment_by
            && !(is_time(&time.get_type(&schema)?) && relations_of(time) == [0].into())
        {
            return Err(SqlState::DATATYPE_MISMATCH
                .error("SEGMENT BY needs a date or timestamp of the fact table")
                .hint("Use a column of the fact table, or make a date from its columns with a cast or make_date."));
        }
        let mut states = States::new(&schema)?;
        for (at, measure) in self.definition.measures.iter().enumerate() {
            self.add_measure(&mut states, at, measure)?;
        }
        let mut dimensions = self.dimensions(&schema)?;
        for (dimension, stored) in dimensions.iter_mut().zip(&record.stored_dimensions) {
            dimension.column.clone_from(stored);
        }
        for (state, stored) in states.found.iter_mut().zip(&record.stored_states) {
            state.column.clone_from(stored);
        }
        let mut model = Model {
            layouts: Layout::all(&record, &dimensions, &states.found),
            narrower: Vec::new(),
            hidden_dimensions: Vec::new(),
            hidden_states: Vec::new(),
            has_groups: !self.definition.groups.is_empty(),
            expired: None,
            hits: record.cuboids.iter().map(|_| AtomicU64::new(0)).collect(),
            record,
            options: Options::parse(&self.definition.options)?,
            tables: self.tables.clone(),
            aliases: self.aliases.clone(),
            joins,
            filter: filter.map(conjuncts).unwrap_or_default(),
            dimensions,
            states: states.found,
            segment_by,
            schema,
        };
        model.expired = expired_times(&model)?;
        let within = |layout: &Layout| Some((layout.number, Arc::new(model.within(layout)?)));
        let earlier = model.layouts.iter().rev().skip(1);
        model.narrower = earlier.filter_map(within).collect();
        Ok(model)
    }
}

fn not_of_row(what: &str) -> crate::types::Error {
    invalid(format!("{what} does not depend on its row alone"))
        .hint("A cube stores values, so leave out aggregates, window functions, parameters, now() and random().")
}
