//! Arrow values of any type as keys: 64-bit integers where they fit, bytes otherwise.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::sql::comparable_bytes;
use crate::types::Result;

/// The values as integers in the same order, for the types that have such a form.
/// What stands in a NULL's place is arbitrary.
pub fn integers(array: &dyn Array) -> Option<Vec<i64>> {
    fn widen<T: ArrowNativeType>(array: &dyn Array, to: impl Fn(T) -> i64) -> Vec<i64> {
        let data = array.to_data();
        let values = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
        values.iter().map(|&value| to(value)).collect()
    }
    Some(match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
        DataType::Int16 => widen::<i16>(array, i64::from),
        DataType::Int32 | DataType::Date32 => widen::<i32>(array, i64::from),
        DataType::Int64 | DataType::Time64(_) | DataType::Timestamp(..) => {
            widen::<i64>(array, |value| value)
        }
        DataType::Decimal128(..=18, _) => widen::<i128>(array, |value| value as i64),
        _ => return None,
    })
}

/// Calls `visit` with bytes for each row that are equal just when the values are.
pub fn each_bytes(array: &ArrayRef, mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
    if let Some(text) = array.as_string_view_opt() {
        text.bytes_iter()
            .enumerate()
            .for_each(|(row, bytes)| visit(row, bytes));
        return Ok(());
    }
    comparable_bytes(array)?
        .iter()
        .enumerate()
        .for_each(|(row, bytes)| visit(row, bytes.data()));
    Ok(())
}

/// A 64-bit digest of each row of `columns` that is the same in every process.
/// A lone integer is its own digest, so that dense keys stay dense.
pub fn fingerprints(columns: &[ArrayRef]) -> Result<Vec<u64>> {
    const NULL: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut combined: Option<Vec<u64>> = None;
    for column in columns {
        let mut digests = vec![0; column.len()];
        match integers(column) {
            Some(values) => digests
                .iter_mut()
                .zip(&values)
                .for_each(|(d, &v)| *d = v as u64),
            None => each_bytes(column, |row, bytes| digests[row] = xxh3_64(bytes))?,
        }
        if let Some(nulls) = column.logical_nulls() {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| digests[row] = NULL);
        }
        for (digest, &seed) in digests.iter_mut().zip(combined.iter().flatten()) {
            *digest = xxh3_64_with_seed(&digest.to_le_bytes(), seed);
        }
        combined = Some(digests);
    }
    Ok(combined.unwrap_or_default())
}
