//! The PostgreSQL types that Orthant has, and the Arrow type that holds each.

use std::fmt;

use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use serde::{Deserialize, Serialize};

/// The field metadata that marks a string column as `varchar`. Its value is the length, or empty.
const VARCHAR_KEY: &str = "orthant.varchar";

/// One column of a result, as a client sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultColumn {
    pub name: String,
    pub pg_type: PgType,
    /// The OID of the table or view that it is taken from, and its number there.
    pub origin: Option<(u32, i16)>,
}

/// The two forms in which the protocol carries a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Binary,
}

/// The formats of a row of values: none (all text), one for all, or one for each.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<Format>);

impl Formats {
    pub fn get(&self, index: usize) -> Format {
        self.0
            .get(index)
            .or(self.0.first())
            .copied()
            .unwrap_or(Format::Text)
    }
}

/// A PostgreSQL type with its modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PgType {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    /// `numeric(precision, scale)`.
    Numeric(u8, i8),
    /// `numeric` whose scale differs from value to value, such as a quotient.
    AnyNumeric,
    Text,
    Varchar(Option<u32>),
    Bytea,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Interval,
}

impl PgType {
    /// The Arrow type of this type's values in tables and parameters.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int2 => DataType::Int16,
            Self::Int4 => DataType::Int32,
            Self::Int8 => DataType::Int64,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(precision, scale) => DataType::Decimal128(precision, scale),
            Self::AnyNumeric => DataType::Decimal256(76, 38),
            Self::Text | Self::Varchar(_) => DataType::Utf8View,
            Self::Bytea => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        }
    }

    /// The type that holds an Arrow type's values. Times are cut to microseconds.
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        use DataType as Arrow;
        Some(match *data_type {
            Arrow::Boolean => Self::Bool,
            Arrow::Int8 | Arrow::UInt8 | Arrow::Int16 => Self::Int2,
            Arrow::UInt16 | Arrow::Int32 => Self::Int4,
            Arrow::UInt32 | Arrow::Int64 => Self::Int8,
            Arrow::UInt64 => Self::Numeric(20, 0),
            Arrow::Float16 | Arrow::Float32 => Self::Float4,
            Arrow::Float64 => Self::Float8,
            Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision @ ..=38, scale) => Self::Numeric(precision, scale),
            Arrow::Decimal256(_, ..=38) => Self::AnyNumeric,
            Arrow::Null | Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Self::Text,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
                Self::Bytea
            }
            Arrow::Date32 | Arrow::Date64 => Self::Date,
            Arrow::Time32(_) | Arrow::Time64(_) => Self::Time,
            Arrow::Timestamp(_, None) => Self::Timestamp,
            Arrow::Timestamp(_, Some(_)) => Self::Timestamptz,
            Arrow::Interval(_) | Arrow::Duration(_) => Self::Interval,
            Arrow::Dictionary(_, ref values) => return Self::from_arrow(values),
            _ => return None,
        })
    }

    /// An Arrow field of this type, from which [`Self::of_field`] recovers it.
    pub fn field(self, name: &str, nullable: bool) -> Field {
        let field = Field::new(name, self.arrow(), nullable);
        let Self::Varchar(length) = self else {
            return field;
        };
        let length = length.map(|length| length.to_string()).unwrap_or_default();
        field.with_metadata([(VARCHAR_KEY.to_owned(), length)].into())
    }

    /// The type of a field's values.
    pub fn of_field(field: &Field) -> Option<Self> {
        match (
            Self::from_arrow(field.data_type())?,
            field.metadata().get(VARCHAR_KEY),
        ) {
            (Self::Text, Some(length)) => Some(Self::Varchar(length.parse().ok())),
            (pg_type, _) => Some(pg_type),
        }
    }

    /// The type's number in `pg_type`.
    pub fn oid(self) -> u32 {
        match self {
            Self::Bool => 16,
            Self::Bytea => 17,
            Self::Int8 => 20,
            Self::Int2 => 21,
            Self::Int4 => 23,
            Self::Text => 25,
            Self::Float4 => 700,
            Self::Float8 => 701,
            Self::Varchar(_) => 1043,
            Self::Date => 1082,
            Self::Time => 1083,
            Self::Timestamp => 1114,
            Self::Timestamptz => 1184,
            Self::Interval => 1186,
            Self::Numeric(..) | Self::AnyNumeric => 1700,
        }
    }

    /// The type with this number, without a modifier.
    pub fn from_oid(oid: u32) -> Option<Self> {
        use PgType::*;
        let types = [
            Bool,
            Bytea,
            Int8,
            Int2,
            Int4,
            Text,
            Float4,
            Float8,
            Varchar(None),
            Date,
            Time,
            Timestamp,
            Timestamptz,
            Interval,
            AnyNumeric,
        ];
        types.into_iter().find(|pg_type| pg_type.oid() == oid)
    }

    /// The modifier as the protocol encodes it; -1 for none.
    pub fn typmod(self) -> i32 {
        match self {
            Self::Numeric(precision, scale) => {
                (i32::from(precision) << 16 | i32::from(scale) & 0x7ff) + 4
            }
            Self::Varchar(Some(length)) => (length as i32).saturating_add(4),
            _ => -1,
        }
    }

    /// The bytes in each value's binary form; -1 if that varies.
    pub fn size(self) -> i16 {
        match self {
            Self::Bool => 1,
            Self::Int2 => 2,
            Self::Int4 | Self::Float4 | Self::Date => 4,
            Self::Int8 | Self::Float8 | Self::Time | Self::Timestamp | Self::Timestamptz => 8,
            Self::Interval => 16,
            Self::Numeric(..) | Self::AnyNumeric | Self::Text | Self::Varchar(_) | Self::Bytea => {
                -1
            }
        }
    }

    /// The SQL name, without a modifier.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "boolean",
            Self::Int2 => "smallint",
            Self::Int4 => "integer",
            Self::Int8 => "bigint",
            Self::Float4 => "real",
            Self::Float8 => "double precision",
            Self::Numeric(..) | Self::AnyNumeric => "numeric",
            Self::Text => "text",
            Self::Varchar(_) => "character varying",
            Self::Bytea => "bytea",
            Self::Date => "date",
            Self::Time => "time without time zone",
            Self::Timestamp => "timestamp without time zone",
            Self::Timestamptz => "timestamp with time zone",
            Self::Interval => "interval",
        }
    }
}

impl fmt::Display for PgType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Numeric(precision, scale) => write!(f, "({precision},{scale})"),
            Self::Varchar(Some(length)) => write!(f, "({length})"),
            _ => Ok(()),
        }
    }
}
