//! Storage that several servers use: a folder of an S3 bucket, or of a shared file system.

mod bucket;
mod folder;
mod join;
mod location;
mod member;
mod reprieve;
mod upload;

pub(super) use bucket::{Prefix, unwritten};
pub(super) use folder::{names_in, remove_from};
pub(super) use location::Location;
pub(super) use member::Pin;
pub use member::{Member, Peer};
pub(super) use reprieve::Reprieve;
pub(super) use upload::Upload;
