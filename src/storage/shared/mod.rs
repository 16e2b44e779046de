//! Storage that several servers use: a folder of an S3 bucket, or of a shared file system.

mod bucket;
mod folder;
mod location;
mod upload;

pub(super) use bucket::{Prefix, unwritten};
pub(super) use folder::{names_in, remove_from};
pub(super) use location::Location;
pub(super) use upload::Upload;
