//! Gives the errors of DataFusion, Arrow and Parquet their SQLSTATEs.

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;
use datafusion::sql::sqlparser::parser::ParserError;

use super::{Error, SqlState};

/// DataFusion tells most kinds of error apart only by their wording. The first match decides.
const PHRASES: &[(&str, SqlState)] = &[
    ("no function matches", SqlState::UNDEFINED_FUNCTION),
    ("failed to coerce", SqlState::UNDEFINED_FUNCTION),
    ("cannot coerce", SqlState::UNDEFINED_FUNCTION),
    ("cannot infer common", SqlState::UNDEFINED_FUNCTION),
    ("invalid qualifier", SqlState::UNDEFINED_TABLE),
    ("placeholder", SqlState::UNDEFINED_PARAMETER),
    ("more than one row", SqlState::CARDINALITY_VIOLATION),
    (
        "field position must not be zero",
        SqlState::INVALID_PARAMETER_VALUE,
    ),
    ("divide by zero", SqlState::DIVISION_BY_ZERO),
    ("overflow", SqlState::NUMERIC_OUT_OF_RANGE),
    ("too large to store", SqlState::NUMERIC_OUT_OF_RANGE),
    ("can't cast value", SqlState::NUMERIC_OUT_OF_RANGE),
    ("cannot cast string", SqlState::INVALID_TEXT),
    ("casting from", SqlState::CANNOT_COERCE),
    ("non-boolean", SqlState::DATATYPE_MISMATCH),
    ("incompatible inputs", SqlState::DATATYPE_MISMATCH),
    ("not supported", SqlState::FEATURE_NOT_SUPPORTED),
    ("unsupported", SqlState::FEATURE_NOT_SUPPORTED),
];

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// An error of ours, or of input or output, that a library has wrapped.
fn known_cause(first: &(dyn std::error::Error + 'static)) -> Option<Error> {
    let mut causes = std::iter::successors(Some(first), |cause| cause.source());
    causes.find_map(|cause| {
        let ours = cause.downcast_ref::<Error>().cloned();
        ours.or_else(|| cause.downcast_ref::<std::io::Error>().map(Error::from))
    })
}

impl From<&DataFusionError> for Error {
    fn from(error: &DataFusionError) -> Self {
        known_cause(error).unwrap_or_else(|| from_root(error.find_root()))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::from(&error)
    }
}

impl From<&ArrowError> for Error {
    fn from(error: &ArrowError) -> Self {
        known_cause(error).unwrap_or_else(|| from_arrow(error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        from_parser(&error)
    }
}

fn from_root(error: &DataFusionError) -> Error {
    match error {
        DataFusionError::ArrowError(error, _) => from_arrow(error),
        DataFusionError::ParquetError(error) => SqlState::DATA_CORRUPTED.error(error.to_string()),
        DataFusionError::ObjectStore(error) => SqlState::IO_ERROR.error(error.to_string()),
        DataFusionError::SQL(error, _) => from_parser(error),
        DataFusionError::SchemaError(error, _) => from_schema(error),
        DataFusionError::NotImplemented(text) => reworded(SqlState::FEATURE_NOT_SUPPORTED, text),
        DataFusionError::Plan(text) => by_phrase(text, SqlState::SYNTAX_ERROR),
        DataFusionError::Execution(text) => by_phrase(text, SqlState::DATA_EXCEPTION),
        DataFusionError::ResourcesExhausted(text) => SqlState::OUT_OF_MEMORY
            .error("out of memory")
            .detail(text)
            .hint("Start the server with a larger --memory-limit."),
        other => SqlState::INTERNAL.error(other.message()),
    }
}

fn from_arrow(error: &ArrowError) -> Error {
    match error {
        ArrowError::DivideByZero => SqlState::DIVISION_BY_ZERO.error("division by zero"),
        ArrowError::ArithmeticOverflow(text) => SqlState::NUMERIC_OUT_OF_RANGE
            .error("value out of range")
            .detail(text),
        ArrowError::NotYetImplemented(text) => reworded(SqlState::FEATURE_NOT_SUPPORTED, text),
        ArrowError::ParquetError(text) => SqlState::DATA_CORRUPTED.error(text),
        ArrowError::CastError(text) | ArrowError::ParseError(text) => {
            by_phrase(text, SqlState::INVALID_TEXT)
        }
        ArrowError::ComputeError(text) | ArrowError::InvalidArgumentError(text) => {
            by_phrase(text, SqlState::DATA_EXCEPTION)
        }
        other => SqlState::INTERNAL.error(other.to_string()),
    }
}

fn from_parser(error: &ParserError) -> Error {
    match error {
        ParserError::TokenizerError(text) | ParserError::ParserError(text) => {
            SqlState::SYNTAX_ERROR.error(format!("syntax error: {}", lower_first(text)))
        }
        ParserError::RecursionLimitExceeded => {
            SqlState::TOO_COMPLEX.error("statement is nested too deeply")
        }
    }
}

fn from_schema(error: &SchemaError) -> Error {
    let name = |column: &Column| match &column.relation {
        Some(table) => format!("{}.{}", table.table(), column.name),
        None => format!("\"{}\"", column.name),
    };
    match error {
        SchemaError::FieldNotFound { field, .. } => {
            SqlState::UNDEFINED_COLUMN.error(format!("column {} does not exist", name(field)))
        }
        SchemaError::AmbiguousReference { field } => SqlState::AMBIGUOUS_COLUMN
            .error(format!("column reference {} is ambiguous", name(field))),
        SchemaError::DuplicateQualifiedField { name, .. }
        | SchemaError::DuplicateUnqualifiedField { name } => {
            SqlState::DUPLICATE_COLUMN.error(format!("column \"{name}\" specified more than once"))
        }
    }
}

fn by_phrase(text: &str, otherwise: SqlState) -> Error {
    let lower = text.to_lowercase();
    let found = PHRASES.iter().find(|(phrase, _)| lower.contains(phrase));
    let state = found.map_or(otherwise, |&(_, state)| state);
    reworded(state, text)
}

/// Makes the first line the message, and any others the detail.
fn reworded(state: SqlState, text: &str) -> Error {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let mut error = state.error(lower_first(line.trim_end_matches('.')));
    error.detail = (!rest.is_empty()).then(|| rest.trim().to_owned());
    error
}

/// Lowers a leading capital, unless it starts a keyword such as `LIMIT`.
fn lower_first(text: &str) -> String {
    let mut text = text.to_owned();
    if text.as_bytes().get(1).is_some_and(u8::is_ascii_lowercase) {
        text[..1].make_ascii_lowercase();
    }
    text
}
