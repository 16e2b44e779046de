//! Format 3: an external table's files are described in one way, wherever they are.
//!
//! New records may also hold streams, and tables of other databases.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{DIGEST, entry_digest};

/// A record's values have its key and then their place, in four bytes.
const PLACE_BYTES: usize = 4;
const VALUE_BYTES: usize = 2048;

/// Rewrites the sources `parquet` and `text` as `files`.
pub fn migrate(db: &sled::Db, batch: &mut sled::Batch) -> sled::Result<()> {
    rewrite_definitions(db, batch, rewritten)
}

/// Replaces each definition for which `rewritten` gives another.
pub(super) fn rewrite_definitions(
    db: &sled::Db,
    batch: &mut sled::Batch,
    rewritten: fn(Value) -> Option<Value>,
) -> sled::Result<()> {
    let mut records: BTreeMap<Vec<u8>, Vec<(sled::IVec, sled::IVec)>> = BTreeMap::new();
    for entry in db.scan_prefix("record/") {
        let (key, value) = entry?;
        let record = key[..key.len() - PLACE_BYTES].to_vec();
        if record.ends_with(b"/definition/") {
            records.entry(record).or_default().push((key, value));
        }
    }
    let digest = db
        .get(DIGEST)?
        .and_then(|bytes| bytes.first_chunk().copied());
    let mut digest = u64::from_be_bytes(digest.unwrap_or_default());
    for (record, entries) in records {
        let old: Vec<u8> = entries
            .iter()
            .flat_map(|(_, value)| value.to_vec())
            .collect();
        let Some(new) = serde_json::from_slice(&old).ok().and_then(rewritten) else {
            continue;
        };
        for (key, value) in entries {
            digest = digest.wrapping_sub(entry_digest(&key, &value));
            batch.remove(key);
        }
        for (place, value) in (0_u32..).zip(new.to_string().as_bytes().chunks(VALUE_BYTES)) {
            let key = [&record[..], &place.to_be_bytes()].concat();
            digest = digest.wrapping_add(entry_digest(&key, value));
            batch.insert(key, value);
        }
    }
    batch.insert(DIGEST, &digest.to_be_bytes());
    Ok(())
}

fn rewritten(mut record: Value) -> Option<Value> {
    let source = record.pointer_mut("/create_table/source")?;
    let old = source.get("parquet").or(source.get("text"))?;
    *source = json!({"files": {
        "location": {"local": old["location"]},
        "format": old.get("text").map_or(json!("parquet"), |text| json!({"text": text})),
        "refresh": old.get("refresh").unwrap_or(&json!("always")),
        "partitions": [],
        "waits_for_success": false,
    }});
    Some(record)
}
