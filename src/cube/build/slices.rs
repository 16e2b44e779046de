//! Cuts lookups that do not fit in memory into slices, by a hash of their keys.
//!
//! The facts are then read once for each slice, and each row counts in the pass that has its key.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use itertools::Itertools;

use crate::cube::{Cubes, Model};
use crate::limits::MAX_BUILD_PASSES;
use crate::ops::fingerprints;
use crate::storage::FileList;
use crate::types::{Error, Result, SqlState};

/// About what a lookup row takes beside its columns: its key, its place in the index, and its codes.
const ROW_BYTES: usize = 64;

/// What every row takes once the passes are over, sliced or not: its digest, and its key as referred to.
const WHOLE_ROW_BYTES: usize = 24;

#[derive(Clone, Copy)]
pub struct Slice {
    index: u64,
    count: u64,
}

impl Slice {
    /// Which rows with these keys belong here, unless all do.
    pub fn holds(self, keys: &[ArrayRef]) -> Result<Option<BooleanArray>> {
        if self.count == 1 {
            return Ok(None);
        }
        let slice =
            |print: u64| ((print.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * self.count) >> 32;
        let prints = fingerprints(keys)?.into_iter();
        Ok(Some(
            prints.map(|print| slice(print) == self.index).collect(),
        ))
    }
}

/// For each pass, a slice of each lookup. Together those take a third of the build's memory at most.
pub fn passes(
    cubes: &Cubes,
    model: &Model,
    lookups: &[(usize, Arc<FileList>)],
) -> Result<Vec<Vec<Slice>>> {
    let sizes = lookups
        .iter()
        .map(|(join, files)| size(model, *join, files));
    let sizes: Vec<usize> = sizes.try_collect()?;
    let rows = lookups.iter().map(|(_, files)| files.rows());
    let whole = WHOLE_ROW_BYTES * rows.sum::<Result<u64>>()? as usize;
    if whole > cubes.memory_share() {
        return Err(too_large(model, whole));
    }
    let mut counts = vec![1; sizes.len()];
    loop {
        let slices = sizes.iter().zip(&counts).map(|(size, count)| size / count);
        match slices.clone().position_max() {
            Some(largest) if slices.sum::<usize>() > cubes.memory_share() / 3 => {
                counts[largest] += 1
            }
            _ => break,
        }
        if counts.iter().product::<usize>() > MAX_BUILD_PASSES {
            return Err(too_large(model, sizes.iter().sum()));
        }
    }
    let slices = |count: usize| {
        let count = count as u64;
        (0..count).map(move |index| Slice { index, count })
    };
    Ok(counts
        .into_iter()
        .map(slices)
        .multi_cartesian_product()
        .collect())
}

pub fn too_large(model: &Model, bytes: usize) -> Error {
    SqlState::OUT_OF_MEMORY
        .error(format!(
            "not enough memory to build cube \"{}\"",
            model.name()
        ))
        .detail(format!(
            "Its lookups alone take {}.",
            bytesize::ByteSize(bytes as u64)
        ))
        .hint("Start the server with a larger --memory-limit.")
}

/// The bytes that a whole lookup would take, going by its files' footers.
fn size(model: &Model, join: usize, files: &FileList) -> Result<usize> {
    let used = model.used_columns(join + 1);
    let fields = used.iter().map(|&at| model.schema.field(at));
    let widths = fields
        .clone()
        .map(|field| field.data_type().primitive_width().unwrap_or(16));
    let row = ROW_BYTES + widths.sum::<usize>();
    let texts = fields.filter(|field| !field.data_type().is_primitive());
    let texts = texts
        .filter_map(|field| model.tables[join + 1].column(field.name()))
        .collect_vec();
    let mut bytes = 0;
    for file in &files.files {
        bytes += row * file.rows()? as usize;
        for text in &texts {
            bytes += file.text_bytes(&text.stored)? as usize;
        }
    }
    Ok(bytes)
}
