//! The filter, order, limit and projection that a scan applies to its own groups.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array,
    new_null_array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, SkipType, SortExpr};
use itertools::Itertools;

use super::run::Rolled;
use super::{BoundScan, Reading, Scan};
use crate::cube::algebra::{has_subquery, substitute};
use crate::cube::measure::Kind;
use crate::ops::{Codes, Dictionary, Formula, Rows, SortedValues, bits_for, sort_rows};
use crate::sql::Barrier;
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

#[derive(Clone)]
struct SortKey {
    by: Formula,
    ascending: bool,
    nulls_first: bool,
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

    pub fn run(&self, bound: &BoundScan) -> Result<RecordBatch> {
        let frame = Frame {
            bound,
            rolled: bound.roll_up()?,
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

/// A scan's groups, whose columns are decoded only for the rows that are asked for.
struct Frame<'a> {
    bound: &'a BoundScan,
    rolled: Rolled,
}

impl Frame<'_> {
    fn evaluate(&self, formula: &Formula, rows: &Rows) -> Result<ArrayRef> {
        formula.evaluate(
            rows.count(),
            |place| self.column(place, rows),
            &self.bound.parameters,
        )
    }

    fn column(&self, place: usize, rows: &Rows) -> Result<ArrayRef> {
        let (
            scan,
            Rolled {
                groups,
                keys,
                is_void,
            },
        ) = (&self.bound.scan, &self.rolled);
        let values =
            |state: usize| &groups.states[scan.states.partition_point(|&other| other < state)];
        let data_type = scan.schema.field(place).data_type();
        let known = scan.nulls[place].map(|nulls| {
            let mut known = vec![0; rows.count()];
            values(0)
                .integers()
                .zip(rows, &mut known, |known, all| *known = all as i64);
            values(nulls)
                .integers()
                .zip(rows, &mut known, |known, nulls| *known -= nulls as i64);
            known
        });
        Ok(match (scan.readings[place], known) {
            _ if *is_void => new_null_array(data_type, rows.count()),
            // Dimensions come first among the readings, so a dimension's place is its key's.
            (Reading::Dimension(_), _) => take(
                &keys[place].domain.values,
                &UInt32Array::from(groups.codes[place].gather(rows)),
                None,
            )?,
            (Reading::Distinct(at), _) => {
                let mut counts = vec![0; rows.count()];
                rows.zip(values(at).sets(), &mut counts, |count, set| {
                    *count = set.len() as i64
                });
                Arc::new(Int64Array::from(counts))
            }
            (Reading::State(at), None) => values(at).to_arrow(rows, data_type)?,
            (Reading::State(at), Some(known))
                if scan.edition.model.states[at].kind == Kind::Sum =>
            {
                let nulls = NullBuffer::from_iter(known.iter().map(|&known| known > 0));
                values(at)
                    .integers()
                    .to_arrow(rows, data_type, Some(nulls))?
            }
            (Reading::State(_), Some(known)) => Arc::new(Int64Array::from(known)),
        })
    }

    /// Adds columns of codes, with their widths, that ascend as `rows` should under `key`.
    fn add_ranks(&self, key: &SortKey, rows: &Rows, out: &mut Vec<(Codes, u32)>) -> Result<()> {
        // Ranks ascend with the values, and NULL's is the last of `count`.
        let (ranks, count): (Vec<u64>, u64) = match key
            .by
            .as_input()
            .filter(|&place| place < self.rolled.keys.len())
        {
            Some(place) => {
                let codes = self.rolled.groups.codes[place].gather(rows);
                (
                    codes.into_iter().map(u64::from).collect(),
                    self.rolled.keys[place].domain.values.len() as u64,
                )
            }
            None => value_ranks(&self.evaluate(&key.by, rows)?)?,
        };
        let null = count - 1;
        let place = |&rank: &u64| match (rank == null, key.nulls_first) {
            (true, first) => {
                if first {
                    0
                } else {
                    null
                }
            }
            (false, first) => u64::from(first) + if key.ascending { rank } else { null - 1 - rank },
        };
        let bits = bits_for(count as usize);
        if bits > u32::BITS {
            out.push((
                Codes::U32(
                    ranks
                        .iter()
                        .map(|rank| (place(rank) >> 32) as u32)
                        .collect(),
                ),
                bits - u32::BITS,
            ));
        }
        out.push((
            Codes::U32(ranks.iter().map(|rank| place(rank) as u32).collect()),
            bits.min(u32::BITS),
        ));
        Ok(())
    }
}

/// Numbers that ascend with `values`, and a count above them all, of which NULL has the last.
fn value_ranks(values: &ArrayRef) -> Result<(Vec<u64>, u64)> {
    if crate::cube::algebra::is_exact(values.data_type()) {
        let integers = crate::cube::measure::Integers::from_arrow(values)?;
        if let Ok(null @ ..0x4000_0000_0000_0000) =
            u64::try_from(integers.max.abs_diff(integers.min) + 1)
        {
            let mut ranks = vec![0; values.len()];
            integers.zip(&Rows::Range(0..values.len()), &mut ranks, |rank, value| {
                *rank = (value - integers.min) as u64
            });
            values
                .nulls()
                .into_iter()
                .flatten()
                .positions(|valid| !valid)
                .for_each(|row| ranks[row] = null);
            return Ok((ranks, null + 1));
        }
    }
    let mut dictionary = Dictionary::new(values.data_type().clone());
    let codes = dictionary.encode(values)?;
    let SortedValues { ranks, .. } = dictionary.sorted()?;
    Ok((
        codes
            .iter()
            .map(|&code| ranks[code as usize].into())
            .collect(),
        ranks.len() as u64,
    ))
}
