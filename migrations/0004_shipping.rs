//! Format 4: each table has a random identity, by which bundles of its cubes are known.
//!
//! New records may also hold imported cubes and their tables.

use serde_json::Value;

use super::sources::rewrite_definitions;

pub fn migrate(db: &sled::Db, batch: &mut sled::Batch) -> sled::Result<()> {
    rewrite_definitions(db, batch, |mut record: Value| {
        let table = record.get_mut("create_table")?.as_object_mut()?;
        table.insert("identity".into(), rand::random::<u64>().into());
        Some(record)
    })
}
