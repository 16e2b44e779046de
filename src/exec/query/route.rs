//! Routes a plan as the session's settings say, and tells why a table is read raw.

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;

use crate::cube::{Route, Routed, Router};
use crate::exec::log::Reads;
use crate::exec::{Context, Routing};
use crate::ops::Parameters;
use crate::types::{Error, Result, SqlState};

/// Why a table that no aggregate reads is read raw.
const NOT_AGGREGATED: &str = "the query reads the table's rows rather than aggregates of them";

pub fn route(context: &Context, plan: LogicalPlan, parameters: &Arc<Parameters>) -> Result<Routed> {
    if context.routing == Routing::Off {
        return Ok(Routed::unrouted(plan));
    }
    Router::new(
        &context.database.cubes,
        &context.snapshot,
        parameters.clone(),
    )
    .route(plan)
}

/// Why a table that the router did not refuse is read raw.
pub fn why_unrouted(context: &Context) -> &'static str {
    match context.routing {
        Routing::Off => "routing is off; to turn it on: SET orthant.routing = auto",
        _ => NOT_AGGREGATED,
    }
}

pub fn reads(context: &Context, routed: &Routed) -> Result<Option<Arc<Reads>>> {
    Ok(Reads::of(context, routed, why_unrouted(context))?.map(Arc::new))
}

/// Routes with the parameters' values in place, which lets a cube's own literals match them.
pub fn route_bound(
    context: &Context,
    plan: LogicalPlan,
    parameters: &Arc<Parameters>,
) -> Result<Routed> {
    let plan = parameters.bind(plan)?;
    route(context, context.answer_inquiries(plan)?, parameters)
}

/// Tells the reader of an error about expired rows why no cube could answer in their place.
pub fn with_raw_reasons(error: Error, context: &Context, routed: &Routed) -> Error {
    if error.state != SqlState::SNAPSHOT_TOO_OLD || context.routing == Routing::Off {
        return error;
    }
    let reads = routed
        .shown_reads(&context.snapshot, NOT_AGGREGATED)
        .unwrap_or_default();
    let raw = reads.into_iter().filter(|read| read.route == Route::Raw);
    // No statement that a reason goes on to propose could bring the rows back.
    let cause = |reason: String| reason.split("; to ").next().unwrap_or_default().to_owned();
    match raw.filter_map(|read| read.reason).map(cause).join("; ") {
        reasons if reasons.is_empty() => error,
        reasons => error.detail(format!("No cube can answer in their place: {reasons}.")),
    }
}

pub fn require_cubes(context: &Context, routed: &Routed) -> Result<()> {
    let reads = routed.shown_reads(&context.snapshot, NOT_AGGREGATED)?;
    let Some(raw) = reads.into_iter().find(|read| read.route == Route::Raw) else {
        return Ok(());
    };
    Err(SqlState::NOT_IN_PREREQUISITE_STATE
        .error(format!(
            "no cube can answer the query: {}",
            raw.reason.unwrap_or_default()
        ))
        .hint("SET orthant.routing = auto to allow reading the raw table."))
}
