//! A random sample of the rows that a cube would hold, joined and coded as a build would.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat, concat_batches, take};
use datafusion::logical_expr::{Expr, lit};
use itertools::Itertools;
use rand::prelude::*;
use rayon::prelude::*;

use super::facts::{BATCH_ROWS, fact_schema};
use super::slices::passes;
use super::star::{Joined, Star, take_rows};
use crate::catalog::Snapshot;
use crate::cube::measure::Values;
use crate::cube::time::times;
use crate::cube::{Cubes, Model, Progress};
use crate::limits::SAMPLED_FACTS;
use crate::ops::{Dictionary, compact};
use crate::storage::{DataFile, FileList, TableReader, batch_of};
use crate::types::Result;

/// The rows come in random order, so the first so many are a sample too. The same files always give
/// the same one.
pub struct Sample {
    pub rows: usize,
    /// About how many rows it was drawn from, of those that pass the cube's `WHERE`.
    pub facts: f64,
    /// The size of the fact table's files.
    pub source_bytes: u64,
    /// The values of each declared dimension, and then the start of each row's segment.
    pub columns: Vec<ArrayRef>,
    /// One for each state.
    pub inputs: Vec<Values>,
}

impl Sample {
    /// Reads all the facts, since rows that are stored together are alike.
    pub fn draw(
        cubes: &Cubes,
        model: &Arc<Model>,
        snapshot: &Snapshot,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let list = |relation: usize| cubes.store.list(snapshot, &model.tables[relation]);
        let (files, lookups) = (
            list(0)?,
            (0..model.joins.len()).map(|at| Ok((at, list(at + 1)?))),
        );
        let (lookups, total) = (lookups.collect::<Result<Vec<_>>>()?, files.rows()?);
        let facts = draw_facts(model, &files, SAMPLED_FACTS as f64 / total as f64, progress)?;

        let compile = |expr: &Expr| cubes.compile(model, expr);
        let time = model.segment_by.clone().unwrap_or(lit(0i64));
        let dimensions = model.dimensions[..model.declared()].iter().map(|d| &d.expr);
        let exprs = dimensions
            .chain([&time])
            .chain(model.states.iter().map(|state| &state.input));
        let formulas: Vec<_> = exprs.map(compile).try_collect()?;
        let filter = cubes.compile_all(model, &model.filter)?;
        let mut pieces = formulas.iter().map(|_| Vec::new()).collect_vec();
        for slices in passes(cubes, model, &lookups)? {
            progress.check()?;
            let (star, mut joined) = (
                Star::load(cubes, model, &lookups, &slices)?,
                Joined::new(facts.clone()),
            );
            for _ in &lookups {
                star.join(&mut joined)?;
            }
            if let Some(filter) = &filter {
                joined.keep_where(&star.evaluate(filter, &joined)?)?;
            }
            for (pieces, formula) in pieces.iter_mut().zip(&formulas) {
                pieces.push(star.evaluate(formula, &joined)?);
            }
        }

        let rows: usize = pieces[0].iter().map(|piece| piece.len()).sum();
        let mut order = (0..rows as u32).collect_vec();
        order.shuffle(&mut StdRng::seed_from_u64(0));
        let order = UInt32Array::from(order);
        let shuffled = |pieces: Vec<ArrayRef>| -> Result<ArrayRef> {
            Ok(take(
                &concat(&pieces.iter().map(AsRef::as_ref).collect_vec())?,
                &order,
                None,
            )?)
        };
        let mut columns: Vec<_> = pieces.into_iter().map(shuffled).try_collect()?;
        let inputs = model
            .states
            .iter()
            .zip(columns.split_off(model.declared() + 1));
        let inputs = inputs.map(|(state, input)| {
            state.prepare(input, |values| {
                Dictionary::new(state.input_type.clone()).encode(values)
            })
        });
        if model.segment_by.is_some() {
            let (calendar, time) = (model.calendar(), &mut columns[model.declared()]);
            let starts = times(time)
                .into_iter()
                .map(|time| calendar.period(time).start);
            *time = Arc::new(Int64Array::from_iter_values(starts));
        }
        Ok(Self {
            rows,
            facts: total as f64 * rows as f64 / facts.num_rows().max(1) as f64,
            source_bytes: files.files.iter().map(|file| file.bytes).sum(),
            columns,
            inputs: inputs.try_collect()?,
        })
    }
}

/// Takes each fact row with this chance.
fn draw_facts(
    model: &Model,
    files: &FileList,
    chance: f64,
    progress: &dyn Progress,
) -> Result<RecordBatch> {
    let (table, schema, mut groups) = (&model.tables[0], fact_schema(model)?, Vec::new());
    for file in &files.files {
        file.check_columns(&table.columns)?;
        groups.extend((0..file.groups()?.len()).map(|group| (file, group)));
    }
    let draw = |(seed, &(file, group)): (usize, &(&Arc<DataFile>, usize))| {
        let mut random = StdRng::seed_from_u64(seed as u64);
        let mut gap =
            || ((1.0 - random.random::<f64>()).ln() / (-chance.min(1.0)).ln_1p()) as usize;
        let (mut next, mut drawn) = (gap(), Vec::new());
        for batch in TableReader::new(file, table, schema.clone(), Some(vec![group]), BATCH_ROWS)? {
            progress.check()?;
            let (batch, mut rows) = (batch?, Vec::new());
            while next < batch.num_rows() {
                rows.push(next as u32);
                next += 1 + gap();
            }
            next -= batch.num_rows();
            drawn.push(take_rows(&batch, &rows.into())?);
        }
        let drawn = concat_batches(&schema, &drawn)?;
        let columns = drawn.columns().iter().cloned().map(compact).collect();
        batch_of(&schema, columns, drawn.num_rows())
    };
    let drawn: Vec<_> = groups
        .par_iter()
        .enumerate()
        .map(draw)
        .collect::<Result<_>>()?;
    Ok(concat_batches(&schema, &drawn)?)
}
