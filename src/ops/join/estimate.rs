//! How many rows a plan gives, and how many values each of its columns has.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, JoinType};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, FetchType, Join, LogicalPlan, TableScan};
use itertools::Itertools;

use super::sample::Sample;
use crate::ops::RawTable;
use crate::ops::scan::{cache_of, evaluate};
use crate::types::Result;

/// The share of rows that a condition is taken to keep, where no sample tells.
pub(super) const UNKNOWN_SHARE: f64 = 0.3;

#[derive(Clone)]
pub(super) struct Estimate {
    pub rows: f64,
    pub columns: Vec<Domain>,
}

/// The values of a column, in the table that it comes from.
#[derive(Clone, Copy)]
pub(super) struct Domain {
    values: f64,
    table_rows: f64,
}

impl Estimate {
    /// Rows of which nothing else is known.
    pub fn of_rows(rows: f64, schema: &DFSchema) -> Self {
        let rows = rows.max(1.0);
        Self {
            rows,
            columns: vec![
                Domain {
                    values: rows,
                    table_rows: rows
                };
                schema.fields().len()
            ],
        }
    }

    /// An expression of one column is taken to have as many values.
    pub fn domain(&self, expr: &Expr, schema: &DFSchema) -> Domain {
        let columns = expr
            .column_refs()
            .into_iter()
            .map(|column| schema.maybe_index_of_column(column));
        match columns.at_most_one() {
            Ok(None) => Domain {
                values: 1.0,
                table_rows: self.rows,
            },
            Ok(Some(Some(at))) => self.columns[at],
            _ => Domain {
                values: self.rows,
                table_rows: self.rows,
            },
        }
    }

    fn with_rows(self, rows: f64) -> Self {
        Self {
            rows: rows.max(1.0),
            ..self
        }
    }

    /// For a scan, after its filters. None if its table tells nothing.
    pub fn of_scan(scan: &TableScan, state: &dyn Session) -> Option<Self> {
        let provider = source_as_provider(&scan.source).ok()?;
        match provider.downcast_ref::<RawTable>() {
            // The scan itself reports what is wrong with the table.
            Some(table) => Self::of_table(table, scan, state).ok(),
            None => Some(Self::of_rows(
                *provider.statistics()?.num_rows.get_value()? as f64,
                &scan.projected_schema,
            )),
        }
    }

    fn of_table(raw: &RawTable, scan: &TableScan, state: &dyn Session) -> Result<Self> {
        let (groups, schema) = (raw.groups(&scan.filters, state)?, &scan.projected_schema);
        let guessed_share = UNKNOWN_SHARE.powi(scan.filters.len().min(3) as i32);
        if let Some(remote) = groups.first().and_then(|group| group.file.remote_table()) {
            let rows = remote.size() as f64;
            return Ok(Self::of_rows(rows, schema).with_rows(rows * guessed_share));
        }
        let rows = groups.iter().map(|group| group.rows as f64).sum();
        if groups.is_empty() || schema.fields().is_empty() {
            return Ok(Self::of_rows(rows, schema));
        }
        let (cache, fields) = (cache_of(state)?, schema.fields().iter());
        let samples: Vec<Arc<Sample>> = fields
            .map(|field| Sample::of(&cache, &raw.table, &groups, field))
            .try_collect()?;
        let columns = schema.fields().iter().zip(&samples).map(|(field, sample)| {
            let analyzed = raw
                .table
                .column(field.name())
                .and_then(|column| raw.table.statistics.get(&column.number));
            let analyzed = analyzed.filter(|found| found.rows as f64 >= rows / 2.0);
            let values = analyzed.map_or(sample.distinct(rows), |found| {
                (found.distinct as f64).clamp(1.0, rows)
            });
            Domain {
                values,
                table_rows: rows,
            }
        });
        let values = samples.iter().map(|sample| sample.values.clone()).collect();
        let drawn = RecordBatch::try_new(schema.inner().clone(), values)?;
        let steady = scan
            .filters
            .iter()
            .filter(|filter| !filter.is_volatile())
            .cloned();
        let share =
            conjunction(steady).map_or(1.0, |filter| match evaluate(&filter, &drawn, state) {
                Ok(verdicts) => (verdicts.true_count() as f64).max(0.5) / drawn.num_rows() as f64,
                Err(_) => guessed_share,
            });
        Ok(Self {
            rows: (rows * share).max(1.0),
            columns: columns.collect(),
        })
    }

    /// For any other node, from the estimates of its inputs. None for a kind of leaf that tells nothing.
    pub fn of_node(node: &LogicalPlan, mut inputs: Vec<Self>) -> Option<Self> {
        let (schema, all_rows) = (node.schema(), inputs.iter().map(|input| input.rows).sum());
        Some(match node {
            LogicalPlan::Values(values) => Self::of_rows(values.values.len() as f64, schema),
            LogicalPlan::EmptyRelation(_) => Self::of_rows(1.0, schema),
            _ if inputs.is_empty() => return None,
            LogicalPlan::Filter(filter) => {
                let counted = match &*filter.input {
                    LogicalPlan::TableScan(scan) => scan.filters.len(),
                    _ => 0,
                };
                let is_counted = split_conjunction(&filter.predicate).len() <= counted;
                inputs
                    .swap_remove(0)
                    .with_rows(all_rows * if is_counted { 1.0 } else { UNKNOWN_SHARE })
            }
            LogicalPlan::Projection(projection) => Self {
                rows: all_rows,
                columns: (projection.expr.iter())
                    .map(|expr| inputs[0].domain(expr, projection.input.schema()))
                    .collect(),
            },
            LogicalPlan::Aggregate(aggregate) => {
                let keys = aggregate
                    .group_expr
                    .iter()
                    .map(|key| inputs[0].domain(key, aggregate.input.schema()));
                let keys = keys.collect_vec();
                let mut groups = Self::of_rows(combinations(&keys).min(all_rows), schema);
                groups
                    .columns
                    .iter_mut()
                    .zip(keys)
                    .for_each(|(column, key)| *column = key);
                groups
            }
            LogicalPlan::Join(join) => Self::of_join(join, &inputs[0], &inputs[1]),
            _ => {
                let fetch = match node {
                    LogicalPlan::Sort(sort) => sort.fetch,
                    LogicalPlan::Limit(limit) => match limit.get_fetch_type() {
                        Ok(FetchType::Literal(fetch)) => fetch,
                        _ => None,
                    },
                    _ => None,
                };
                let mut same = Self::of_rows(
                    fetch.map_or(all_rows, |most| all_rows.min(most as f64)),
                    schema,
                );
                same.columns
                    .iter_mut()
                    .zip(&inputs[0].columns)
                    .for_each(|(own, below)| *own = *below);
                same
            }
        })
    }

    fn of_join(join: &Join, left: &Self, right: &Self) -> Self {
        let keys = join.on.iter().map(|(own, other)| {
            (
                left.domain(own, join.left.schema()),
                right.domain(other, join.right.schema()),
            )
        });
        let share = if join.filter.is_some() {
            UNKNOWN_SHARE
        } else {
            1.0
        };
        let pairs = matches(left.rows, right.rows, keys) * share;
        let unmatched = |side: &Self| (side.rows - pairs).max(side.rows * UNKNOWN_SHARE);
        let (rows, sides): (f64, &[&Self]) = match join.join_type {
            JoinType::Inner => (pairs, &[left, right]),
            JoinType::Left => (pairs.max(left.rows), &[left, right]),
            JoinType::Right => (pairs.max(right.rows), &[left, right]),
            JoinType::Full => (pairs.max(left.rows + right.rows), &[left, right]),
            JoinType::LeftSemi => (pairs.min(left.rows), &[left]),
            JoinType::RightSemi => (pairs.min(right.rows), &[right]),
            JoinType::LeftAnti => (unmatched(left), &[left]),
            JoinType::RightAnti => (unmatched(right), &[right]),
            JoinType::LeftMark => (left.rows, &[left]),
            JoinType::RightMark => (right.rows, &[right]),
        };
        let (mut joined, known) = (
            Self::of_rows(rows, &join.schema),
            sides.iter().flat_map(|side| &side.columns),
        );
        joined
            .columns
            .iter_mut()
            .zip(known)
            .for_each(|(own, below)| *own = *below);
        joined
    }
}

/// The columns of one table have no more values together than it has rows.
fn combinations(keys: &[Domain]) -> f64 {
    let by_table = keys.iter().into_group_map_by(|key| key.table_rows as u64);
    let each = by_table.into_iter().sorted_by_key(|(rows, _)| *rows);
    each.map(|(rows, keys)| {
        keys.iter()
            .map(|key| key.values)
            .product::<f64>()
            .min(rows as f64)
    })
    .product()
}

/// The pairs of rows whose `keys` are equal. Several keys between two tables are taken to have no
/// more values together than the smaller table has rows.
pub(super) fn matches(
    left_rows: f64,
    right_rows: f64,
    keys: impl Iterator<Item = (Domain, Domain)>,
) -> f64 {
    let by_tables =
        keys.into_group_map_by(|(left, right)| (left.table_rows as u64, right.table_rows as u64));
    let spreads = by_tables
        .into_iter()
        .sorted_by_key(|(tables, _)| *tables)
        .map(|((left_table, right_table), keys)| {
            let each = keys.iter().map(|(left, right)| {
                let present = left.values.min(left_rows).max(right.values.min(right_rows));
                present.max(left.values.min(right.values))
            });
            let most = each
                .clone()
                .fold(left_table.min(right_table) as f64, f64::max);
            each.product::<f64>().min(most)
        });
    (left_rows * right_rows / spreads.product::<f64>()).max(1.0)
}
