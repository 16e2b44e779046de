//! Disks and S3 buckets, as plain bytes. Both the catalog and the data files are written through this.

mod device;
mod failure;
mod network;
mod object;
mod prefix;
mod s3_location;
mod shared_folder;
mod shelf;
mod upload;

pub use device::{Device, Interceptor, Operation, create_private, sync_path};
pub use failure::{changed, unreadable, unwritable};
pub use network::{NETWORK, wait, with_causes};
pub use object::{Bucket, Object, REQUEST_BYTES, find_object, parse_key, unwritten, without_reply};
pub use prefix::Prefix;
pub use s3_location::{Credentials, S3Location, Secret};
pub use shared_folder::{SharedFolder, names_in, remove_from};
pub use shelf::Shelf;
pub use upload::Upload;
