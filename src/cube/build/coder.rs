//! Turns batches of fact rows into codes and inputs, ready to aggregate.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use parking_lot::{Mutex, RwLock};

use super::axis::{Axis, axes};
use super::references::References;
use super::star::{Joined, Star};
use super::targets::{OUTSIDE, Targets};
use crate::cube::measure::Values;
use crate::cube::time::times;
use crate::cube::{Cubes, Model};
use crate::ops::{Codes, Dictionary, Formula};
use crate::storage::DataFile;
use crate::types::Result;

pub struct CodedBatch {
    pub rows: usize,
    pub axes: Vec<Codes>,
    /// One for each state.
    pub inputs: Vec<Values>,
}

pub struct Coder<'a> {
    pub model: &'a Model,
    pub star: &'a Star,
    pub targets: &'a Targets,
    pub axes: Vec<Axis>,
    /// One for each dimension.
    pub dictionaries: Vec<RwLock<Dictionary>>,
    /// For each state, the ids of a distinct count's values in the part that is being built.
    value_ids: Vec<RwLock<Dictionary>>,
    /// One for each join.
    pub references: Vec<References>,
    /// Each segment's code, with the versions of the files that gave it rows.
    pub sources: Mutex<BTreeSet<(u32, u64)>>,
    time: Option<Formula>,
    filter: Option<Formula>,
    inputs: Vec<Formula>,
}

impl<'a> Coder<'a> {
    pub fn new(
        cubes: &Cubes,
        model: &'a Model,
        star: &'a Star,
        targets: &'a Targets,
    ) -> Result<Self> {
        let compile = |expr: &Expr| cubes.compile(model, expr);
        let mut dictionaries = model
            .dimensions
            .iter()
            .map(|d| Dictionary::new(d.data_type.clone()))
            .collect_vec();
        let axes = axes(cubes, model, star, &mut dictionaries)?;
        Ok(Self {
            model,
            star,
            targets,
            axes,
            dictionaries: dictionaries.into_iter().map(RwLock::new).collect(),
            value_ids: model
                .states
                .iter()
                .map(|state| RwLock::new(Dictionary::new(state.input_type.clone())))
                .collect(),
            references: model.joins.iter().map(|_| References::default()).collect(),
            sources: Mutex::default(),
            time: model.segment_by.as_ref().map(compile).transpose()?,
            filter: cubes.compile_all(model, &model.filter)?,
            inputs: model
                .states
                .iter()
                .map(|state| compile(&state.input))
                .try_collect()?,
        })
    }

    /// The number of codes that each axis has given out.
    pub fn counts(&self) -> Vec<usize> {
        let count = |axis: &Axis| match axis {
            Axis::Period => self.targets.periods().len(),
            Axis::Dimension(at, _) => self.dictionaries[*at].read().count(),
            Axis::Lookup { count, .. } => *count,
        };
        self.axes.iter().map(count).collect()
    }

    /// The dictionaries that grow with the facts.
    fn growing(&self) -> impl Iterator<Item = &RwLock<Dictionary>> {
        let dimensions = self.axes.iter().filter_map(|axis| match axis {
            Axis::Dimension(at, _) => Some(&self.dictionaries[*at]),
            _ => None,
        });
        dimensions.chain(&self.value_ids)
    }

    /// The bytes that are held throughout, and those that [`Self::start_part`] frees.
    pub fn bytes(&self) -> (usize, usize) {
        let bytes = |dictionary: &RwLock<Dictionary>| dictionary.read().bytes();
        let all: usize = self
            .dictionaries
            .iter()
            .chain(&self.value_ids)
            .map(bytes)
            .sum();
        let growing: usize = self.growing().map(bytes).sum();
        (self.star.bytes() + all - growing, growing)
    }

    /// Takes what the part that is being built has made of a state's values.
    pub fn take_ids(&self, state: usize) -> Dictionary {
        self.value_ids[state].write().take()
    }

    /// Forgets the facts' values. Batches that were coded before mean nothing after.
    pub fn start_part(&self) {
        self.growing()
            .for_each(|dictionary| drop(dictionary.write().take()));
    }

    pub fn code(&self, file: &DataFile, facts: RecordBatch) -> Result<CodedBatch> {
        let mut joined = Joined::new(facts);
        if let Some(time) = &self.time {
            joined.periods = self
                .targets
                .codes(file, &times(&self.star.evaluate(time, &joined)?));
        }
        if joined.periods.contains(&OUTSIDE) {
            let inside = joined.periods.iter().positions(|&period| period != OUTSIDE);
            joined.keep(inside.collect_vec().into_iter())?;
        }
        let periods = joined.periods.iter().dedup();
        self.sources
            .lock()
            .extend(periods.map(|&period| (period, file.version)));

        // Rows that the cube's WHERE drops count as references: a changed lookup could let them in.
        for (at, references) in self.references.iter().enumerate() {
            let keys = self.star.join(&mut joined)?;
            references.note(
                &self.star.joins[at].rows,
                &joined.periods,
                &keys,
                joined.matches[at].values(),
            )?;
        }
        if let Some(filter) = &self.filter {
            joined.keep_where(&self.star.evaluate(filter, &joined)?)?;
        }

        let mut axes = Vec::with_capacity(self.axes.len());
        for axis in &self.axes {
            axes.push(match axis {
                Axis::Period => Codes::U32(std::mem::take(&mut joined.periods)),
                Axis::Dimension(at, formula) => {
                    let values = self.star.evaluate(formula, &joined)?;
                    Codes::U32(Dictionary::encode_shared(&self.dictionaries[*at], &values)?)
                }
                Axis::Lookup {
                    join, code_of_row, ..
                } => code_of_row.take(joined.matches[*join].values()),
            });
        }
        let mut inputs = Vec::with_capacity(self.inputs.len());
        for ((state, formula), ids) in self
            .model
            .states
            .iter()
            .zip(&self.inputs)
            .zip(&self.value_ids)
        {
            let input = self.star.evaluate(formula, &joined)?;
            inputs.push(state.prepare(input, |values| Dictionary::encode_shared(ids, values))?);
        }
        Ok(CodedBatch {
            rows: joined.rows(),
            axes,
            inputs,
        })
    }
}
