//! `COPY ... TO`, the client or a file.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::parquet::basic::Compression;
use futures::TryStreamExt;
use itertools::Itertools;
use tokio::task::{block_in_place, yield_now};

use super::RowWriter;
use super::copy_options::{CopyFormat, CopyOptions};
use crate::catalog::Relation;
use crate::exec::ddl::{check_distinct, check_storable};
use crate::exec::{Context, Outcome, Rows};
use crate::sql::statement::{Copy, CopyRows, quote};
use crate::storage::{Encoder, NewFile, cast_exactly, table_properties};
use crate::types::{ColumnPrinter, Result, SqlState, Tz};

/// Rows to send as `COPY` data.
pub struct CopyOut {
    pub rows: Rows,
    pub writer: RowWriter,
}

pub async fn copy_out(context: Context, copy: &Copy) -> Result<Outcome> {
    if copy.file.is_some() {
        context.check_files(true)?;
    }
    let rows = match &copy.rows {
        CopyRows::Query(query) => context.run_query(query, &[], &[])?,
        CopyRows::Table(name, columns) => {
            if let Some(Relation::View(_)) = context.named(name) {
                return Err(SqlState::WRONG_OBJECT_TYPE
                    .error(format!("cannot copy from view \"{name}\""))
                    .hint("Use COPY (SELECT ...) TO."));
            }
            check_distinct(columns.iter())?;
            let list = match columns.is_empty() {
                true => "*".to_owned(),
                false => columns.iter().map(|column| quote(column)).join(", "),
            };
            context.run_query(&format!("SELECT {list} FROM {}", name.quoted()), &[], &[])?
        }
    };
    let names = rows.columns.iter().map(|column| &column.name).collect_vec();
    let options = CopyOptions::of(copy, &names)?;
    if matches!(options.format, CopyFormat::Json | CopyFormat::Parquet) {
        check_distinct(names.into_iter())?;
    }
    let writer = RowWriter::new(&options, rows.columns.clone())?;
    let Some(path) = &options.path else {
        return Ok(Outcome::CopyOut(CopyOut { rows, writer }));
    };
    let mut file = context.database.store.allowed.create(path)?;
    let count = match options.format {
        CopyFormat::Parquet => write_parquet(rows, &mut file).await?,
        _ => write_lines(rows, writer, context.zone, &mut file).await?,
    };
    block_in_place(|| file.publish())?;
    Ok(Outcome::Done(format!("COPY {count}")))
}

/// Passes on each batch, on a thread that may block, and counts the rows.
async fn each_batch(
    mut rows: Rows,
    mut write: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<usize> {
    let mut count = 0;
    while let Some(batch) = rows.batches.try_next().await? {
        block_in_place(|| write(&batch))?;
        count += batch.num_rows();
        // Batches that are always ready would otherwise leave no chance to cancel.
        yield_now().await;
    }
    Ok(count)
}

async fn write_lines(
    rows: Rows,
    mut writer: RowWriter,
    zone: Tz,
    file: &mut NewFile,
) -> Result<usize> {
    let (columns, formats, mut out) = (rows.columns.clone(), writer.formats(), writer.header());
    let count = each_batch(rows, |batch| {
        let printers = ColumnPrinter::of_batch(batch, &columns, &formats, zone)?;
        (0..batch.num_rows()).for_each(|row| writer.write(&printers, row, &mut out));
        file.write_all(&out)?;
        out.clear();
        Ok(())
    })
    .await?;
    out.extend(writer.trailer());
    file.write_all(&out)?;
    Ok(count)
}

async fn write_parquet(rows: Rows, file: &mut NewFile) -> Result<usize> {
    let mut fields = Vec::new();
    for column in rows.columns.iter() {
        check_storable(&column.name, column.pg_type)?;
        fields.push(column.pg_type.field(&column.name, true));
    }
    let schema = Arc::new(Schema::new(fields));
    // Every reader of Parquet has Snappy.
    let properties = table_properties(&schema)
        .into_builder()
        .set_compression(Compression::SNAPPY);
    let mut encoder = Encoder::new(file, schema.clone(), properties.build())?;
    let count = each_batch(rows, |batch| {
        let cast = |(array, field): (&ArrayRef, &FieldRef)| cast_exactly(array, field.data_type());
        let arrays = batch
            .columns()
            .iter()
            .zip(schema.fields())
            .map(cast)
            .try_collect()?;
        encoder.write(&RecordBatch::try_new(schema.clone(), arrays)?)
    })
    .await?;
    block_in_place(|| encoder.finish())?;
    Ok(count)
}
