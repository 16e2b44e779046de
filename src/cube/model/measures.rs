//! Finds the states that a cube's measures need.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

use super::invalid;
use crate::cube::algebra::{canonical, filtered_argument, is_exact, without_lossless_casts};
use crate::cube::measure::{Kind, State};
use crate::types::Result;

/// A cube's states, each once.
pub struct States<'a> {
    schema: &'a DFSchema,
    pub found: Vec<State>,
}

impl<'a> States<'a> {
    pub fn new(schema: &'a DFSchema) -> Result<Self> {
        let mut states = Self {
            schema,
            found: Vec::new(),
        };
        states.add("count".into(), Kind::Rows, &lit(true))?;
        Ok(states)
    }

    /// Adds the states behind one of the aggregates that a measure was planned into.
    pub fn add_aggregate(
        &mut self,
        name: &str,
        text: &str,
        aggregate: &AggregateFunction,
    ) -> Result<()> {
        let found = filtered_argument(aggregate).zip(Kind::of(aggregate));
        let Some((argument, kind)) = found else {
            return Err(invalid(format!("measure {text} cannot be merged"))
                .detail("A cube must be able to combine the measure's values for two groups of rows into its value for both.")
                .hint("Use sum, count, min, max, avg, stddev, variance, bool_and, bool_or, count(DISTINCT ...) or an approx_ function."));
        };
        let column = format!("{name}.{}", aggregate.func.name());
        let bare = without_lossless_casts(&argument, self.schema);
        match kind {
            Kind::Nulls if bare.as_literal().is_some() => Ok(()),
            Kind::Nulls => self.add(format!("{name}.nulls"), kind, bare),
            Kind::Set => self.add(format!("{name}.ids"), kind, bare),
            Kind::Sum if is_exact(&bare.get_type(self.schema)?) => {
                self.add(column, kind, bare)?;
                self.add(format!("{name}.nulls"), Kind::Nulls, bare)
            }
            Kind::Sum => {
                self.add(column, Kind::inexact_sum(), &argument)?;
                self.add(format!("{name}.nulls"), Kind::Nulls, bare)
            }
            _ => self.add(column, kind, &argument),
        }
    }

    fn add(&mut self, mut column: String, kind: Kind, input: &Expr) -> Result<()> {
        let is_same =
            |state: &State| state.kind == kind && canonical(&state.input) == canonical(input);
        if self.found.iter().any(is_same) {
            return Ok(());
        }
        while self.found.iter().any(|state| state.column == column) {
            column.push('_');
        }
        let data_type = match &kind {
            Kind::Rows | Kind::Nulls => DataType::Int64,
            Kind::Set => DataType::LargeBinary,
            Kind::Sum => crate::sql::sum_function()
                .call(vec![input.clone()])
                .get_type(self.schema)?,
            Kind::Merged { update, .. } => {
                update.call(vec![input.clone()]).get_type(self.schema)?
            }
        };
        let input_type = input.get_type(self.schema)?;
        self.found.push(State {
            column,
            kind,
            input: input.clone(),
            input_type,
            data_type,
        });
        Ok(())
    }
}
