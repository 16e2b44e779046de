//! `approx_count_distinct`, on a HyperLogLog sketch.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datasketches::hll::{HllSketch, HllType, HllUnion};

use super::call::Call;
use super::state::{Kind, State, unreadable};
use crate::sql::scalar::{Kernel, Term, plain};
use crate::types::{ColumnPrinter, Format, PgType, Result, Tz};

/// 2^14 registers give a standard error of 0.8% in at most 12 KiB.
const LOG_REGISTERS: u8 = 14;

pub fn plan(call: &Call) -> Result<Term> {
    let [value] = call.arguments()?;
    let sketch = Kind::Hll.of(call, &value.or_text()?.unpadded())?;
    Ok(plain!("hll_estimate", estimate).call(vec![sketch], PgType::Int8))
}

fn estimate(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let counts = args[0].as_binary::<i32>().iter().map(|bytes| {
        let sketch = bytes
            .map(HllSketch::deserialize)
            .transpose()
            .map_err(unreadable)?;
        // Unlike the plain estimate, this one does not depend on the order of the values.
        Ok(Some(sketch.map_or(0, |sketch| {
            sketch.composite_estimate().round() as i64
        })))
    });
    Ok(Arc::new(counts.collect::<Result<Int64Array>>()?))
}

#[derive(Debug)]
pub struct Hll(HllUnion);

impl Hll {
    pub fn new() -> Result<Self> {
        HllUnion::new(LOG_REGISTERS).map(Self).map_err(unreadable)
    }
}

/// Hashes as its bytes alone, whereas how a slice hashes may change with the compiler.
struct Bytes<'a>(&'a [u8]);

impl Hash for Bytes<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.0);
    }
}

impl State for Hll {
    fn update(&mut self, values: &ArrayRef) -> Result<()> {
        // The protocol's binary form is the same on every machine and for every Arrow layout.
        let printer = ColumnPrinter::new(values, Format::Binary, Tz::UTC)?;
        let mut bytes = Vec::new();
        for row in (0..values.len()).filter(|row| !printer.is_null(*row)) {
            bytes.clear();
            printer.write(row, &mut bytes);
            self.0.update_value(Bytes(&bytes));
        }
        Ok(())
    }

    fn merge(&mut self, bytes: &[u8]) -> Result<()> {
        self.0
            .update(&HllSketch::deserialize(bytes).map_err(unreadable)?);
        Ok(())
    }

    fn bytes(&self) -> Vec<u8> {
        self.0.serialize(HllType::Hll6)
    }

    fn size(&self) -> usize {
        self.0.estimated_size()
    }
}
