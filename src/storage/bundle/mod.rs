//! The folder that a cube is shipped in, on a disk or on S3.
//!
//! ```text
//! manifest              "orthant cube bundle VERSION DIGEST", a line break, and JSON
//! cube-DIGEST.parquet   a cuboid, or a lookup's rows
//! ```
//!
//! Each digest is the SHA-256 of what follows it or bears its name. So a file that is there already
//! need not be sent, and no file is ever changed. The manifest is replaced last and at once, and only
//! then are files removed: a crash leaves the old bundle or the new one, and some files too many.

mod folder;
mod place;
mod transfer;

pub use folder::Bundle;
