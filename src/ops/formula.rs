//! An expression compiled once, and evaluated many times with other inputs and parameters.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ExprSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column as PhysicalColumn, Literal};
use itertools::Itertools;

use super::Parameters;
use crate::sql::{Slot, simplify};
use crate::types::{Result, SqlState};

/// A scalar expression over some columns of a schema.
#[derive(Clone, Debug)]
pub struct Formula {
    /// The places in that schema of the columns that it reads.
    inputs: Vec<usize>,
    data_type: DataType,
    body: Body,
}

#[derive(Clone, Debug)]
enum Body {
    Input,
    Constant(ScalarValue),
    Parameter(Slot),
    /// Columns past the end of `schema` stand for `slots`.
    Computed {
        physical: Arc<dyn PhysicalExpr>,
        schema: SchemaRef,
        slots: Vec<Slot>,
    },
}

impl Formula {
    pub fn compile(expr: &Expr, schema: &DFSchema, state: &SessionState) -> Result<Self> {
        let inputs = expr
            .column_refs()
            .into_iter()
            .map(|column| schema.index_of_column(column));
        let inputs: Vec<usize> = inputs
            .try_collect::<_, Vec<_>, _>()?
            .into_iter()
            .sorted()
            .collect();
        let body = match expr.clone().unalias_nested().data {
            Expr::Column(_) => Body::Input,
            Expr::Literal(value, _) => Body::Constant(value),
            Expr::Placeholder(placeholder) => Body::Parameter(Slot::named(&placeholder.id)?),
            expr => computed(expr, schema, &inputs, state)?,
        };
        Ok(Self {
            inputs,
            data_type: expr.get_type(schema)?,
            body,
        })
    }

    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The literal that this is, if it is no more than that.
    pub fn as_constant(&self) -> Option<&ScalarValue> {
        match &self.body {
            Body::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The input that this is, if it is no more than that.
    pub fn as_input(&self) -> Option<usize> {
        matches!(self.body, Body::Input).then(|| self.inputs[0])
    }

    /// The value for each of `rows` rows. `column` gives an input by its place in the schema.
    pub fn evaluate(
        &self,
        rows: usize,
        column: impl Fn(usize) -> Result<ArrayRef>,
        parameters: &Parameters,
    ) -> Result<ArrayRef> {
        Ok(self.value(rows, column, parameters)?.into_array(rows)?)
    }

    /// The value of a formula that reads no column.
    pub fn constant(&self, parameters: &Parameters) -> Result<ScalarValue> {
        let none = |_| Err(SqlState::INTERNAL.error("a constant reads a column"));
        match self.value(1, none, parameters)? {
            ColumnarValue::Scalar(value) => Ok(value),
            ColumnarValue::Array(array) => Ok(ScalarValue::try_from_array(&array, 0)?),
        }
    }

    fn value(
        &self,
        rows: usize,
        column: impl Fn(usize) -> Result<ArrayRef>,
        parameters: &Parameters,
    ) -> Result<ColumnarValue> {
        let (physical, schema, slots) = match &self.body {
            Body::Input => return Ok(ColumnarValue::Array(column(self.inputs[0])?)),
            Body::Constant(value) => return Ok(ColumnarValue::Scalar(value.clone())),
            Body::Parameter(slot) => return Ok(ColumnarValue::Scalar(parameters.value(slot)?)),
            Body::Computed {
                physical,
                schema,
                slots,
            } => (physical, schema, slots),
        };
        let columns = self
            .inputs
            .iter()
            .map(|&input| column(input))
            .try_collect()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
        if slots.is_empty() {
            return Ok(physical.evaluate(&batch)?);
        }
        let bound = physical.clone().transform_up(|node| {
            let column = node.downcast_ref::<PhysicalColumn>();
            Ok(
                match column.and_then(|column| column.index().checked_sub(self.inputs.len())) {
                    Some(slot) => Transformed::yes(Arc::new(Literal::new(
                        parameters.value(&slots[slot])?,
                    )) as _),
                    None => Transformed::no(node),
                },
            )
        })?;
        Ok(bound.data.evaluate(&batch)?)
    }
}

fn computed(expr: Expr, schema: &DFSchema, inputs: &[usize], state: &SessionState) -> Result<Body> {
    let name = |at: usize| Column::from_name(format!("c{at}"));
    let field = |at: usize, field: &FieldRef| {
        Arc::new(
            field
                .as_ref()
                .clone()
                .with_name(name(at).name)
                .with_nullable(true),
        )
    };
    let mut fields: Vec<FieldRef> = Vec::new();
    for &input in inputs {
        fields.push(field(fields.len(), schema.field(input)));
    }
    let input_schema = Arc::new(Schema::new(fields.clone()));
    let mut slots = Vec::new();
    let expr = expr.transform_up(|node| {
        let at = match &node {
            Expr::Column(column) => {
                let place = schema.index_of_column(column)?;
                inputs.partition_point(|&input| input < place)
            }
            Expr::Placeholder(placeholder) => {
                slots.push(Slot::named(&placeholder.id)?);
                fields.push(field(
                    fields.len(),
                    &node.to_field(schema as &dyn ExprSchema)?.1,
                ));
                fields.len() - 1
            }
            _ => return Ok(Transformed::no(node)),
        };
        Ok(Transformed::yes(Expr::Column(name(at))))
    })?;
    let schema = Arc::new(DFSchema::try_from(Schema::new(fields))?);
    let physical =
        state.create_physical_expr(simplify(expr.data, schema.clone(), state)?, &schema)?;
    Ok(Body::Computed {
        physical,
        schema: input_schema,
        slots,
    })
}
