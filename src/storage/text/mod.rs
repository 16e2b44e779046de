//! Reads rows from text: CSV, JSON Lines and `COPY`'s own format.
//!
//! The bytes are cut into chunks at the ends of rows. Each core takes a chunk, finds the cells of a
//! few hundred rows, and turns those into values a column at a time. The chunks' columns are handed
//! on in order.
//!
//! A [`StreamReader`] follows PostgreSQL's rules to the letter. A [`FileReader`] takes files as
//! people save them: it finds the delimiter and the header, and reads other spellings of numbers
//! and dates. [`Messages`] are read like JSON Lines, but a bad one is set aside.

mod cells;
mod chunk;
mod conventions;
mod dialect;
mod file;
mod header;
mod infer;
mod input;
mod json;
mod kind;
mod layout;
mod lines;
mod messages;
mod names;
mod options;
mod parse;
mod records;
mod spelling;
mod stream;

pub use dialect::{Dialect, bad_format, mark};
pub use file::FileReader;
pub use infer::infer_columns;
pub use input::Input;
pub use messages::{Faults, MessageColumns, Messages};
pub use names::{find_name, missing_column};
pub use options::{Options, flag};
pub use parse::{Request, Wanted, located};
pub use stream::StreamReader;
