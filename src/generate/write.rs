//! Writes a generated table as Parquet, making and encoding a row group on each core.

use std::path::{Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves,
};
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::rows::Table;
use crate::storage::NewFile;
use crate::types::Result;

/// A finished file.
#[derive(Debug)]
pub struct Written {
    pub path: PathBuf,
    pub rows: u64,
}

/// The file gets its name only once it is whole, so a crash leaves at most a hidden temporary file.
pub(super) fn write_table(table: &Table, seed: u64, folder: &Path) -> Result<Written> {
    let path = folder.join(format!("{}.parquet", table.name));
    let mut file = NewFile::create(path.clone(), crate::storage::Compression::None)?;
    let no_rows = (table.make)(0..0, &mut SmallRng::seed_from_u64(seed));
    let schema = RecordBatch::try_from_iter(no_rows)?.schema();
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let writer = ArrowWriter::try_new(&mut file, schema, Some(properties.build()))?;
    let (mut writer, encoders) = writer.into_serialized_writer()?;

    let groups: Vec<u64> = (0..table.units.div_ceil(table.units_per_group)).collect();
    // Only one wave of encoded groups is in memory at a time.
    for wave in groups.chunks(4 * rayon::current_num_threads()) {
        let encoded = wave
            .par_iter()
            .map(|&group| encode(&make_group(table, seed, group)?, group, &encoders));
        for columns in encoded.collect::<Result<Vec<_>>>()? {
            let mut group = writer.next_row_group()?;
            for column in columns {
                column.append_to_row_group(&mut group)?;
            }
            group.close()?;
        }
    }
    let rows = writer.close()?.file_metadata().num_rows() as u64;
    file.publish()?;
    Ok(Written { path, rows })
}

/// Each group has random numbers of its own, so it does not matter which core makes it or when.
fn make_group(table: &Table, seed: u64, group: u64) -> Result<RecordBatch> {
    let stream = format!("{} {group}", table.name);
    let mut random = SmallRng::seed_from_u64(xxh3_64_with_seed(stream.as_bytes(), seed));
    let start = group * table.units_per_group;
    let units = start..table.units.min(start + table.units_per_group);
    Ok(RecordBatch::try_from_iter((table.make)(
        units,
        &mut random,
    ))?)
}

fn encode(
    batch: &RecordBatch,
    group: u64,
    encoders: &ArrowRowGroupWriterFactory,
) -> Result<Vec<ArrowColumnChunk>> {
    let encoders = encoders.create_column_writers(group as usize)?;
    itertools::izip!(encoders, batch.schema_ref().fields(), batch.columns())
        .map(|(mut encoder, field, column)| {
            for leaf in compute_leaves(field, column)? {
                encoder.write(&leaf)?;
            }
            Ok(encoder.close()?)
        })
        .collect()
}
