//! Reads a Parquet file for `COPY`. Its columns are matched to the table's by name.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::Field;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use itertools::Itertools;
use std::sync::Arc;

use crate::limits::REWRITE_BATCH_ROWS;
use crate::storage::text::{Request, Wanted, find_name, missing_column};
use crate::storage::{DataFile, holds};
use crate::types::{ColumnParser, ColumnPrinter, Format, PgType, Result, Tz, utf8};

/// The requested columns, a batch at a time. This blocks.
pub(super) fn read_parquet(
    file: &Arc<DataFile>,
    request: Request,
) -> Result<impl Iterator<Item = Result<Vec<ArrayRef>>> + use<>> {
    let metadata =
        ArrowReaderMetadata::try_new(Arc::new(file.open()?.footer()?), ArrowReaderOptions::new())?;
    let names = metadata
        .schema()
        .fields()
        .iter()
        .map(|field| field.name())
        .collect_vec();
    let place = |column: &Wanted| {
        find_name(&column.name, &names)?.ok_or_else(|| missing_column(&column.name, &names))
    };
    let places: Vec<_> = request.columns.iter().map(place).try_collect()?;
    let mask = ProjectionMask::roots(metadata.parquet_schema(), places.iter().copied());
    let names = places
        .iter()
        .map(|place| names[*place].clone())
        .collect_vec();
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.open()?, metadata);
    let batches = reader
        .with_projection(mask)
        .with_batch_size(REWRITE_BATCH_ROWS)
        .build()?;
    let file = file.clone();
    Ok(batches.map(move |batch| {
        // Opening it fails if it has changed since it was named.
        file.open()?;
        let batch = batch?;
        let column = |(column, name): (&Wanted, &String)| {
            let (place, schema) = (batch.schema_ref().index_of(name)?, batch.schema_ref());
            assign(
                batch.column(place),
                schema.field(place),
                column.pg_type,
                request.zone,
            )
            .map_err(|error| {
                let detail = error.detail.clone().unwrap_or_default();
                error.detail(
                    format!("{}, column {}. {detail}", request.subject, column.name).trim_end(),
                )
            })
        };
        request.columns.iter().zip(&names).map(column).collect()
    }))
}

/// Values of another type go by way of their text, so they are checked and rounded as CSV's are.
fn assign(array: &ArrayRef, field: &Field, to: PgType, zone: Tz) -> Result<ArrayRef> {
    if PgType::of_field(field).is_some_and(|from| holds(to, from)) {
        return Ok(array.clone());
    }
    let printer = ColumnPrinter::new(array, Format::Text, zone)?;
    let (mut parser, mut text) = (ColumnParser::new(to, zone), Vec::new());
    for row in 0..array.len() {
        if printer.is_null(row) {
            parser.push_null();
        } else {
            text.clear();
            printer.write(row, &mut text);
            parser.push_text(utf8(&text)?)?;
        }
    }
    Ok(parser.finish())
}
