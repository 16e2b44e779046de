//! Which aggregate combines the results of another.

use std::sync::Arc;

use datafusion::logical_expr::AggregateUDF;

use super::primitive::sum_function;
use super::state;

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
