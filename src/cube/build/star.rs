//! Left-joins batches of fact rows to a cube's lookups.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, filter, take, take_arrays};
use itertools::Itertools;
use rayon::prelude::*;

use super::lookup::LookupRows;
use super::slices::Slice;
use crate::cube::{Cubes, Model};
use crate::ops::{Formula, Lookup, Parameters, one_key};
use crate::storage::{FileList, batch_of};
use crate::types::{Error, Result, SqlState, to_text};

pub struct Star {
    model: Arc<Model>,
    /// The place in the cube's schema of each column of a fact batch.
    fact_columns: Vec<usize>,
    pub joins: Vec<StarJoin>,
}

pub struct StarJoin {
    pub rows: LookupRows,
    slice: Slice,
    index: Lookup,
    probes: Vec<Formula>,
    validity: Option<Formula>,
}

/// Fact rows, with the row of each lookup that they have been joined to so far. Row 0 is no match.
pub struct Joined {
    facts: RecordBatch,
    /// Each row's segment code.
    pub periods: Vec<u32>,
    pub matches: Vec<UInt32Array>,
}

impl Joined {
    pub fn new(facts: RecordBatch) -> Self {
        Self {
            periods: vec![0; facts.num_rows()],
            facts,
            matches: Vec::new(),
        }
    }

    pub fn rows(&self) -> usize {
        self.facts.num_rows()
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        let matches = self
            .matches
            .iter()
            .map(|all| rows.unary(|row| all.value(row as usize)))
            .collect();
        let facts = take_rows(&self.facts, rows)?;
        let periods = rows
            .values()
            .iter()
            .map(|&row| self.periods[row as usize])
            .collect();
        Ok(Self {
            facts,
            periods,
            matches,
        })
    }

    /// Drops the rows for which a condition is not true.
    pub fn keep_where(&mut self, passes: &ArrayRef) -> Result<()> {
        self.keep(
            passes
                .as_boolean()
                .iter()
                .positions(|passes| passes == Some(true)),
        )
    }

    /// Drops all rows but these.
    pub fn keep(&mut self, rows: impl Iterator<Item = usize>) -> Result<()> {
        *self = self.take(&UInt32Array::from_iter_values(rows.map(|row| row as u32)))?;
        Ok(())
    }
}

/// Some rows of a batch, which may have no column.
pub fn take_rows(batch: &RecordBatch, rows: &UInt32Array) -> Result<RecordBatch> {
    let columns = take_arrays(batch.columns(), rows, None)?;
    batch_of(batch.schema_ref(), columns, rows.len())
}

impl Star {
    pub fn load(
        cubes: &Cubes,
        model: &Arc<Model>,
        lookups: &[(usize, Arc<FileList>)],
        slices: &[Slice],
    ) -> Result<Self> {
        let joins = lookups
            .par_iter()
            .map(|(join, files)| StarJoin::load(cubes, model, *join, files, slices[*join]));
        Ok(Self {
            model: model.clone(),
            fact_columns: model.used_columns(0),
            joins: joins.collect::<Result<_>>()?,
        })
    }

    pub fn bytes(&self) -> usize {
        self.joins
            .iter()
            .map(|join| join.rows.bytes() + join.index.bytes())
            .sum()
    }

    /// The value of `formula` for each joined row.
    pub fn evaluate(&self, formula: &Formula, joined: &Joined) -> Result<ArrayRef> {
        let column = |place: usize| {
            if let Ok(at) = self.fact_columns.binary_search(&place) {
                return Ok(joined.facts.column(at).clone());
            }
            let mut lookups = self.joins.iter().zip(&joined.matches);
            let found = lookups.find_map(|(join, rows)| Some((join.rows.column(place)?, rows)));
            let (values, rows) = found.expect("a formula reads only what is joined");
            Ok(take(values, rows, None)?)
        };
        formula.evaluate(joined.rows(), column, &Parameters::default())
    }

    /// Makes the next join, and returns the keys that were looked for. The rows whose keys belong to
    /// another slice are dropped.
    pub fn join(&self, joined: &mut Joined) -> Result<Vec<ArrayRef>> {
        let at = joined.matches.len();
        let join = &self.joins[at];
        let mut keys = Vec::new();
        for (probe, key) in join.probes.iter().zip(&join.rows.keys) {
            keys.push(cast(&self.evaluate(probe, joined)?, key.data_type())?);
        }
        if let Some(own) = join.slice.holds(&keys)? {
            joined.keep(own.values().set_indices())?;
            keys = keys.iter().map(|key| filter(key, &own)).try_collect()?;
        }
        let mut matches = join.index.probe(&one_key(&keys))?;
        if let Some(validity) = &join.validity {
            let pairs = (0u32..)
                .zip(&matches)
                .flat_map(|(row, &first)| join.index.same_key(first).map(move |m| (row, m)));
            let (rows, candidates): (Vec<u32>, Vec<u32>) = pairs.unzip();
            let (rows, candidates) = (UInt32Array::from(rows), UInt32Array::from(candidates));
            let mut pairs = joined.take(&rows)?;
            pairs.matches.push(candidates.clone());
            let is_valid = self.evaluate(validity, &pairs)?;
            matches.fill(0);
            for pair in is_valid
                .as_boolean()
                .iter()
                .positions(|valid| valid == Some(true))
            {
                let (row, candidate) = (rows.value(pair) as usize, candidates.value(pair));
                if std::mem::replace(&mut matches[row], candidate) != 0 {
                    return Err(duplicate(&self.model, at, &join.rows, candidate as usize)?
                        .hint("The validity ranges of one key must not overlap."));
                }
            }
        }
        joined.matches.push(matches.into());
        Ok(keys)
    }
}

impl StarJoin {
    fn load(
        cubes: &Cubes,
        model: &Model,
        at: usize,
        files: &FileList,
        slice: Slice,
    ) -> Result<Self> {
        let rows = LookupRows::read(cubes, model, at, files, slice)?;
        let join = &model.joins[at];
        let index = Lookup::new(&one_key(&rows.keys))?;
        if let Some(row) = index.duplicate().filter(|_| join.validity.is_empty()) {
            return Err(duplicate(model, at, &rows, row)?
                .hint("Remove the duplicate, or join on columns that are unique in the lookup."));
        }
        let probes = join
            .keys
            .iter()
            .map(|(earlier, _)| cubes.compile(model, earlier));
        let probes = probes.try_collect()?;
        let validity = cubes.compile_all(model, &join.validity)?;
        Ok(Self {
            rows,
            slice,
            index,
            probes,
            validity,
        })
    }
}

fn duplicate(model: &Model, join: usize, rows: &LookupRows, row: usize) -> Result<Error> {
    let names = model.joins[join]
        .keys
        .iter()
        .map(|(_, key)| model.sql_text(key))
        .join(", ");
    let values: Vec<_> = rows
        .keys
        .iter()
        .map(|key| to_text(key, row, model.options.time_zone))
        .try_collect()?;
    let (table, values) = (
        &model.tables[join + 1].name,
        values.iter().flatten().join(", "),
    );
    Ok(SqlState::UNIQUE_VIOLATION
        .error(format!(
            "lookup table \"{table}\" has a duplicate key ({names})=({values})"
        ))
        .detail("A fact row may match at most one row of a lookup, or it would be counted twice."))
}
