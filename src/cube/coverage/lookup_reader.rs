//! Reads a lookup table as a cube does: the columns that it uses, and the values of the join's keys.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::SchemaRef;
use itertools::Itertools;

use crate::catalog::Table;
use crate::cube::{Cubes, Model};
use crate::ops::{Formula, Parameters};
use crate::storage::{FileList, TableReader};
use crate::types::Result;

const BATCH_ROWS: usize = 1 << 16;

pub struct LookupReader<'a> {
    table: &'a Table,
    /// The columns' places in the cube's schema.
    pub used: Vec<usize>,
    pub schema: SchemaRef,
    pub keys: Vec<Formula>,
}

impl<'a> LookupReader<'a> {
    pub fn new(cubes: &Cubes, model: &'a Model, join: usize, used: Vec<usize>) -> Result<Self> {
        let keys = model.joins[join].keys.iter();
        let keys = keys.map(|(_, key)| cubes.compile(model, key));
        Ok(Self {
            table: &model.tables[join + 1],
            schema: model.schema.as_arrow().project(&used)?.into(),
            keys: keys.try_collect()?,
            used,
        })
    }

    /// Gives `visit` the columns and the keys of some rows at a time.
    pub fn read(
        &self,
        files: &FileList,
        mut visit: impl FnMut(&[ArrayRef], &[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        for file in &files.files {
            file.check_columns(&self.table.columns)?;
            for batch in TableReader::new(file, self.table, self.schema.clone(), None, BATCH_ROWS)?
            {
                let batch = batch?;
                let column = |place| {
                    let at = self.used.iter().position(|&at| at == place);
                    Ok(batch
                        .column(at.expect("the cube uses its keys' columns"))
                        .clone())
                };
                let keys = self.keys.iter();
                let keys =
                    keys.map(|key| key.evaluate(batch.num_rows(), column, &Parameters::default()));
                visit(batch.columns(), &keys.collect::<Result<Vec<_>>>()?)?;
            }
        }
        Ok(())
    }
}
