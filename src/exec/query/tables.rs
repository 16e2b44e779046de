//! Gives a plan's tables their files, and its system views their rows.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlan;

use crate::catalog::{Oid, Source};
use crate::cube::ship::{named_columns, shipped_rows};
use crate::exec::Context;
use crate::exec::system::SystemView;
use crate::ops::RawTable;
use crate::storage::FileList;
use crate::types::Result;

/// The files of one execution's tables. Every scan of a table gets the same.
#[derive(Default)]
pub struct Listed(foldhash::HashMap<Oid, Arc<FileList>>);

impl Listed {
    /// `raw` with its files unless it has some, and with what guards them.
    pub fn bind(&mut self, context: &Context, mut raw: RawTable) -> Result<RawTable> {
        let table = raw.table.clone();
        if !raw.has_files() {
            let files = match self.0.entry(table.oid) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(new) => new.insert(context.files_of(&table)?).clone(),
            };
            raw = raw.with_files(files).guarded(context.expiry_guard(&table));
        }
        let is_open = table.source == Source::Managed || context.reveals(table.oid);
        Ok(if is_open { raw } else { raw.discreet() })
    }
}

pub fn with_rows(context: &Context, plan: LogicalPlan) -> Result<LogicalPlan> {
    let (store, snapshot) = (&context.database.store, &context.snapshot);
    let (named, mut listed) = (named_columns(snapshot, &plan)?, Listed::default());
    let plan = plan.transform_up_with_subqueries(|mut node| {
        let source = if let Some(mut raw) = RawTable::of(&node) {
            if !raw.has_files() && raw.table.source == Source::Shipped {
                raw = shipped_rows(store, snapshot, raw.table, &named);
            }
            provider_as_source(Arc::new(listed.bind(context, raw)?))
        } else if let (Some(view), LogicalPlan::TableScan(scan)) = (SystemView::of(&node), &node) {
            provider_as_source(view.rows(context, &scan.filters)?)
        } else {
            return Ok(Transformed::no(node));
        };
        if let LogicalPlan::TableScan(scan) = &mut node {
            scan.source = source;
        }
        Ok(Transformed::yes(node))
    })?;
    Ok(plan.data)
}
