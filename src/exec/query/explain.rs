//! `EXPLAIN [ANALYZE] [VERBOSE]`.

use std::sync::Arc;
use std::time::Instant;

use datafusion::common::ScalarValue;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::sql::sqlparser::ast::{self, Statement as Sql};
use futures::TryStreamExt;
use tokio::task::block_in_place;

use super::execute::{plan, stream};
use super::operators::operators;
use super::route::route_bound;
use crate::cube::CuboidRead;
use crate::exec::outcome::text_columns;
use crate::exec::{Context, Rows};
use crate::sql::Barrier;
use crate::sql::statement::identifier;
use crate::types::{PgType, Result, ResultColumn, unsupported};

/// A request for a query's physical plan.
pub struct Explain<'a> {
    pub query: &'a ast::Query,
    analyze: bool,
    verbose: bool,
}

impl<'a> Explain<'a> {
    pub fn of(sql: &'a Sql) -> Result<Self> {
        let Sql::Explain {
            analyze,
            verbose,
            query_plan: false,
            estimate: false,
            statement,
            format: None,
            options,
            ..
        } = sql
        else {
            return Err(unsupported("this form of EXPLAIN"));
        };
        let Sql::Query(query) = &**statement else {
            return Err(unsupported("EXPLAIN of anything but a query"));
        };
        let mut explain = Self {
            query,
            analyze: *analyze,
            verbose: *verbose,
        };
        for option in options.iter().flatten() {
            let value = option.arg.as_ref().map(|v| v.to_string().to_lowercase());
            match (identifier(&option.name).as_str(), value.as_deref()) {
                ("analyze", None | Some("true" | "on")) => explain.analyze = true,
                ("verbose", None | Some("true" | "on")) => explain.verbose = true,
                ("analyze" | "verbose" | "costs" | "buffers", Some("false" | "off")) => {}
                ("format", Some("text")) => {}
                _ => return Err(unsupported(format!("EXPLAIN ({option})"))),
            }
        }
        Ok(explain)
    }

    pub fn columns() -> Arc<[ResultColumn]> {
        text_columns(&["QUERY PLAN"])
    }

    pub async fn run(
        self,
        context: &Context,
        declared: &[Option<PgType>],
        parameters: &[ScalarValue],
    ) -> Result<Rows> {
        let planned = plan(context, self.query.clone(), declared)?;
        let is_guarded = Barrier::is_in(&planned.plan);
        let physical = block_in_place(|| {
            let routed = route_bound(
                context,
                planned.plan,
                &context.parameters(parameters.to_vec()),
            )?;
            match CuboidRead::absorbing(&routed.plan)? {
                Some(read) => operators(context, read.into_plan()?),
                None => operators(context, routed.plan),
            }
        })?;
        let mut text = match is_guarded {
            true => outline(&physical, 0),
            false => DisplayableExecutionPlan::new(&*physical)
                .indent(self.verbose)
                .to_string(),
        };
        if self.analyze {
            let (start, mut batches) = (Instant::now(), stream(context, physical.clone()));
            while batches.try_next().await?.is_some() {}
            let milliseconds = start.elapsed().as_secs_f64() * 1000.0;
            if !is_guarded {
                let shown = DisplayableExecutionPlan::with_metrics(&*physical);
                text = shown.indent(self.verbose).to_string();
            }
            text += &format!("Execution Time: {milliseconds:.3} ms");
        }
        Rows::of_text("EXPLAIN", Self::columns(), [text.lines()])
    }
}

/// The operators' names alone. Their details and counts would tell of hidden rows.
fn outline(plan: &Arc<dyn ExecutionPlan>, depth: usize) -> String {
    let inputs = plan
        .children()
        .into_iter()
        .map(|input| outline(input, depth + 1));
    format!(
        "{}{}\n{}",
        "  ".repeat(depth),
        plan.name(),
        inputs.collect::<String>()
    )
}
