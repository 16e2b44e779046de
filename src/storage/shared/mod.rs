//! Storage that several servers use: a folder of an S3 bucket, or of a shared file system.

mod join;
mod location;
mod member;
mod reprieve;

pub(super) use location::Location;
pub(super) use member::Pin;
pub use member::{Member, Peer};
pub(super) use reprieve::Reprieve;
