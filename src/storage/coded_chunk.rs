//! Writes a Parquet column chunk straight from a dictionary and its codes.
//!
//! The library takes only values, and hashes each to find the same codes again. That would be the
//! largest cost of writing a cuboid.

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::parquet::basic::{Compression, Encoding, Type};
use datafusion::parquet::column::page::{CompressedPage, Page, PageWriter};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use datafusion::parquet::file::statistics::Statistics;
use datafusion::parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use datafusion::parquet::schema::types::ColumnDescPtr;
use itertools::Itertools;

use crate::types::Result;

/// Longer text goes to the library, which cuts its bounds and keeps its pages small.
const MOST_TEXT_BYTES: u32 = 64;

/// A run of fewer equal codes is packed with its neighbours.
const RUN_CODES: usize = 16;

/// A nullable column of no more than 65,536 rows.
pub struct Coded {
    /// The values that the rows have, ascending and without NULL.
    pub values: ArrayRef,
    /// For each row its place in `values`, or their number for NULL.
    pub codes: Vec<u32>,
}

impl Coded {
    /// The chunk and its description, unless the values are of a kind that is left to the library.
    pub(super) fn encode(
        &self,
        column: &ColumnDescPtr,
    ) -> Result<Option<(Bytes, ColumnCloseResult)>> {
        let (count, rows) = (self.values.len() as u32, self.codes.len());
        let nulls = self.codes.iter().filter(|&&code| code == count).count();
        let Some((dictionary, statistics)) = self.dictionary(column.physical_type(), nulls as u64)
        else {
            return Ok(None);
        };
        let (mut data, width) = (vec![0; 4], count.next_power_of_two().ilog2().max(1));
        hybrid(
            &self
                .codes
                .iter()
                .map(|&code| u32::from(code != count))
                .collect_vec(),
            1,
            &mut data,
        );
        let levels = data.len() as u32 - 4;
        data[..4].copy_from_slice(&levels.to_le_bytes());
        data.push(width as u8);
        match nulls {
            0 => hybrid(&self.codes, width, &mut data),
            _ => hybrid(
                &self
                    .codes
                    .iter()
                    .copied()
                    .filter(|&code| code != count)
                    .collect_vec(),
                width,
                &mut data,
            ),
        }

        let compress = |bytes: &[u8]| {
            snap::raw::Encoder::new()
                .compress_vec(bytes)
                .map_err(std::io::Error::from)
        };
        let dictionary_page = Page::DictionaryPage {
            buf: compress(&dictionary)?.into(),
            num_values: count,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let data_page = Page::DataPage {
            buf: compress(&data)?.into(),
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let mut out = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut out);
        let first = pages.write_page(CompressedPage::new(dictionary_page, dictionary.len()))?;
        let second = pages.write_page(CompressedPage::new(data_page, data.len()))?;
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![
                Encoding::PLAIN,
                Encoding::RLE,
                Encoding::RLE_DICTIONARY,
            ])
            .set_total_compressed_size((first.compressed_size + second.compressed_size) as i64)
            .set_total_uncompressed_size(
                (first.uncompressed_size + second.uncompressed_size) as i64,
            )
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(second.offset as i64)
            .set_statistics(statistics);
        let close = ColumnCloseResult {
            bytes_written: first.bytes_written + second.bytes_written,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok(Some((out.into_inner()?.into(), close)))
    }

    /// The values in Parquet's plain encoding, and their bounds.
    fn dictionary(&self, physical: Type, nulls: u64) -> Option<(Vec<u8>, Statistics)> {
        let (last, nulls) = (self.values.len().checked_sub(1)?, Some(nulls));
        if let Some(text) = self.values.as_string_view_opt() {
            let plain = text.bytes_iter().flat_map(|bytes| {
                (bytes.len() as u32)
                    .to_le_bytes()
                    .into_iter()
                    .chain(bytes.iter().copied())
            });
            let [least, greatest] = [0, last].map(|at| Some(text.value(at).into()));
            let is_short = text.lengths().all(|length| length <= MOST_TEXT_BYTES);
            return is_short.then(|| {
                (
                    plain.collect(),
                    Statistics::byte_array(least, greatest, None, nulls, false),
                )
            });
        }
        let is_whole =
            self.values.data_type().is_integer() || self.values.data_type().is_temporal();
        let wide = cast(&self.values, &DataType::Int64)
            .ok()
            .filter(|_| is_whole)?;
        let wide = wide.as_primitive::<Int64Type>().values();
        let (least, greatest) = (wide[0], wide[last]);
        Some(match physical {
            Type::INT32 => (
                wide.iter()
                    .flat_map(|&value| (value as i32).to_le_bytes())
                    .collect(),
                Statistics::int32(
                    Some(least as i32),
                    Some(greatest as i32),
                    None,
                    nulls,
                    false,
                ),
            ),
            Type::INT64 => (
                wide.iter().flat_map(|value| value.to_le_bytes()).collect(),
                Statistics::int64(Some(least), Some(greatest), None, nulls, false),
            ),
            _ => return None,
        })
    }
}

/// Appends codes of at most 16 bits in Parquet's hybrid of run lengths and bit packing.
fn hybrid(codes: &[u32], width: u32, out: &mut Vec<u8>) {
    let header = |mut number: usize, out: &mut Vec<u8>| {
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    };
    let starts_run = |at: usize| {
        codes
            .get(at..at + RUN_CODES)
            .is_some_and(|some| some.iter().all_equal())
    };
    let mut at = 0;
    while at < codes.len() {
        if starts_run(at) {
            let length = codes[at..]
                .iter()
                .take_while(|&&code| code == codes[at])
                .count();
            header(length << 1, out);
            out.extend(&codes[at].to_le_bytes()[..width.div_ceil(8) as usize]);
            at += length;
            continue;
        }
        // Packed codes come in eights, and only the last eight may be padded.
        let end = (at..codes.len())
            .step_by(8)
            .find(|&at| starts_run(at))
            .unwrap_or(codes.len());
        header((end - at).div_ceil(8) << 1 | 1, out);
        for eight in codes[at..end].chunks(8) {
            let packed = eight
                .iter()
                .rev()
                .fold(0, |packed, &code| packed << width | u128::from(code));
            out.extend_from_slice(&packed.to_le_bytes()[..width as usize]);
        }
        at = end;
    }
}
