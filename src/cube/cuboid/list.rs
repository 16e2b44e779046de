//! Files of one column: a distinct count's values, and the keys that a segment referred to.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use itertools::Itertools;

use super::load::required;
use super::write::properties;
use crate::catalog::FileName;
use crate::ops::integers;
use crate::storage::{Staging, Store};
use crate::types::Result;

const COLUMN: &str = "value";

/// The file is staged, so a crash leaves only garbage.
pub fn write_list(
    staging: &Staging,
    data_type: &DataType,
    values: impl IntoIterator<Item = Result<ArrayRef>>,
) -> Result<FileName> {
    let fields = vec![Field::new(COLUMN, data_type.clone(), true)];
    let properties = properties(&fields, 0).build();
    let schema = Arc::new(Schema::new(fields));
    let mut writer = staging.writer(schema.clone(), properties)?;
    for piece in values {
        writer.write(&RecordBatch::try_new(schema.clone(), vec![piece?])?)?;
    }
    Ok(writer.finish()?.0)
}

/// The values of these files in turn, a block at a time.
pub(super) fn read_lists<'a>(
    store: &'a Store,
    files: impl IntoIterator<Item = &'a FileName> + 'a,
    data_type: &'a DataType,
) -> impl Iterator<Item = Result<ArrayRef>> + 'a {
    let read = move |file: &FileName| -> Result<_> {
        let blocks = store.blocks(file)?;
        Ok((0..blocks.count())
            .map(move |block| Ok(cast(&required(&blocks, COLUMN, block)?, data_type)?)))
    };
    files
        .into_iter()
        .map(read)
        .flatten_ok()
        .map(Result::flatten)
}

/// The sorted fingerprints of the lookup keys that a segment referred to.
pub fn load_keys(store: &Store, file: &FileName) -> Result<Vec<i64>> {
    let mut keys = Vec::new();
    for piece in read_lists(store, [file], &DataType::Int64) {
        keys.extend(integers(&piece?).unwrap_or_default());
    }
    Ok(keys)
}
