//! The PostgreSQL types that Orthant has, and the Arrow type that holds each.

use std::collections::HashMap;
use std::fmt;

use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use serde::{Deserialize, Serialize};

use super::{Element, Reg};

/// The field metadata that names a type which its Arrow type does not tell.
const TYPE_KEY: &str = "orthant.type";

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
    /// `character(n)`, held with its padding.
    Bpchar(Option<u32>),
    /// `"char"`: one character, or none.
    Char,
    Name,
    /// Held as its text.
    Json,
    /// Held as a `bigint`, so that it compares with integers as it is.
    Oid,
    Reg(Reg),
    Void,
    /// Of one dimension, with subscripts from 1.
    Array(Element),
    /// `int2vector` or `oidvector`, with subscripts from 0.
    Vector(Element),
    /// The record `(x, n)` of an array's element and its place.
    Indexed(Element),
}

impl PgType {
    /// The Arrow type of this type's values in tables and parameters.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int2 => DataType::Int16,
            Self::Int4 => DataType::Int32,
            Self::Int8 | Self::Oid => DataType::Int64,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(precision, scale) => DataType::Decimal128(precision, scale),
            Self::AnyNumeric => DataType::Decimal256(76, 38),
            Self::Text
            | Self::Varchar(_)
            | Self::Bpchar(_)
            | Self::Char
            | Self::Name
            | Self::Json
            | Self::Reg(_)
            | Self::Void => DataType::Utf8View,
            Self::Array(element) | Self::Vector(element) => {
                DataType::new_list(element.pg_type().arrow(), true)
            }
            Self::Indexed(element) => {
                let fields = [("x", element.pg_type()), ("n", Self::Int4)];
                DataType::Struct(
                    fields
                        .iter()
                        .map(|(name, of)| Field::new(name.to_owned(), of.arrow(), true))
                        .collect(),
                )
            }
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
        match Self::from_arrow(field.data_type()) == Some(self) {
            true => field,
            false => field.with_metadata(self.metadata()),
        }
    }

    /// The metadata that marks a field as being of this type.
    pub fn metadata(self) -> HashMap<String, String> {
        let text = serde_json::to_string(&self).expect("a type is plain data");
        [(TYPE_KEY.to_owned(), text)].into()
    }

    /// The type of a field's values.
    pub fn of_field(field: &Field) -> Option<Self> {
        let marked = field.metadata().get(TYPE_KEY);
        let marked = marked.and_then(|text| serde_json::from_str::<Self>(text).ok());
        let marked = marked.filter(|marked| marked.arrow() == *field.data_type());
        marked.or_else(|| Self::from_arrow(field.data_type()))
    }

    /// Whether a table's column can have this type.
    pub fn is_storable(self) -> bool {
        !matches!(
            self,
            Self::Reg(_) | Self::Void | Self::Array(_) | Self::Vector(_) | Self::Indexed(_)
        )
    }

    /// The subscript of an array's first element.
    pub fn lower_bound(self) -> i32 {
        i32::from(!matches!(self, Self::Vector(_)))
    }

    /// The same type with a modifier as the protocol encodes it; -1 for none.
    pub fn with_typmod(self, typmod: i32) -> Self {
        let value = u32::try_from(typmod.saturating_sub(4)).ok();
        match self {
            Self::Numeric(..) | Self::AnyNumeric => value.map_or(Self::AnyNumeric, |value| {
                Self::Numeric((value >> 16) as u8, value as i8)
            }),
            Self::Varchar(_) => Self::Varchar(value),
            Self::Bpchar(_) => Self::Bpchar(value),
            Self::Array(element) if value.is_none() => {
                element.pg_type().with_typmod(-1).array().unwrap_or(self)
            }
            other => other,
        }
    }

    /// The type as clients are told of a computed value: room for every digit is no precision.
    pub fn as_computed(self) -> Self {
        match self {
            Self::Numeric(38, _) => Self::AnyNumeric,
            other => other,
        }
    }

    /// The modifier as the protocol encodes it; -1 for none.
    pub fn typmod(self) -> i32 {
        match self {
            Self::Numeric(precision, scale) => {
                (i32::from(precision) << 16 | i32::from(scale) & 0x7ff) + 4
            }
            Self::Varchar(Some(length)) | Self::Bpchar(Some(length)) => {
                (length as i32).saturating_add(4)
            }
            _ => -1,
        }
    }

    /// The bytes that PostgreSQL keeps each value in; -1 if that varies.
    pub fn size(self) -> i16 {
        match self {
            Self::Bool | Self::Char => 1,
            Self::Int2 => 2,
            Self::Int4 | Self::Float4 | Self::Date | Self::Oid | Self::Reg(_) | Self::Void => 4,
            Self::Int8 | Self::Float8 | Self::Time | Self::Timestamp | Self::Timestamptz => 8,
            Self::Interval => 16,
            Self::Name => 64,
            _ => -1,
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
            Self::Bpchar(_) => "character",
            Self::Char => "\"char\"",
            Self::Name => "name",
            Self::Json => "json",
            Self::Oid => "oid",
            Self::Reg(kind) => kind.type_name(),
            Self::Void => "void",
            Self::Array(_) => "ARRAY",
            Self::INT2_VECTOR => "int2vector",
            Self::Vector(_) => "oidvector",
            Self::Indexed(_) => "record",
        }
    }
}

impl fmt::Display for PgType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Array(element) = self {
            return write!(f, "{}[]", element.pg_type().with_typmod(-1));
        }
        f.write_str(self.name())?;
        match self {
            Self::Numeric(precision, scale) => write!(f, "({precision},{scale})"),
            Self::Varchar(Some(length)) | Self::Bpchar(Some(length)) => write!(f, "({length})"),
            _ => Ok(()),
        }
    }
}
