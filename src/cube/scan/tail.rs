//! The filter, order, limit and projection that a scan applies to its own groups.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, SkipType, SortExpr};
use itertools::Itertools;

use super::decode::{Frame, SortKey};
use super::first_groups::FirstGroups;
use super::{BoundScan, Scan};
use crate::cube::algebra::substitute;
use crate::ops::{Formula, Rows, sort_rows};
use crate::sql::{Barrier, has_subquery};
use crate::types::{PgType, Result};

/// A tail as expressions over a scan's readings.
#[derive(Default)]
pub struct TailPlan {
    conditions: Vec<Expr>,
    order: Vec<SortExpr>,
    skip: usize,
    fetch: Option<usize>,
    columns: Vec<Expr>,
}

impl TailPlan {
    /// Every reading of `scan`, as it is.
    pub fn whole(scan: &Scan) -> Self {
        Self {
            columns: scan.schema.columns().into_iter().map(Expr::from).collect(),
            ..Self::default()
        }
    }

    /// This tail followed by `node`, whose input has this tail's columns, if that is a tail too.
    pub fn then(mut self, node: &LogicalPlan) -> Result<Option<Self>> {
        let Ok(input) = node.inputs().into_iter().exactly_one() else {
            return Ok(None);
        };
        if node
            .expressions()
            .iter()
            .any(|expr| has_subquery(expr) || expr.is_volatile())
        {
            return Ok(None);
        }
        let lower = |expr: &Expr| substitute(expr, input.schema(), &self.columns);
        let is_limited = self.skip > 0 || self.fetch.is_some();
        match node {
            LogicalPlan::SubqueryAlias(_) => {}
            // A barrier has nothing left to do where the scan itself drops the hidden rows.
            _ if Barrier::behind(node).is_some() && self.conditions.is_empty() => {}
            LogicalPlan::Projection(projection) => {
                self.columns = projection.expr.iter().map(lower).try_collect()?
            }
            LogicalPlan::Filter(filter) if !is_limited => {
                self.conditions.push(lower(&filter.predicate)?)
            }
            LogicalPlan::Sort(sort)
                if !is_limited && input.schema().fields().iter().all(|f| is_plain(f)) =>
            {
                let lowered = sort
                    .expr
                    .iter()
                    .map(|key| lower(&key.expr).map(|expr| key.with_expr(expr)));
                (self.order, self.fetch) = (lowered.try_collect()?, sort.fetch);
            }
            LogicalPlan::Limit(limit) if !is_limited => {
                match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                    (SkipType::Literal(skip), FetchType::Literal(fetch)) => {
                        (self.skip, self.fetch) = (skip, fetch)
                    }
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(self))
    }

    pub fn compile(self, scan: &Scan, names: &DFSchema) -> Result<Tail> {
        let compile = |expr: &Expr| Formula::compile(expr, &scan.schema, &scan.cubes.state);
        let columns: Vec<Formula> = self.columns.iter().map(compile).try_collect()?;
        let fields = names.fields().iter().zip(&columns);
        let fields = fields
            .map(|(named, column)| Field::new(named.name(), column.data_type().clone(), true));
        let key = |key: &SortExpr| {
            compile(&key.expr).map(|by| SortKey {
                by,
                ascending: key.asc,
                nulls_first: key.nulls_first,
            })
        };
        Ok(Tail {
            schema: Arc::new(Schema::new(fields.collect_vec())),
            condition: conjunction(self.conditions)
                .as_ref()
                .map(compile)
                .transpose()?,
            order: self.order.iter().map(key).try_collect()?,
            skip: self.skip,
            fetch: self.fetch,
            columns,
        })
    }
}

fn is_plain(field: &Field) -> bool {
    !field.data_type().is_nested() && PgType::from_arrow(field.data_type()).is_some()
}

#[derive(Clone)]
pub struct Tail {
    pub schema: SchemaRef,
    condition: Option<Formula>,
    order: Vec<SortKey>,
    skip: usize,
    fetch: Option<usize>,
    columns: Vec<Formula>,
}

impl Tail {
    /// This tail with only some of its columns.
    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        let schema = Arc::new(self.schema.project(columns)?);
        Ok(Self {
            schema,
            columns: columns.iter().map(|&at| self.columns[at].clone()).collect(),
            ..self.clone()
        })
    }

    /// The groups that it needs, if they are the first in the order of a dimension.
    fn first_groups(&self, scan: &Scan) -> Option<FirstGroups> {
        let key = self
            .order
            .first()
            .filter(|key| key.ascending != key.nulls_first)?;
        let fetch = self.fetch.filter(|_| self.condition.is_none())?;
        Some(FirstGroups {
            dimension: scan.readings[key.by.as_input()?].dimension()?,
            ascending: key.ascending,
            count: fetch.saturating_add(self.skip),
        })
    }

    pub fn run(&self, bound: &BoundScan) -> Result<RecordBatch> {
        let frame = Frame {
            bound,
            rolled: bound.roll_up(self.first_groups(&bound.scan))?,
        };
        let passed: Vec<u32>;
        let mut rows = Rows::Range(0..frame.rolled.groups.count);
        if let Some(condition) = &self.condition {
            let passes = frame.evaluate(condition, &rows)?;
            let passes = passes
                .as_boolean_opt()
                .into_iter()
                .flatten()
                .positions(|passes| passes == Some(true));
            passed = passes.map(|row| row as u32).collect();
            rows = Rows::Picked(&passed);
        }
        let end = self
            .fetch
            .map_or(usize::MAX, |fetch| fetch.saturating_add(self.skip))
            .min(rows.count());
        let mut order: Vec<u32>;
        if !self.order.is_empty() && end > 0 && rows.count() > 1 {
            let mut ranks = Vec::new();
            for key in &self.order {
                frame.add_ranks(key, &rows, &mut ranks)?;
            }
            order = sort_rows(
                &ranks
                    .iter()
                    .map(|(codes, bits)| (codes, *bits))
                    .collect_vec(),
                rows.count(),
                end,
            );
            if let Rows::Picked(passed) = rows {
                order
                    .iter_mut()
                    .for_each(|row| *row = passed[*row as usize]);
            }
            rows = Rows::Picked(&order);
        }
        let rows = rows.slice(self.skip.min(end)..end);
        let columns = self
            .columns
            .iter()
            .map(|column| frame.evaluate(column, &rows))
            .try_collect()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.count()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &options,
        )?)
    }
}
