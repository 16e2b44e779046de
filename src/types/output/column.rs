//! Chooses the writer for a column once, so that each cell costs one call.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type, Float32Type,
    Float64Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNanoType, Time64MicrosecondType,
    TimeUnit, TimestampMicrosecondType,
};

use super::{array, datetime, number};
use crate::types::calendar::{BINARY_EPOCH, DAY};
use crate::types::{Format, Formats, PgType, Reg, Result, ResultColumn, SqlState, Tz, utf8};

pub(super) type Writer = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync>;

/// Writes the values of one array.
pub struct ColumnPrinter {
    writer: Writer,
    nulls: Option<NullBuffer>,
}

impl ColumnPrinter {
    /// A printer for the type that [`PgType::from_arrow`] gives the array.
    pub fn new(array: &ArrayRef, format: Format, zone: Tz) -> Result<Self> {
        let data_type = array.data_type();
        let pg_type = PgType::from_arrow(data_type).ok_or_else(|| {
            SqlState::FEATURE_NOT_SUPPORTED
                .error(format!("values of type {data_type} cannot be shown"))
        })?;
        Self::of_type(array, pg_type, format, zone)
    }

    /// A printer for values of type `pg_type`.
    pub fn of_type(array: &ArrayRef, pg_type: PgType, format: Format, zone: Tz) -> Result<Self> {
        let data_type = array.data_type();
        let readable = matches!(
            (data_type, pg_type),
            (DataType::Utf8, PgType::Text | PgType::Varchar(_))
                | (
                    DataType::Timestamp(TimeUnit::Microsecond, _),
                    PgType::Timestamp | PgType::Timestamptz
                )
        );
        if !readable && *data_type != pg_type.arrow() {
            let strict = CastOptions {
                safe: false,
                ..CastOptions::default()
            };
            return Self::of_type(
                &cast_with_options(array, &pg_type.arrow(), &strict)?,
                pg_type,
                format,
                zone,
            );
        }
        let writer = match format {
            Format::Text => text_writer(array, pg_type, zone)?,
            Format::Binary => binary_writer(array, pg_type)?,
        };
        Ok(Self {
            writer,
            nulls: array.nulls().cloned(),
        })
    }

    /// A printer for each column of a result.
    pub fn of_batch(
        batch: &RecordBatch,
        columns: &[ResultColumn],
        formats: &Formats,
        zone: Tz,
    ) -> Result<Vec<Self>> {
        let columns = batch.columns().iter().zip(columns).enumerate();
        columns
            .map(|(at, (array, column))| {
                Self::of_type(array, column.pg_type, formats.get(at), zone)
            })
            .collect()
    }

    /// Whether a row has no value to write.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends the value of a row that is not NULL.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        (self.writer)(row, out);
    }

    /// Appends a row's value after its length in four bytes, or a length of -1 for NULL.
    #[inline]
    pub fn write_sized(&self, row: usize, out: &mut Vec<u8>) {
        let cell = out.len();
        out.extend_from_slice(&(-1_i32).to_be_bytes());
        if !self.is_null(row) {
            self.write(row, out);
            let length = (out.len() - cell - 4) as u32;
            out[cell..cell + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
}

/// Appends the number of a row's values, then each after its length.
#[inline]
pub fn write_cells(printers: &[ColumnPrinter], row: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(printers.len() as u16).to_be_bytes());
    for printer in printers {
        printer.write_sized(row, out);
    }
}

/// The text form of one value; `None` for NULL.
pub fn to_text(array: &dyn Array, row: usize, zone: Tz) -> Result<Option<String>> {
    let printer = ColumnPrinter::new(
        &make_array(array.to_data().slice(row, 1)),
        Format::Text,
        zone,
    )?;
    if printer.is_null(0) {
        return Ok(None);
    }
    let mut text = Vec::new();
    printer.write(0, &mut text);
    Ok(Some(utf8(&text)?.to_owned()))
}

fn text_writer(array: &ArrayRef, pg_type: PgType, zone: Tz) -> Result<Writer> {
    Ok(match pg_type {
        PgType::Bool => booleans(array, *b"ft"),
        PgType::Int2 => each::<Int16Type>(array, number::integer),
        PgType::Int4 => each::<Int32Type>(array, number::integer),
        PgType::Int8 | PgType::Oid => each::<Int64Type>(array, number::integer),
        PgType::Float4 => each::<Float32Type>(array, number::float4),
        PgType::Float8 => each::<Float64Type>(array, number::float8),
        PgType::Numeric(_, scale) => each::<Decimal128Type>(array, move |value, out| {
            number::numeric(value, scale, |digits| digits.write_text(out));
        }),
        PgType::AnyNumeric => each::<Decimal256Type>(array, |value, out| {
            number::any_numeric(value, |digits| digits.write_text(out));
        }),
        PgType::Text
        | PgType::Varchar(_)
        | PgType::Bpchar(_)
        | PgType::Char
        | PgType::Name
        | PgType::Json
        | PgType::Void => strings(array),
        PgType::Reg(_) => each_string(array, |held, out| out.extend(Reg::parts(held).1.bytes())),
        PgType::Array(of) | PgType::Vector(of) => {
            array::array(array, pg_type, of.pg_type(), Format::Text, zone)?
        }
        PgType::Indexed(of) => array::indexed(array, of.pg_type(), Format::Text, zone)?,
        PgType::Bytea => {
            let values = array.as_binary::<i32>().clone();
            Box::new(move |row, out| {
                out.extend_from_slice(b"\\x");
                out.extend_from_slice(hex::encode(values.value(row)).as_bytes());
            })
        }
        PgType::Date => each::<Date32Type>(array, datetime::date),
        PgType::Time => each::<Time64MicrosecondType>(array, |micros, out| {
            datetime::clock(micros.unsigned_abs(), out)
        }),
        PgType::Timestamp | PgType::Timestamptz => {
            let zone = (pg_type == PgType::Timestamptz).then_some(zone);
            each::<TimestampMicrosecondType>(array, move |micros, out| {
                datetime::timestamp(micros, zone, out)
            })
        }
        PgType::Interval => each::<IntervalMonthDayNanoType>(array, datetime::interval),
    })
}

fn binary_writer(array: &ArrayRef, pg_type: PgType) -> Result<Writer> {
    Ok(match pg_type {
        PgType::Bool => booleans(array, [0, 1]),
        PgType::Int2 => fixed::<Int16Type, _>(array, i16::to_be_bytes),
        PgType::Int4 => fixed::<Int32Type, _>(array, i32::to_be_bytes),
        PgType::Int8 => fixed::<Int64Type, _>(array, i64::to_be_bytes),
        PgType::Float4 => fixed::<Float32Type, _>(array, f32::to_be_bytes),
        PgType::Float8 => fixed::<Float64Type, _>(array, f64::to_be_bytes),
        PgType::Numeric(_, scale) => each::<Decimal128Type>(array, move |value, out| {
            number::numeric(value, scale, |digits| digits.write_binary(out));
        }),
        PgType::AnyNumeric => each::<Decimal256Type>(array, |value, out| {
            number::any_numeric(value, |digits| digits.write_binary(out));
        }),
        PgType::Text
        | PgType::Varchar(_)
        | PgType::Bpchar(_)
        | PgType::Name
        | PgType::Json
        | PgType::Void => strings(array),
        PgType::Char => each_string(array, |text, out| {
            out.push(text.bytes().next().unwrap_or(0))
        }),
        PgType::Oid => fixed::<Int64Type, _>(array, |oid| (oid as u32).to_be_bytes()),
        PgType::Reg(_) => each_string(array, |held, out| {
            out.extend(Reg::parts(held).0.to_be_bytes())
        }),
        PgType::Array(of) | PgType::Vector(of) => {
            array::array(array, pg_type, of.pg_type(), Format::Binary, Tz::UTC)?
        }
        PgType::Indexed(of) => array::indexed(array, of.pg_type(), Format::Binary, Tz::UTC)?,
        PgType::Bytea => {
            let values = array.as_binary::<i32>().clone();
            Box::new(move |row, out| out.extend_from_slice(values.value(row)))
        }
        PgType::Date => fixed::<Date32Type, _>(array, |days| {
            days.saturating_sub(BINARY_EPOCH).to_be_bytes()
        }),
        PgType::Time => fixed::<Time64MicrosecondType, _>(array, i64::to_be_bytes),
        PgType::Timestamp | PgType::Timestamptz => {
            fixed::<TimestampMicrosecondType, _>(array, |micros| {
                micros
                    .saturating_sub(i64::from(BINARY_EPOCH) * DAY)
                    .to_be_bytes()
            })
        }
        PgType::Interval => each::<IntervalMonthDayNanoType>(array, |value, out| {
            out.extend((value.nanoseconds / 1000).to_be_bytes());
            out.extend(value.days.to_be_bytes());
            out.extend(value.months.to_be_bytes());
        }),
    })
}

fn each<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    write: impl Fn(T::Native, &mut Vec<u8>) + Send + Sync + 'static,
) -> Writer {
    let values = array.as_primitive::<T>().values().clone();
    Box::new(move |row, out| write(values[row], out))
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    array: &ArrayRef,
    bytes: impl Fn(T::Native) -> [u8; N] + Send + Sync + 'static,
) -> Writer {
    each::<T>(array, move |value, out| {
        out.extend_from_slice(&bytes(value))
    })
}

fn booleans(array: &ArrayRef, forms: [u8; 2]) -> Writer {
    let values = array.as_boolean().values().clone();
    Box::new(move |row, out| out.push(forms[usize::from(values.value(row))]))
}

fn strings(array: &ArrayRef) -> Writer {
    if let Some(values) = array.as_string_opt::<i32>().cloned() {
        return Box::new(move |row, out| out.extend_from_slice(values.value(row).as_bytes()));
    }
    each_string(array, |text, out| out.extend_from_slice(text.as_bytes()))
}

fn each_string(
    array: &ArrayRef,
    write: impl Fn(&str, &mut Vec<u8>) + Send + Sync + 'static,
) -> Writer {
    let values = array.as_string_view().clone();
    Box::new(move |row, out| write(values.value(row), out))
}
