//! Which aggregate combines the results of another.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{AggregateUDF, Expr, lit, when};

use super::primitive::sum_function;
use super::state;
use crate::sql::scalar::cast;
use crate::types::{Result, Tz};

/// A call of a primitive as a measure that needs it, given its arguments as SQL.
pub fn aggregate_text(function: &AggregateUDF, distinct: bool, arguments: &str) -> String {
    match function.name() {
        "hll_sketch" => format!("approx_count_distinct({arguments})"),
        "comoments" => format!("corr({arguments})"),
        "moments" => format!("stddev({arguments})"),
        "quantile_sketch" => format!("approx_percentile({arguments}, 0.5)"),
        "top_n_sketch" => format!("approx_top_n({}, 10)", &arguments[1..arguments.len() - 1]),
        name if distinct => format!("{name}(DISTINCT {arguments})"),
        name => format!("{name}({arguments})"),
    }
}

/// The aggregate that gives `function`'s result for all rows from its results for parts of them.
///
/// It does not apply to `DISTINCT` calls. Merged counts are `numeric`, and NULL for no parts.
pub fn merge_function(function: &AggregateUDF) -> Option<Arc<AggregateUDF>> {
    match function.name() {
        "count" | "sum" => Some(sum_function()),
        "min" | "max" | "bool_and" | "bool_or" => Some(Arc::new(function.clone())),
        _ => state::merge_function(function),
    }
}

/// What a [`merge_function`] gives, as a value of the aggregate's own type. A count of nothing is 0.
pub fn merged_value(
    merged: Expr,
    own: &DataType,
    is_count: bool,
    schema: &DFSchema,
) -> Result<Expr> {
    let value = cast(merged, own, schema, Tz::UTC)?;
    Ok(match is_count {
        true => when(value.clone().is_not_null(), value).otherwise(lit(0i64))?,
        false => value,
    })
}

/// Our own primitive of this name. DataFusion has others called `sum`, `min` and `max`.
pub fn primitive_named(name: &str) -> Option<Arc<AggregateUDF>> {
    let extremes = [false, true].map(super::primitive::extreme_function);
    let mut all = super::state::functions()
        .chain(extremes)
        .chain([sum_function(), super::comoments::function()]);
    all.find(|function| function.name() == name)
}
