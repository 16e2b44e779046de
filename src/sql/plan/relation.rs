//! A planned query with PostgreSQL's names and types for its columns.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use crate::sql::scalar::Term;
use crate::types::{PgType, Result};

/// A plan, and one [`Output`] for each of its fields.
#[derive(Clone)]
pub struct Relation {
    pub plan: LogicalPlan,
    pub columns: Vec<Output>,
}

/// A column of a select list.
#[derive(Clone)]
pub struct Output {
    pub name: String,
    /// In a [`Relation`], a reference to the plan's field, or a constant whose type is still open.
    pub term: Term,
}

impl Relation {
    /// `plan`, with a name and a type for each of its fields.
    pub fn new(plan: LogicalPlan, columns: impl IntoIterator<Item = (String, PgType)>) -> Self {
        let column = |(index, (name, pg_type))| Output {
            name,
            term: Term::new(field(&plan, index), pg_type),
        };
        let columns = columns.into_iter().enumerate().map(column).collect();
        Self { plan, columns }
    }

    /// The name and the type of each column.
    pub fn heading(&self) -> Vec<(String, PgType)> {
        let columns = self.columns.iter();
        columns
            .map(|column| (column.name.clone(), column.term.type_or_text()))
            .collect()
    }

    /// The field that holds a column, even if that is a constant.
    pub fn value(&self, index: usize) -> Term {
        Term::new(
            field(&self.plan, index),
            self.columns[index].term.type_or_text(),
        )
    }

    /// Computes `columns` from `input`, in fields whose names are made unique.
    pub fn project(input: LogicalPlan, mut columns: Vec<Output>) -> Result<Self> {
        let mut names = Names::default();
        let exprs = columns.iter().map(|column| {
            let name = names.unique(column.name.clone());
            Ok(match column.term.clone().or_text()?.expr {
                Expr::Column(same) if same.name == name => Expr::Column(same),
                expr => expr.alias(name),
            })
        });
        let projection = Projection::try_new(exprs.collect::<Result<_>>()?, Arc::new(input))?;
        let plan = LogicalPlan::Projection(projection);
        for (index, column) in columns.iter_mut().enumerate() {
            if column.term.pg_type.is_some() {
                column.term.expr = field(&plan, index);
            }
        }
        Ok(Self { plan, columns })
    }

    pub fn terms(&self) -> Vec<Term> {
        self.columns
            .iter()
            .map(|column| column.term.clone())
            .collect()
    }

    /// The same rows and names with other values, usually casts of [`Self::terms`].
    pub fn with_terms(self, terms: Vec<Term>) -> Result<Self> {
        if terms == self.terms() {
            return Ok(self);
        }
        let columns = self.columns.into_iter().zip(terms);
        let columns = columns.map(|(Output { name, .. }, term)| Output { name, term });
        Self::project(self.plan, columns.collect())
    }
}

impl From<super::Typed> for Relation {
    fn from(super::Typed { plan, types }: super::Typed) -> Self {
        let schema = Arc::clone(plan.schema());
        let names = schema.fields().iter().map(|field| field.name().clone());
        Self::new(plan, names.zip(types))
    }
}

/// A reference to a field of a plan.
pub fn field(plan: &LogicalPlan, index: usize) -> Expr {
    Expr::Column(Column::from(plan.schema().qualified_field(index)))
}

/// The field names in use in one plan node, where DataFusion allows no repeats.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn of(plan: &LogicalPlan) -> Self {
        Self(plan.schema().field_names().into_iter().collect())
    }

    pub fn unique(&mut self, mut name: String) -> String {
        while !self.0.insert(name.clone()) {
            name = format!("{name}:{}", self.0.len());
        }
        name
    }

    /// The expression, with an alias if its name is taken. A name leaves casts out, for one.
    pub fn distinguish(&mut self, expr: &Expr) -> Expr {
        let name = expr.schema_name().to_string();
        match self.unique(name.clone()) {
            unique if unique == name => expr.clone(),
            unique => expr.clone().alias(unique),
        }
    }
}
