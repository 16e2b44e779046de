//! Errors that name the file which they are about.

use std::io;
use std::path::Path;

use crate::types::{Error, SqlState};

pub fn unreadable(path: &Path, cause: io::Error) -> Error {
    naming("read", path, cause)
}

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    naming("write", path, cause)
}

fn naming(verb: &str, path: &Path, cause: io::Error) -> Error {
    let mut error = Error::from(cause);
    error.message = format!("could not {verb} {path:?}: {}", error.message);
    error
}

pub fn changed(path: &Path) -> Error {
    SqlState::SERIALIZATION_FAILURE
        .error(format!("file {path:?} changed while it was read"))
        .hint("Run the statement again, after REFRESH TABLE if the table has the option refresh.")
}
