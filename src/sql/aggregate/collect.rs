//! `array_agg` and `string_agg`, which keep their values and the order of them.

use datafusion::arrow::compute::SortOptions;
use datafusion::functions_aggregate::{array_agg::array_agg_udaf, string_agg::string_agg_udaf};
use datafusion::logical_expr::{SortExpr, cast};

use super::basic::arguments_of;
use super::call::Call;
use crate::sql::scalar::{self, Kernel, Sorted, Term, coalesce, exprs};
use crate::types::{PgType, Result, SqlState, unsupported};

pub fn array_agg(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    match call.distinct {
        true => distinct_values(call, value.or_text()?.unpadded(), true),
        false => values(call, value.or_text()?, call.order_by.clone()),
    }
}

pub fn string_agg(call: &Call) -> Result<Term> {
    let [value, separator] = arguments_of(call, PgType::Text)?;
    if !call.distinct {
        let args = exprs(vec![value, separator]);
        let joined = (call.primitive)(string_agg_udaf(), args, call.order_by.clone());
        return Ok(Term::new(cast(joined, PgType::Text.arrow()), PgType::Text));
    }
    if separator.expr.any_column_refs() {
        return Err(unsupported("string_agg with a separator that varies"));
    }
    let separator = coalesce(vec![separator, Term::text("")], call.zone)?;
    let args = vec![distinct_values(call, value, false)?, separator];
    scalar::call("array_to_string", args, call.zone)
}

fn values(call: &Call, value: Term, order_by: Vec<SortExpr>) -> Result<Term> {
    let result = value.type_or_text().array()?;
    let array = (call.primitive)(array_agg_udaf(), vec![value.expr], order_by);
    Ok(Term::new(cast(array, result.arrow()), result))
}

/// Distinct values are sorted once they are collected. DataFusion reverses an aggregate's
/// `ORDER BY` to share another's, and does not turn distinct values back.
fn distinct_values(call: &Call, value: Term, keep_nulls: bool) -> Result<Term> {
    if value.type_or_text() == PgType::Interval {
        return Err(unsupported("array_agg of distinct intervals"));
    }
    let own = [call.args[0].clone().or_text()?.expr, value.expr.clone()];
    if call.order_by.iter().any(|key| !own.contains(&key.expr)) {
        return Err(SqlState::INVALID_COLUMN_REFERENCE.error(
            "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list",
        ));
    }
    let first = call.order_by.first();
    let order = first.map_or(SortOptions::new(false, false), |key| {
        SortOptions::new(!key.asc, key.nulls_first)
    });
    let array = values(call, value, Vec::new())?;
    let result = array.type_or_text();
    Ok(Sorted { order, keep_nulls }.call(vec![array], result))
}
