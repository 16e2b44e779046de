//! Reads ORC files. A stripe is a row group.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, Schema, SchemaRef, TimestampMicrosecondType,
};
use datafusion::arrow::error::ArrowError;
use datafusion::parquet::file::reader::Length;
use itertools::Itertools;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::error::OrcError;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::Stripe;
use orc_rust::{ArrowSchemaOptions, TimestampPrecision};

use super::open::Stream;
use super::read::Batches;
use super::{ColumnBounds, OpenFile, cast_exactly};
use crate::backend::REQUEST_BYTES;
use crate::types::{Error, Result, SqlState};

/// Nanoseconds since 1970: the one type in which the library gives every timestamp.
const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

#[derive(Debug)]
pub(super) struct OrcFooter {
    metadata: FileMetadata,
    schema: SchemaRef,
}

impl OrcFooter {
    pub fn read(file: &OpenFile) -> Result<Self> {
        let metadata = read_metadata(&mut file.clone()).map_err(|error| damaged(file, &error))?;
        let options =
            ArrowSchemaOptions::new().with_timestamp_precision(TimestampPrecision::Microsecond);
        let root = metadata.root_data_type();
        let schema = root.create_arrow_schema_with_options(&Default::default(), options);
        Ok(Self {
            schema: Arc::new(schema),
            metadata,
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub fn rows(&self) -> Vec<u64> {
        let stripes = self.metadata.stripe_metadatas().iter();
        stripes.map(|stripe| stripe.number_of_rows()).collect()
    }

    /// Only of integers and dates. Writers have disagreed about the bounds of the other types.
    pub fn bounds(&self, name: &str, to: &DataType) -> Result<Option<ColumnBounds>> {
        let columns = self.metadata.root_data_type().children();
        let Some(at) = columns.iter().position(|column| column.name() == name) else {
            return Ok(None);
        };
        let (index, stripes) = (
            columns[at].data_type().column_index(),
            self.metadata.stripe_metadatas(),
        );
        let known = stripes
            .iter()
            .map(|stripe| stripe.column_statistics().get(index));
        let ends = known.clone().map(|known| match known?.type_statistics()? {
            TypeStatistics::Integer { min, max, .. } => Some([*min, *max]),
            TypeStatistics::Date { min, max } => Some([i64::from(*min), i64::from(*max)]),
            _ => None,
        });
        let end = |side: usize| {
            let values = ends.clone().map(|ends| Some(ends?[side]));
            let values: ArrayRef = match self.schema.field(at).data_type() {
                DataType::Date32 => {
                    Arc::new(values.map(|day| Some(day? as i32)).collect::<Int32Array>())
                }
                _ => Arc::new(values.collect::<Int64Array>()),
            };
            cast_exactly(&values, to)
        };
        if ends.clone().all(|ends| ends.is_none()) {
            return Ok(None);
        }
        let nulls = known.zip(stripes).map(|(known, stripe)| {
            stripe
                .number_of_rows()
                .checked_sub(known?.number_of_values())
        });
        Ok(Some(ColumnBounds {
            least: end(0)?,
            greatest: end(1)?,
            nulls: nulls.collect(),
        }))
    }

    /// The columns with these `names` of one stripe.
    pub fn stripe(
        &self,
        file: &OpenFile,
        index: usize,
        names: &[&str],
        batch_rows: usize,
    ) -> Result<Batches> {
        let (root, info) = (
            self.metadata.root_data_type(),
            &self.metadata.stripe_metadatas()[index],
        );
        let whole = info.offset()..info.footer_offset() + info.footer_length();
        if whole.end - whole.start <= REQUEST_BYTES {
            file.fetch_ahead(Vec::from([whole]))?;
        }
        let fields = self
            .schema
            .fields()
            .iter()
            .filter(|field| names.contains(&field.name().as_str()));
        let wanted = Arc::new(Schema::new(fields.cloned().collect_vec()));
        let decoded = wanted.fields().iter().map(|field| match field.data_type() {
            DataType::Timestamp(..) => Field::new(field.name(), NANOSECONDS, true),
            other => Field::new(field.name(), other.clone(), true),
        });
        let decoded = Arc::new(Schema::new(decoded.collect_vec()));
        let projected = root.project(&ProjectionMask::named_roots(root, names));
        let batches = Stripe::new(&mut file.clone(), &self.metadata, &projected, info)
            .and_then(|stripe| NaiveStripeDecoder::new(stripe, decoded, batch_rows))
            .map_err(|error| damaged(file, &error))?;
        let file = file.clone();
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch.map_err(|error| damaged(&file, &error))?;
            let columns = batch.columns().iter().zip(wanted.fields());
            let columns = columns.map(|(column, field)| match field.data_type() {
                DataType::Timestamp(_, zone) => microseconds(column, zone.clone()),
                _ => Ok(column.clone()),
            });
            Ok(RecordBatch::try_new(
                wanted.clone(),
                columns.try_collect()?,
            )?)
        })))
    }
}

fn microseconds(nanoseconds: &ArrayRef, zone: Option<Arc<str>>) -> Result<ArrayRef> {
    let cut = |value: i128| {
        i64::try_from(value.div_euclid(1000))
            .map_err(|_| ArrowError::ArithmeticOverflow("timestamp out of range".into()))
    };
    let values = nanoseconds.as_primitive::<Decimal128Type>();
    Ok(Arc::new(
        values
            .try_unary::<_, TimestampMicrosecondType, _>(cut)?
            .with_timezone_opt(zone),
    ))
}

fn damaged(file: &OpenFile, error: &OrcError) -> Error {
    file.explain(SqlState::DATA_CORRUPTED.error(error.to_string()))
}

impl ChunkReader for OpenFile {
    type T = Stream;

    fn len(&self) -> u64 {
        Length::len(self)
    }

    fn get_read(&self, start: u64) -> io::Result<Stream> {
        Ok(self.stream(start))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.read(start..start.saturating_add(length))
            .map_err(io::Error::other)
    }
}
