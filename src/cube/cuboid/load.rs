//! Decodes a cuboid's file, one column of one block at a time.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::compute::cast;

use super::Domain;
use crate::catalog::Part;
use crate::cube::Model;
use crate::cube::measure::{Kind, State, Values};
use crate::ops::Codes;
use crate::storage::{Blocks, Store};
use crate::types::{Error, Result, SqlState};

fn lacks(name: &str) -> Error {
    SqlState::DATA_CORRUPTED
        .error(format!("a cube's file has no column \"{name}\""))
        .hint("Run BUILD CUBE with FORCE.")
}

/// A block of a column that a file must have.
pub(super) fn required(blocks: &Blocks, name: &str, block: usize) -> Result<ArrayRef> {
    blocks.column(name, block)?.ok_or_else(|| lacks(name))
}

/// A dimension's values in a part. Every cuboid with that dimension has the same, since each counts
/// the same fact rows, so the smallest is read.
pub fn read_domain(store: &Store, model: &Model, part: &Part, at: usize) -> Result<Domain> {
    let (dimension, is_join) = (&model.dimensions[at], at >= model.declared());
    let layout = model
        .layout(part.layout)
        .map(|layout| &model.layouts[layout]);
    let holders = layout
        .into_iter()
        .flat_map(|layout| layout.cuboids.iter().zip(&part.cuboids));
    let holders = holders.filter(|(cuboid, _)| is_join || cuboid.set.contains(at));
    let (cuboid, file) = holders
        .min_by_key(|(_, file)| file.rows)
        .ok_or_else(|| lacks(&dimension.column))?;
    let blocks = store.blocks(&file.file)?;
    // A join that matched every row has no column.
    if is_join && !blocks.has(&dimension.column) {
        return Ok(Domain::new(
            Arc::new(BooleanArray::from(vec![Some(true), None])),
            false,
        ));
    }
    let is_sorted = cuboid.dimensions[..cuboid.sorted].first() == Some(&at);
    let pieces = (0..blocks.count()).map(|block| required(&blocks, &dimension.column, block));
    Domain::of(pieces, &dimension.data_type, is_sorted)
}

/// A block's codes for a dimension, whose values in the part are `domain`.
pub fn read_codes(blocks: &Blocks, block: usize, name: &str, domain: &Domain) -> Result<Codes> {
    if domain.used == (0..1) {
        return Ok(Codes::Zero);
    }
    domain.codes(&required(blocks, name, block)?)
}

pub fn read_state(blocks: &Blocks, block: usize, state: &State) -> Result<Values> {
    let mut array = blocks.column(&state.column, block)?;
    if matches!(state.kind, Kind::Merged { .. }) {
        array = array
            .map(|array| cast(&array, &state.data_type))
            .transpose()?;
    }
    state
        .stored_values(array)?
        .ok_or_else(|| lacks(&state.column))
}
