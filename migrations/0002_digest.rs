//! Format 2: a digest of all entries, by which a start knows that none is lost.
//!
//! The records stay as they are. New ones may hold things that format 1's readers would ignore,
//! and may name files whose checksums those readers would not check.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The key of the digest: the wrapping sum of [`entry_digest`] over all entries.
pub const DIGEST: &str = "digest";

/// What one entry adds to the digest. The format and the digest itself add nothing.
pub fn entry_digest(key: &[u8], value: &[u8]) -> u64 {
    if key == b"format" || key == DIGEST.as_bytes() {
        return 0;
    }
    xxh3_64_with_seed(value, xxh3_64(key))
}

/// Adds the digest.
pub fn migrate(db: &sled::Db, batch: &mut sled::Batch) -> sled::Result<()> {
    let mut digest = 0_u64;
    for entry in db.iter() {
        let (key, value) = entry?;
        digest = digest.wrapping_add(entry_digest(&key, &value));
    }
    batch.insert(DIGEST, &digest.to_be_bytes());
    Ok(())
}
