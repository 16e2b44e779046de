//! Reads one partition's share of a scan, and drops the rows that no join above would match.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{BatchCoalescer, take_record_batch};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, ident, lit};
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use itertools::Itertools;

use super::operator::Scan;
use super::{KeyFilter, KeySet};
use crate::limits::SCAN_BATCH_ROWS;
use crate::ops::integers;
use crate::storage::{Arriving, CachedReader, RemoteRequest, RemoteTable, RowGroup, column_bounds};
use crate::types::Result;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Row groups of objects that each partition fetches ahead, to hide the store's delay.
const GROUPS_AHEAD: usize = 4;

/// Rows of a group's first batch on which the filters are tried, to put the strictest first.
const TRIAL_ROWS: usize = 256;

pub(super) struct Counts {
    output: Count,
    read: Count,
    groups_cached: Count,
    groups_skipped: Count,
}

impl Counts {
    pub fn new(metrics: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |name| MetricBuilder::new(metrics).counter(name, partition);
        Self {
            output: MetricBuilder::new(metrics).output_rows(partition),
            read: counter("rows_read"),
            groups_cached: counter("row_groups_cached"),
            groups_skipped: counter("row_groups_skipped"),
        }
    }
}

pub(super) struct Share {
    pub scan: Arc<Scan>,
    pub groups: Vec<RowGroup>,
    pub keys: Vec<KeyFilter>,
    pub counts: Counts,
}

impl Share {
    pub fn batches(self) -> Batches {
        let started = async move {
            for filter in &self.keys {
                filter.keys.wait().await;
            }
            let share = Arc::new(self);
            let batches = match share
                .groups
                .first()
                .and_then(|group| group.file.remote_table())
            {
                Some(table) => share.remote_batches(table),
                None => share.stored_batches(),
            };
            let batches = match share.keys.is_empty() {
                true => batches,
                false => share.coalesced(batches),
            };
            batches.inspect_ok(move |batch| share.counts.output.add(batch.num_rows()))
        };
        started.flatten_stream().boxed()
    }

    fn sets(&self) -> impl Iterator<Item = (&KeyFilter, &KeySet)> {
        self.keys
            .iter()
            .filter_map(|filter| Some((filter, filter.keys.get()?.as_ref()?)))
    }

    /// Another database is told the span of each join's integer keys.
    fn remote_batches(self: &Arc<Self>, remote: &RemoteTable) -> Batches {
        let Scan {
            table,
            schema,
            filters,
            limit,
            ..
        } = &*self.scan;
        let spans = self.sets().filter_map(|(filter, keys)| -> Option<Expr> {
            let field =
                Some(schema.field(filter.column)).filter(|field| field.data_type().is_integer())?;
            let [least, greatest] =
                [keys.span.start(), keys.span.end()].map(|end| lit(ScalarValue::from(*end)));
            Some(
                ident(field.name())
                    .gt_eq(least)
                    .and(ident(field.name()).lt_eq(greatest)),
            )
        });
        let filters = filters.iter().cloned().chain(spans).collect_vec();
        let rows = remote.read(RemoteRequest::new(table, schema.clone(), &filters, *limit));
        let next =
            |mut rows: Arriving| async move { Ok(rows.next().await?.map(|batch| (batch, rows))) };
        let (share, mut order) = (self.clone(), None);
        let batches = stream::try_unfold(rows, next);
        batches
            .map(move |batch: Result<_>| share.matching(batch?, &mut order))
            .boxed()
    }

    fn stored_batches(self: &Arc<Self>) -> Batches {
        let groups = self
            .groups
            .iter()
            .filter(|group| self.may_match(group))
            .cloned()
            .collect_vec();
        self.counts
            .groups_skipped
            .add(self.groups.len() - groups.len());
        let is_ahead =
            self.scan.limit.is_none() && groups.iter().any(|group| group.file.is_object());
        let (opener, share) = (self.clone(), self.clone());
        let readers = stream::iter(groups).map(move |group| {
            let (share, is_object) = (opener.clone(), group.file.is_object());
            let open = move || share.open(&group);
            async move {
                match is_object {
                    true => tokio::task::spawn_blocking(open)
                        .await
                        .map_err(std::io::Error::from)?,
                    false => open(),
                }
            }
        });
        let batches = readers
            .buffered(if is_ahead { GROUPS_AHEAD } else { 1 })
            .map_ok(move |reader| {
                let (share, mut order) = (share.clone(), None);
                stream::iter(reader.map(move |batch| share.matching(batch?, &mut order)))
            });
        batches.try_flatten().boxed()
    }

    /// A scan that would fill most of its share of the cache takes only free room, and so evicts nothing.
    fn open(&self, group: &RowGroup) -> Result<CachedReader> {
        let Scan {
            table,
            schema,
            rows,
            cache,
            ..
        } = &*self.scan;
        let widths = schema
            .fields()
            .iter()
            .map(|field| field.data_type().primitive_width().unwrap_or(32));
        let may_evict = (rows * widths.sum::<usize>()) as u64 <= cache.column_capacity() / 2;
        let reader = CachedReader::open(cache, table, group, schema, may_evict)?;
        self.counts.groups_cached.add(reader.is_hit().into());
        Ok(reader)
    }

    /// Whether the group's bounds leave room for a key of each join.
    fn may_match(&self, group: &RowGroup) -> bool {
        let span = |column: usize| {
            let bounds = column_bounds(
                &group.file,
                &self.scan.table,
                self.scan.schema.field(column),
            )
            .ok()??;
            let [least, greatest] = [bounds.least, bounds.greatest].map(|ends| {
                let end = ends
                    .is_valid(group.index)
                    .then(|| ends.slice(group.index, 1))?;
                Some(integers(&end)?[0])
            });
            Some(least?..=greatest?)
        };
        self.sets()
            .all(|(filter, keys)| span(filter.column).is_none_or(|span| keys.meets(span)))
    }

    /// `order` has the filters that pay in this row group, once they have been tried.
    fn matching(&self, batch: RecordBatch, order: &mut Option<Vec<usize>>) -> Result<RecordBatch> {
        crate::priority::give_way();
        self.counts.read.add(batch.num_rows());
        let sets = self.sets().collect_vec();
        let order = match order {
            Some(order) => order,
            None => order.insert(strictest_first(&sets, &batch)?),
        };
        if order.is_empty() {
            return Ok(batch);
        }
        let mut rows = (0..batch.num_rows() as u32).collect_vec();
        for &(filter, keys) in order.iter().map(|&at| &sets[at]) {
            keys.retain(batch.column(filter.column), &mut rows)?;
        }
        Ok(take_record_batch(&batch, &UInt32Array::from(rows))?)
    }

    /// Gathers thinned batches into full ones.
    fn coalesced(&self, batches: Batches) -> Batches {
        let gathered = BatchCoalescer::new(self.scan.schema.clone(), SCAN_BATCH_ROWS)
            .with_biggest_coalesce_batch_size(Some(SCAN_BATCH_ROWS / 2));
        let next = |(mut batches, mut gathered): (stream::Fuse<Batches>, BatchCoalescer)| async move {
            while !gathered.has_completed_batch() && !batches.is_done() {
                tokio::task::coop::consume_budget().await;
                match batches.try_next().await? {
                    Some(batch) => gathered.push_batch(batch)?,
                    None => gathered.finish_buffered_batch()?,
                }
            }
            Ok(gathered
                .next_completed_batch()
                .map(|batch| (batch, (batches, gathered))))
        };
        stream::try_unfold((batches.fuse(), gathered), next).boxed()
    }
}

/// The places in `sets` of those that are binding, or drop at least a quarter of some rows of `batch`.
fn strictest_first(sets: &[(&KeyFilter, &KeySet)], batch: &RecordBatch) -> Result<Vec<usize>> {
    let (mut trials, step) = (Vec::new(), batch.num_rows().div_ceil(TRIAL_ROWS).max(1));
    for (at, (filter, keys)) in sets.iter().enumerate() {
        let mut rows = (0..batch.num_rows() as u32).step_by(step).collect_vec();
        let tried = rows.len();
        keys.retain(batch.column(filter.column), &mut rows)?;
        if filter.is_binding || rows.len() * 4 <= tried * 3 {
            trials.push((rows.len(), at));
        }
    }
    Ok(trials.into_iter().sorted().map(|(_, at)| at).collect())
}
