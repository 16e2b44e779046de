//! Format 1: a tree of records, and the counters that commits advance.
//!
//! Each record is a change in JSON, cut into small values under keys that start with the oid of
//! the schema, table, view or cube that it belongs to.

/// PostgreSQL keeps lower oids for built-in objects, and clients rely on that.
const FIRST_OID: u64 = 16_384;

/// The record of the schema `public`, with the oid that PostgreSQL gives it.
const PUBLIC_KEY: &str = "record/00000898/definition/\0\0\0\0";
const PUBLIC: &str = r#"{"create_schema": {"oid": 2200, "name": "public", "temporary": false,
    "comment": "standard public schema"}}"#;

/// Starts a catalog with one empty schema.
pub fn migrate(_: &sled::Db, batch: &mut sled::Batch) -> sled::Result<()> {
    batch.insert("commit", &0_u64.to_be_bytes());
    batch.insert("next_oid", &FIRST_OID.to_be_bytes());
    batch.insert(PUBLIC_KEY, PUBLIC);
    Ok(())
}
