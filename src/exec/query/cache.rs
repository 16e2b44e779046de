//! Keeps one plan for each shape of query.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use datafusion::execution::SessionState;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::ready::Kept;
use super::results::sources;
use crate::catalog::Table;
use crate::exec::log::Text;
use crate::exec::origin::described;
use crate::limits::PLAN_CACHE_SQL_BYTES;
use crate::sql::Planned;
use crate::types::ResultColumn;

/// A query whose lifted literals have become parameters, after the client's own.
pub struct Plan {
    /// No other plan of this process has it.
    pub id: u64,
    pub planned: Planned,
    /// The tables that it reads, if its results can be kept.
    pub sources: Option<Vec<Arc<Table>>>,
    pub columns: Arc<[ResultColumn]>,
    /// Whether it asks about the catalog or the session, and so is routed for each execution.
    pub has_inquiries: bool,
    /// For a query on system views alone: its plan, optimized with the placeholders still in it.
    pub on_catalog: OnceLock<Option<datafusion::logical_expr::LogicalPlan>>,
    pub kept: Kept,
    /// What the log calls it, once it has run.
    pub text: OnceLock<Arc<Text>>,
}

impl Plan {
    pub fn new(planned: Planned) -> Self {
        static PLANS: AtomicU64 = AtomicU64::new(0);
        let has_inquiries = crate::sql::has_inquiries(&planned.plan);
        Self {
            id: PLANS.fetch_add(1, Ordering::Relaxed),
            sources: sources(&planned.plan).filter(|_| !has_inquiries),
            columns: described(&planned),
            has_inquiries,
            planned,
            on_catalog: OnceLock::new(),
            kept: Kept::default(),
            text: OnceLock::new(),
        }
    }
}

#[derive(Clone)]
pub struct ByText;

/// A parameter takes about as much of a plan as this many bytes of text.
const PARAMETER_WEIGHT: usize = 16;

impl Weighter<Vec<u8>, Arc<[usize]>> for ByText {
    fn weight(&self, key: &Vec<u8>, _: &Arc<[usize]>) -> u64 {
        key.len() as u64 + 256
    }
}

impl Weighter<Vec<u8>, Arc<Plan>> for ByText {
    fn weight(&self, key: &Vec<u8>, plan: &Arc<Plan>) -> u64 {
        (key.len() + 256 + PARAMETER_WEIGHT * plan.planned.parameters.len()) as u64
    }
}

pub struct PlanCache {
    /// For each shape, which of its literals are lifted.
    pub lifted: Cache<Vec<u8>, Arc<[usize]>, ByText>,
    /// By shape, the literals that stay, and everything else that planning depends on.
    pub plans: Cache<Vec<u8>, Arc<Plan>, ByText>,
    /// For plans over cuboids alone, which are small and are run again: one partition, and no
    /// filters that operators pass to each other as they run.
    pub reusable: Arc<SessionState>,
    /// For plans over system views, which take longer to improve than to run: as `reusable`, with
    /// only the physical rules that a plan cannot do without.
    pub plain: SessionState,
    /// For plans whose joins are in order. Each join then has one table that all cores probe.
    pub ordered: SessionState,
    /// For plans over few raw rows: as `reusable`, with joins in order.
    pub light: SessionState,
}

impl PlanCache {
    pub fn new(state: &SessionState) -> Self {
        let mut reusable = state.clone();
        let options = reusable.config_mut().options_mut();
        options.execution.target_partitions = 1;
        options.optimizer.enable_dynamic_filter_pushdown = false;
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        options.optimizer.enable_topk_dynamic_filter_pushdown = false;
        let needed = [
            "ForgetConstants",
            "OutputRequirements",
            "EnsureRequirements",
            "EnsureCooperative",
            "SanityCheckPlan",
        ];
        let rules = state
            .physical_optimizers()
            .iter()
            .filter(|rule| needed.contains(&rule.name()));
        let plain = datafusion::execution::SessionStateBuilder::new_from_existing(reusable.clone());
        Self {
            ordered: with_joins_in_order(state),
            light: with_joins_in_order(&reusable),
            plain: plain
                .with_physical_optimizer_rules(rules.cloned().collect())
                .build(),
            lifted: Cache::with_weighter(1024, PLAN_CACHE_SQL_BYTES, ByText),
            plans: Cache::with_weighter(1024, PLAN_CACHE_SQL_BYTES, ByText),
            reusable: Arc::new(reusable),
        }
    }
}

fn with_joins_in_order(state: &SessionState) -> SessionState {
    let mut ordered = state.clone();
    let options = ordered.config_mut().options_mut();
    options.optimizer.join_reordering = false;
    options.optimizer.repartition_joins = false;
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    options.execution.perfect_hash_join_min_key_density = 0.02;
    ordered
}
