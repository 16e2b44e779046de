//! The one error type: a SQLSTATE, a lower-case line, a detail and a hint.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A result whose failure can be sent to a client.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One of PostgreSQL's five-character error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SqlState(&'static str);

impl SqlState {
    pub const SUCCESS: Self = Self("00000");
    pub const PRIVILEGE_NOT_REVOKED: Self = Self("01006");
    pub const CONNECTION_FAILURE: Self = Self("08006");
    pub const OUTCOME_UNKNOWN: Self = Self("08007");
    pub const PROTOCOL_VIOLATION: Self = Self("08P01");
    pub const FEATURE_NOT_SUPPORTED: Self = Self("0A000");
    pub const INVALID_GRANT: Self = Self("0LP01");
    pub const CARDINALITY_VIOLATION: Self = Self("21000");
    pub const DATA_EXCEPTION: Self = Self("22000");
    pub const STRING_TOO_LONG: Self = Self("22001");
    pub const NUMERIC_OUT_OF_RANGE: Self = Self("22003");
    pub const INVALID_DATETIME_FORMAT: Self = Self("22007");
    pub const DATETIME_OVERFLOW: Self = Self("22008");
    pub const INVALID_ZONE_OFFSET: Self = Self("22009");
    pub const SUBSTRING_ERROR: Self = Self("22011");
    pub const DIVISION_BY_ZERO: Self = Self("22012");
    pub const INVALID_FRAME_SIZE: Self = Self("22013");
    pub const INVALID_LOGARITHM: Self = Self("2201E");
    pub const INVALID_REGEX: Self = Self("2201B");
    pub const INVALID_BUCKETS: Self = Self("2201G");
    pub const NULL_NOT_ALLOWED: Self = Self("22004");
    pub const INVALID_SAMPLE: Self = Self("2202H");
    pub const INVALID_POWER: Self = Self("2201F");
    pub const INTERVAL_OVERFLOW: Self = Self("22015");
    pub const INVALID_ENCODING: Self = Self("22021");
    pub const INVALID_PARAMETER_VALUE: Self = Self("22023");
    pub const INVALID_TEXT: Self = Self("22P02");
    pub const INVALID_BINARY: Self = Self("22P03");
    pub const BAD_COPY_FORMAT: Self = Self("22P04");
    pub const NOT_NULL_VIOLATION: Self = Self("23502");
    pub const UNIQUE_VIOLATION: Self = Self("23505");
    pub const ACTIVE_TRANSACTION: Self = Self("25001");
    pub const READ_ONLY_TRANSACTION: Self = Self("25006");
    pub const NO_ACTIVE_TRANSACTION: Self = Self("25P01");
    pub const IN_FAILED_TRANSACTION: Self = Self("25P02");
    pub const IDLE_IN_TRANSACTION: Self = Self("25P03");
    pub const INVALID_STATEMENT_NAME: Self = Self("26000");
    pub const INVALID_AUTHORIZATION: Self = Self("28000");
    pub const INVALID_PASSWORD: Self = Self("28P01");
    pub const DEPENDENT_OBJECTS: Self = Self("2BP01");
    pub const INVALID_CURSOR_NAME: Self = Self("34000");
    pub const INVALID_SAVEPOINT: Self = Self("3B001");
    pub const INVALID_CATALOG_NAME: Self = Self("3D000");
    pub const INVALID_SCHEMA_NAME: Self = Self("3F000");
    pub const SERIALIZATION_FAILURE: Self = Self("40001");
    pub const DEADLOCK_DETECTED: Self = Self("40P01");
    pub const INSUFFICIENT_PRIVILEGE: Self = Self("42501");
    pub const SYNTAX_ERROR: Self = Self("42601");
    pub const DUPLICATE_COLUMN: Self = Self("42701");
    pub const AMBIGUOUS_COLUMN: Self = Self("42702");
    pub const UNDEFINED_COLUMN: Self = Self("42703");
    pub const UNDEFINED_OBJECT: Self = Self("42704");
    pub const DUPLICATE_OBJECT: Self = Self("42710");
    pub const DUPLICATE_ALIAS: Self = Self("42712");
    pub const AMBIGUOUS_FUNCTION: Self = Self("42725");
    pub const GROUPING_ERROR: Self = Self("42803");
    pub const DATATYPE_MISMATCH: Self = Self("42804");
    pub const WRONG_OBJECT_TYPE: Self = Self("42809");
    pub const CANNOT_COERCE: Self = Self("42846");
    pub const INVALID_FOREIGN_KEY: Self = Self("42830");
    pub const UNDEFINED_FUNCTION: Self = Self("42883");
    pub const RESERVED_NAME: Self = Self("42939");
    pub const UNDEFINED_TABLE: Self = Self("42P01");
    pub const UNDEFINED_PARAMETER: Self = Self("42P02");
    pub const DUPLICATE_CURSOR: Self = Self("42P03");
    pub const DUPLICATE_STATEMENT: Self = Self("42P05");
    pub const DUPLICATE_SCHEMA: Self = Self("42P06");
    pub const DUPLICATE_TABLE: Self = Self("42P07");
    pub const INVALID_COLUMN_REFERENCE: Self = Self("42P10");
    pub const INVALID_TABLE_DEFINITION: Self = Self("42P16");
    pub const INVALID_DEFINITION: Self = Self("42P17");
    pub const INDETERMINATE_DATATYPE: Self = Self("42P18");
    pub const INVALID_RECURSION: Self = Self("42P19");
    pub const WINDOWING_ERROR: Self = Self("42P20");
    pub const DISK_FULL: Self = Self("53100");
    pub const OUT_OF_MEMORY: Self = Self("53200");
    pub const TOO_MANY_CONNECTIONS: Self = Self("53300");
    pub const LIMIT_EXCEEDED: Self = Self("54000");
    pub const TOO_COMPLEX: Self = Self("54001");
    pub const NOT_IN_PREREQUISITE_STATE: Self = Self("55000");
    pub const OBJECT_IN_USE: Self = Self("55006");
    pub const CANNOT_CHANGE_SETTING: Self = Self("55P02");
    pub const LOCK_NOT_AVAILABLE: Self = Self("55P03");
    pub const QUERY_CANCELED: Self = Self("57014");
    pub const ADMIN_SHUTDOWN: Self = Self("57P01");
    pub const NOT_READY: Self = Self("57P03");
    pub const IO_ERROR: Self = Self("58030");
    pub const UNDEFINED_FILE: Self = Self("58P01");
    pub const SNAPSHOT_TOO_OLD: Self = Self("72000");
    pub const CONFIG_FILE_ERROR: Self = Self("F0000");
    pub const INTERNAL: Self = Self("XX000");
    pub const DATA_CORRUPTED: Self = Self("XX001");

    /// The five characters.
    pub fn code(self) -> &'static str {
        self.0
    }

    /// An error of this kind.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            state: self,
            message: message.into(),
            detail: None,
            hint: None,
        }
    }
}

impl Serialize for SqlState {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(to)
    }
}

impl<'de> Deserialize<'de> for SqlState {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        static MET: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let (code, mut met) = (String::deserialize(from)?, MET.lock());
        let code = met
            .get(code.as_str())
            .copied()
            .unwrap_or_else(|| code.leak());
        met.insert(code);
        Ok(Self(code))
    }
}

/// An error as a client sees it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
}

impl Error {
    /// The error for a caught panic.
    pub fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Self {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let text = owned.or_else(|| payload.downcast_ref::<&str>().copied());
        SqlState::INTERNAL.error(format!("internal error: {}", text.unwrap_or("panic")))
    }

    /// Adds the facts behind the error, as whole sentences.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    /// Adds the way out, as whole sentences.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

/// The refusal of something that is valid SQL.
pub fn unsupported(what: impl std::fmt::Display) -> Error {
    SqlState::FEATURE_NOT_SUPPORTED.error(format!("{what} is not supported"))
}

/// Refuses the first of these clauses that is present.
pub fn refuse_clauses(clauses: &[(bool, &str)]) -> Result<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, clause)) => Err(unsupported(clause)),
        None => Ok(()),
    }
}

impl From<&std::io::Error> for Error {
    fn from(error: &std::io::Error) -> Self {
        let state = match error.kind() {
            std::io::ErrorKind::StorageFull => SqlState::DISK_FULL,
            std::io::ErrorKind::NotFound => SqlState::UNDEFINED_FILE,
            _ => SqlState::IO_ERROR,
        };
        state.error(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::from(&error)
    }
}
