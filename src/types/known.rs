//! Each type's entry in `pg_type`: its number, its internal name and the number of its array.

use serde::{Deserialize, Serialize};

use super::{PgType, Reg, Result, SqlState};

/// The number of the anonymous row type.
const RECORD: u32 = 2249;

/// Every type but the arrays. An array number of 0 means that there is none.
const KNOWN: [(PgType, u32, &str, u32); 28] = [
    (PgType::Bool, 16, "bool", 1000),
    (PgType::Bytea, 17, "bytea", 1001),
    (PgType::Char, 18, "char", 1002),
    (PgType::Name, 19, "name", 1003),
    (PgType::Int8, 20, "int8", 1016),
    (PgType::Int2, 21, "int2", 1005),
    (PgType::INT2_VECTOR, 22, "int2vector", 0),
    (PgType::Int4, 23, "int4", 1007),
    (PgType::Reg(Reg::Proc), 24, "regproc", 1008),
    (PgType::Text, 25, "text", 1009),
    (PgType::Oid, 26, "oid", 1028),
    (PgType::OID_VECTOR, 30, "oidvector", 0),
    (PgType::Json, 114, "json", 199),
    (PgType::Float4, 700, "float4", 1021),
    (PgType::Float8, 701, "float8", 1022),
    (PgType::Bpchar(None), 1042, "bpchar", 1014),
    (PgType::Varchar(None), 1043, "varchar", 1015),
    (PgType::Date, 1082, "date", 1182),
    (PgType::Time, 1083, "time", 1183),
    (PgType::Timestamp, 1114, "timestamp", 1115),
    (PgType::Timestamptz, 1184, "timestamptz", 1185),
    (PgType::Interval, 1186, "interval", 1187),
    (PgType::AnyNumeric, 1700, "numeric", 1231),
    (PgType::Reg(Reg::Class), 2205, "regclass", 2210),
    (PgType::Reg(Reg::Type), 2206, "regtype", 2211),
    (PgType::Void, 2278, "void", 0),
    (PgType::Reg(Reg::Namespace), 4089, "regnamespace", 4090),
    (PgType::Reg(Reg::Role), 4096, "regrole", 4097),
];

/// The type of an array's elements, which is never an array itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element {
    oid: u32,
    /// The precision and scale of a `numeric` that has them.
    digits: Option<(u8, i8)>,
}

impl Element {
    pub fn pg_type(self) -> PgType {
        match self.digits {
            Some((precision, scale)) => PgType::Numeric(precision, scale),
            None => PgType::from_oid(self.oid).unwrap_or(PgType::Text),
        }
    }

    const fn plain(oid: u32) -> Self {
        Self { oid, digits: None }
    }
}

impl PgType {
    pub const INT2_VECTOR: Self = Self::Vector(Element::plain(21));
    const OID_VECTOR: Self = Self::Vector(Element::plain(26));

    /// Every type that has a row in `pg_type`, without a modifier.
    pub fn all() -> impl Iterator<Item = Self> {
        let plain = KNOWN.iter().map(|known| known.0);
        plain.clone().chain(plain.filter_map(|of| of.array().ok()))
    }

    /// The type with this number, without a modifier.
    pub fn from_oid(oid: u32) -> Option<Self> {
        KNOWN
            .iter()
            .find_map(|&(pg_type, own, _, array)| match oid {
                _ if oid == own => Some(pg_type),
                1.. if oid == array => Some(Self::Array(Element::plain(own))),
                _ => None,
            })
    }

    /// The type's number in `pg_type`.
    pub fn oid(self) -> u32 {
        match self {
            Self::Array(element) => element.pg_type().entry().map_or(0, |known| known.3),
            other => other.entry().map_or(RECORD, |known| known.1),
        }
    }

    /// The name in `pg_type`, such as `int4`, or `_int4` for its array.
    pub fn internal_name(self) -> String {
        match self {
            Self::Array(element) => format!("_{}", element.pg_type().internal_name()),
            other => other.entry().map_or("record", |known| known.2).into(),
        }
    }

    /// This type as that of an array's elements.
    pub fn as_element(self) -> Result<Element> {
        let Some(&(_, oid, _, 1..)) = self.entry() else {
            return Err(SqlState::FEATURE_NOT_SUPPORTED
                .error(format!("an array of {self} is not supported")));
        };
        let digits = match self {
            Self::Numeric(precision, scale) => Some((precision, scale)),
            _ => None,
        };
        Ok(Element { oid, digits })
    }

    /// The type of arrays of this one.
    pub fn array(self) -> Result<Self> {
        self.as_element().map(Self::Array)
    }

    /// The type of the elements, if this is an array or a vector.
    pub fn element(self) -> Option<Self> {
        match self {
            Self::Array(element) | Self::Vector(element) => Some(element.pg_type()),
            _ => None,
        }
    }

    fn entry(self) -> Option<&'static (Self, u32, &'static str, u32)> {
        let plain = self.with_typmod(-1);
        KNOWN.iter().find(|known| known.0 == plain)
    }
}
