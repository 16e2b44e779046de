//! From an analyzed plan to something that can run, by the shortest way that is still right.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::cache::Plan;
use super::light::{self, is_single_use};
use super::operators::operators;
use super::route::{reads, require_cubes, route, route_bound, with_raw_reasons};
use crate::cube::{CuboidRead, Routed, rebind};
use crate::exec::log::Reads;
use crate::exec::{Context, Routing};
use crate::limits::KEPT_PLAN_PARAMETERS;
use crate::ops::Parameters;
use crate::sql::{computes, is_placeholder};
use crate::types::Result;

/// Gives the plan of a query whose literals are not lifted.
pub type AsWritten<'a> = &'a dyn Fn() -> Result<Arc<Plan>>;

/// What can run, and how it reads its tables if it reads any.
type Described<T = Ready> = (T, Option<Arc<Reads>>);

pub enum Ready {
    /// The cuboid scan does the whole query.
    Scan(CuboidRead),
    Operators(Arc<dyn ExecutionPlan>),
}

/// What a plan's executions leave for the next.
#[derive(Default)]
pub struct Kept {
    /// Set by the first that reads nothing but cuboids.
    on_cuboids: OnceLock<Described>,
    light: Mutex<Light>,
    /// Set once a cube has refused it, since the lifted literals may be what the cube needs to see.
    needs_literals: AtomicBool,
}

/// The operators of a plan that reads few raw rows. A plan that runs only once makes none.
#[derive(Clone, Default)]
enum Light {
    #[default]
    Unseen,
    Due,
    Made(Described<Arc<dyn ExecutionPlan>>),
    /// They would depend on the values of its placeholders.
    Impossible,
}

impl Ready {
    /// Gets `plan` ready for one execution.
    pub fn of(
        context: &Context,
        plan: &Plan,
        parameters: &Arc<Parameters>,
        as_written: Option<AsWritten>,
    ) -> Result<Described> {
        if let Some(operators) = super::catalog::operators(context, plan, parameters)? {
            return Ok((Self::Operators(operators), None));
        }
        let (kept, analyzed) = (&plan.kept, || plan.planned.plan.clone());
        let with_values = || Self::once(context, route_bound(context, analyzed(), parameters)?);
        if plan.has_inquiries {
            return block_in_place(with_values);
        }
        let with_literals = |plan: AsWritten| Self::of(context, &*plan()?, parameters, None);
        if let Some(as_written) = as_written.filter(|_| kept.needs_literals.load(Ordering::Relaxed))
        {
            return with_literals(as_written);
        }
        // An error here may quote a hidden row. Routing meets it again, and knows what may be told.
        let on_cuboids = kept.bind_cuboids(context, parameters).unwrap_or_default();
        if let Some(ready) = on_cuboids.or_else(|| kept.bind_light(context, parameters)) {
            return Ok(ready);
        }
        block_in_place(|| {
            let mut routed = route(context, analyzed(), parameters)?;
            let (is_refused, count) = (routed.is_refused()?, plan.planned.parameters.len());
            if let Some(as_written) =
                as_written.filter(|_| is_refused && kept.on_cuboids.get().is_none())
            {
                kept.needs_literals.store(true, Ordering::Relaxed);
                return with_literals(as_written);
            }
            if is_refused && count > 0 {
                return with_values();
            }
            if kept.keep_cuboids(context, &routed)?
                && let Some(ready) = kept.bind_cuboids(context, parameters)?
            {
                return Ok(ready);
            }
            if let Some(ready) = kept.keep_light(context, &routed, parameters)? {
                return Ok(ready);
            }
            routed.plan = parameters.bind(routed.plan)?;
            let ready = Self::once(context, routed)?;
            if count <= KEPT_PLAN_PARAMETERS {
                kept.note(&ready.0);
            }
            Ok(ready)
        })
    }

    /// For one execution of a plan that is bound.
    fn once(context: &Context, routed: Routed) -> Result<Described> {
        if context.routing == Routing::Required {
            require_cubes(context, &routed)?;
        }
        let ready = match CuboidRead::absorbing(&routed.plan)? {
            Some(read) => Self::Scan(read),
            None => match operators(context, routed.plan.clone()) {
                Ok(operators) => Self::Operators(operators),
                Err(error) => return Err(with_raw_reasons(error, context, &routed)),
            },
        };
        Ok((ready, reads(context, &routed)?))
    }
}

impl Kept {
    /// Whether it now keeps `routed`, which must read nothing but cuboids, with every placeholder inside their scans.
    fn keep_cuboids(&self, context: &Context, routed: &Routed) -> Result<bool> {
        let varies = || {
            routed.plan.exists(|node| {
                let is_other_leaf = node.inputs().is_empty()
                    && CuboidRead::of(node).is_none()
                    && !matches!(node, LogicalPlan::EmptyRelation(_));
                Ok(is_other_leaf
                    || computes(node, |part| is_single_use(part) || is_placeholder(part)))
            })
        };
        if self.on_cuboids.get().is_some() {
            return Ok(false);
        }
        let ready = match CuboidRead::absorbing(&routed.plan)? {
            Some(read) => Ready::Scan(read),
            None if varies()? => return Ok(false),
            None => Ready::Operators(operators(context, routed.plan.clone())?),
        };
        let reads = reads(context, routed)?;
        self.on_cuboids.get_or_init(|| (ready, reads));
        Ok(true)
    }

    fn bind_cuboids(
        &self,
        context: &Context,
        parameters: &Arc<Parameters>,
    ) -> Result<Option<Described>> {
        let Some((ready, reads)) = self.on_cuboids.get() else {
            return Ok(None);
        };
        let ready = match ready {
            Ready::Scan(read) => read.rebind(&context.snapshot, parameters)?.map(Ready::Scan),
            Ready::Operators(plan) => {
                rebind(plan, &context.snapshot, parameters)?.map(Ready::Operators)
            }
        };
        Ok(ready.map(|ready| (ready, reads.clone())))
    }

    /// Learns from one execution whether the next should keep its operators.
    fn note(&self, ready: &Ready) {
        let mut state = self.light.lock();
        if matches!(*state, Light::Unseen)
            && matches!(ready, Ready::Operators(own) if light::is_light(own))
        {
            *state = Light::Due;
        }
    }

    /// Makes the operators if they are due, or if those that it has did not serve, and binds them.
    fn keep_light(
        &self,
        context: &Context,
        routed: &Routed,
        parameters: &Arc<Parameters>,
    ) -> Result<Option<Described>> {
        if matches!(*self.light.lock(), Light::Unseen | Light::Impossible) || routed.may_change()? {
            return Ok(None);
        }
        // Its raw rows may be few again after a build or a compaction.
        if !light::qualifies(context, &routed.plan) {
            *self.light.lock() = Light::Due;
            return Ok(None);
        }
        // If an error here is the query's, the usual way meets it too.
        let made = match light::to_keep(context, routed.plan.clone()) {
            Ok(Some(operators)) => Light::Made((operators, reads(context, routed)?)),
            _ => Light::Impossible,
        };
        *self.light.lock() = made;
        Ok(self.bind_light(context, parameters))
    }

    fn bind_light(&self, context: &Context, parameters: &Arc<Parameters>) -> Option<Described> {
        let Light::Made((operators, reads)) = self.light.lock().clone() else {
            return None;
        };
        let is_raw = reads.as_ref().is_some_and(|reads| reads.is_raw);
        if is_raw && context.routing == Routing::Required {
            return None;
        }
        let operators = light::bind(context, &operators, parameters).ok()??;
        Some((Ready::Operators(operators), reads))
    }
}
