//! PostgreSQL's casts, operators and scalar functions, as typed DataFusion expressions.

mod arithmetic;
mod array;
mod bytes;
mod calendar;
mod cast;
mod coerce;
mod conditional;
mod date_trunc;
pub mod decimal;
mod extract;
mod format;
mod functions;
mod inquiry;
mod integer;
mod interval_order;
mod json;
mod kernel;
mod logarithm;
mod make_interval;
mod make_time;
mod math;
mod number_template;
mod pattern;
mod regex;
mod regex_syntax;
mod round;
mod rows;
mod system;
mod system_cast;
mod template;
mod term;
mod text;
mod time_arithmetic;
mod time_function;
mod time_zone;
mod to_char;
mod to_timestamp;
mod unit;

pub use arithmetic::{arithmetic, as_arithmetic};
pub use array::{Members, Quantifier, Sorted, construct, field_of, ordinality, slice, subscript};
pub use cast::{cast, out_of_range};
pub use coerce::{
    common_type, comparable, is_float, is_integer, is_number, is_numeric, is_text, unify,
};
pub use conditional::coalesce;
pub use decimal::{DIGITS, numeric};
pub use format::quote_ident;
pub use functions::{SERVER_VERSION, call};
pub use inquiry::{Informant, Inquiry, bind_inquiries, has_inquiries};
pub use interval_order::interval_length;
pub use kernel::{Kernel, Plain, refuse_untyped};
pub use make_interval::INTERVAL_PARTS;
pub use pattern::{similar_to_regex, with_backslash_escapes};
pub use rows::strict;
pub use term::{Term, exprs, no_function, no_operator};
pub use time_function::{Grain, TimeFunction, as_conversion, as_time_function, monotone_input};
