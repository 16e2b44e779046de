//! What the catalog and the servers' records need of shared storage.

use bytes::Bytes;

use crate::types::Result;

/// Small objects that several servers can reach, each at a key `FOLDER/NAME`. Every method blocks,
/// and sees all that any server has finished writing. An object appears whole or not at all.
pub trait Shelf: Send + Sync {
    fn get(&self, key: &str) -> Result<Option<Bytes>>;

    /// Writes an object durably, in place of any that is there.
    fn put(&self, key: &str, bytes: Bytes) -> Result<()>;

    /// Writes an object durably, unless one is there. After `false` or an error it may still have
    /// been written, by a request whose reply was lost.
    fn create(&self, key: &str, bytes: Bytes) -> Result<bool>;

    /// The names in a folder that sort after `after`, in no order.
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>>;

    /// Removes those of the names that the folder has.
    fn remove(&self, folder: &str, names: &[String]) -> Result<()>;
}
