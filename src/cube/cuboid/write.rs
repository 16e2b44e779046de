//! Writes cuboids as Parquet files of values, which any tool can read.
//!
//! Files go to a staging area, so a crash leaves only garbage that the sweep removes.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::metadata::SortingColumn;
use datafusion::parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder,
};
use itertools::Itertools;

use crate::catalog::CuboidFile;
use crate::cube::measure::{State, Values};
use crate::limits::CUBOID_BLOCK_ROWS;
use crate::ops::{Codes, Rows};
use crate::storage::{Chunk, Coded, Staging};
use crate::types::Result;

const BATCH_ROWS: usize = 1 << 14;

/// Settings for `fields`, of which the first `coded` have few distinct values.
pub(super) fn properties(fields: &[Field], coded: usize) -> WriterPropertiesBuilder {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_row_count(Some(CUBOID_BLOCK_ROWS))
        .set_offset_index_disabled(true)
        .set_write_batch_size(BATCH_ROWS);
    for field in &fields[..coded] {
        let column = field.name().as_str().into();
        properties = properties.set_column_statistics_enabled(column, EnabledStatistics::Chunk);
    }
    for field in &fields[coded..] {
        properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        if matches!(
            field.data_type(),
            DataType::Int64 | DataType::Decimal128(18, _)
        ) {
            properties = properties
                .set_column_encoding(field.name().as_str().into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    properties
}

/// Writes `rows` of a sorted cuboid. Each dimension is its name, its values and each row's code.
pub fn write_cuboid(
    staging: &Staging,
    dimensions: &[(&str, &ArrayRef, &Codes)],
    states: &[(&State, &Values)],
    rows: Range<usize>,
) -> Result<CuboidFile> {
    let stored = states
        .iter()
        .filter_map(|(state, values)| Some((state, values, state.stored_type(values)?)));
    let stored = stored.collect_vec();
    let field = |(name, values, _): &(&str, &ArrayRef, _)| {
        Field::new(*name, values.data_type().clone(), true)
    };
    let mut fields = dimensions.iter().map(field).collect_vec();
    fields.extend(stored.iter().map(|(state, values, data_type)| {
        Field::new(
            &state.column,
            data_type.clone(),
            matches!(values, Values::Arrow(_)),
        )
    }));
    let order = (0..dimensions.len() as i32).map(|column_idx| SortingColumn {
        column_idx,
        descending: false,
        nulls_first: false,
    });
    let properties =
        properties(&fields, dimensions.len()).set_sorting_columns(Some(order.collect()));
    let mut writer = staging.writer(Arc::new(Schema::new(fields)), properties.build())?;
    for start in rows.clone().step_by(CUBOID_BLOCK_ROWS) {
        crate::priority::give_way();
        let block = Rows::Range(start..rows.end.min(start + CUBOID_BLOCK_ROWS));
        let dimensions = dimensions
            .iter()
            .map(|(_, values, codes)| chunk(values, codes.gather(&block)));
        let states = stored
            .iter()
            .map(|(_, values, data_type)| values.to_arrow(&block, data_type).map(Chunk::Values));
        writer.write_group(dimensions.chain(states).try_collect()?)?;
    }
    let (file, rows, bytes) = writer.finish()?;
    Ok(CuboidFile { file, rows, bytes })
}

/// A block of a dimension, whose `values` ascend and end with NULL.
fn chunk(values: &ArrayRef, mut codes: Vec<u32>) -> Result<Chunk> {
    let (least, greatest) = codes
        .iter()
        .fold((u32::MAX, 0), |(least, greatest), &code| {
            (code.min(least), code.max(greatest))
        });
    if (greatest - least) as usize > 4 * CUBOID_BLOCK_ROWS {
        return Ok(Chunk::Values(take(
            values,
            &UInt32Array::from(codes),
            None,
        )?));
    }
    let (mut places, mut used) = (vec![0; (greatest - least) as usize + 1], Vec::new());
    codes
        .iter()
        .for_each(|&code| places[(code - least) as usize] = 1);
    for (code, place) in (least..).zip(&mut places).filter(|(_, place)| **place == 1) {
        *place = used.len() as u32;
        used.push(code);
    }
    codes
        .iter_mut()
        .for_each(|code| *code = places[(*code - least) as usize]);
    used.pop_if(|last| *last as usize + 1 == values.len());
    let values = take(values, &UInt32Array::from(used), None)?;
    Ok(Chunk::Coded(Coded { values, codes }))
}
