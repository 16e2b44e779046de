//! Makes the [`Model`] of a cube's record.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::sql::sqlparser::ast;

use super::binder::{Binder, not_of_row};
use super::measures::States;
use super::{Dimension, Join, Layout, MATCHED, Model, invalid, joins};
use crate::catalog::{Cube, Snapshot, Table};
use crate::cube::algebra::{Block, canonical, column_of, conjuncts, relations_of, substitute};
use crate::cube::expiry::expired_times;
use crate::cube::time::is_time;
use crate::sql::statement::{CreateCube, NamedExpr, Statement, expr_text, parse};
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

impl Binder<'_> {
    fn dimensions(&self, schema: &DFSchema) -> Result<Vec<Dimension>> {
        let mut dimensions: Vec<Dimension> = Vec::new();
        for (at, declared) in self.definition.dimensions.iter().enumerate() {
            let (written, name) = (&declared.expr, &declared.name);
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
        let (plan, text) = (
            self.plan(&expr_text(&measure.expr))?,
            measure.expr.to_string(),
        );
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

    /// The joins, and the columns of the joined rows.
    fn joins(&self) -> Result<(Vec<Join>, DFSchema)> {
        let (block, _) = Block::of(&self.plan("1")?)?;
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

        Ok((joins, schema))
    }

    fn filter(&self, schema: &DFSchema) -> Result<Vec<Expr>> {
        let Some(written) = &self.definition.filter else {
            return Ok(Vec::new());
        };
        let filter = self.scalar(written, "condition")?;
        if filter.get_type(schema).ok() != Some(DataType::Boolean) {
            return Err(SqlState::DATATYPE_MISMATCH.error("argument of WHERE must be type boolean"));
        }
        Ok(conjuncts(filter))
    }

    fn segment_by(&self, schema: &DFSchema) -> Result<Option<Expr>> {
        let Some(written) = &self.definition.segment_by else {
            return Ok(None);
        };
        let time = self.scalar(written, "SEGMENT BY")?;
        if !is_time(&time.get_type(schema)?) || relations_of(&time) != [0].into() {
            return Err(SqlState::DATATYPE_MISMATCH
                .error("SEGMENT BY needs a date or timestamp of the fact table")
                .hint("Use a column of the fact table, or make a date from its columns with a cast or make_date."));
        }
        Ok(Some(time))
    }

    pub fn model(&self, record: Arc<Cube>) -> Result<Model> {
        let (joins, schema) = self.joins()?;
        let (filter, segment_by) = (self.filter(&schema)?, self.segment_by(&schema)?);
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
            options: self.options.clone(),
            tables: self.tables.clone(),
            aliases: self.aliases.clone(),
            joins,
            filter,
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
