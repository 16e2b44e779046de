//! The entries that a commit sets and removes.
//!
//! A record is the [`Change`] that would make one thing again: a definition, a table's file, a
//! segment. Its key starts with its owner's oid, so a drop removes a prefix.

use std::collections::BTreeMap;

use super::disk::{COMMIT, NEXT_OID, RECORDS, counter};
use super::migrations::{DIGEST, entry_digest};
use super::{Change, CommitNumber, Oid, TableFile, TimeRange};
use crate::limits::CATALOG_VALUE_BYTES;
use crate::types::Result;

/// Keys that are set, or removed if they have no value.
pub(super) type Values = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// A catalog's entries, in `sled` or in an [`super::Image`].
pub(super) trait Entries {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    fn keys_under(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>>;
}

impl Entries for sled::Db {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.get(key)?.map(|value| value.to_vec()))
    }

    fn keys_under(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>> {
        let keys = self.scan_prefix(prefix).keys();
        keys.map(|key| Ok(key?.to_vec())).collect()
    }
}

/// What a commit does to the entries, their counters and their digest.
pub(super) fn writes(
    db: &dyn Entries,
    number: CommitNumber,
    next_oid: Oid,
    changes: &[&Change],
) -> Result<Values> {
    let mut writes = Writes {
        db,
        commit: number,
        appended: 0,
        values: BTreeMap::new(),
    };
    for &change in changes {
        writes.record(change.clone())?;
    }
    let mut values = writes.values;
    for (key, count) in [(COMMIT, number.0), (NEXT_OID, next_oid.0.into())] {
        values.insert(key.into(), Some(count.to_be_bytes().into()));
    }
    let mut digest = counter(db.value(DIGEST.as_bytes())?)?;
    for (key, new) in &values {
        let of = |value: Option<&[u8]>| value.map_or(0, |value| entry_digest(key, value));
        digest = digest.wrapping_sub(of(db.value(key)?.as_deref()));
        digest = digest.wrapping_add(of(new.as_deref()));
    }
    values.insert(DIGEST.into(), Some(digest.to_be_bytes().into()));
    Ok(values)
}

/// The keys that one commit sets or removes.
struct Writes<'a> {
    db: &'a dyn Entries,
    commit: CommitNumber,
    appended: u32,
    values: Values,
}

impl Writes<'_> {
    fn record(&mut self, change: Change) -> Result<()> {
        let definition = |oid| owner_key(oid) + "definition/";
        match change {
            Change::CreateSchema(ref schema) => self.put(&definition(schema.oid), &change),
            Change::CreateTable(ref table) => self.put(&definition(table.oid), &change),
            Change::CreateView(ref view) => self.put(&definition(view.oid), &change),
            Change::CreateCube(ref cube) => self.put(&definition(cube.oid), &change),
            Change::CreateStream(ref stream) => self.put(&definition(stream.oid), &change),
            Change::Advance { stream, .. } => self.put(&(owner_key(stream) + "position/"), &change),
            Change::CreateRole(ref role) => self.put(&role_key(&role.name), &change),
            Change::DropRole(name) => self.remove(&role_key(&name)),
            Change::SetAccess(ref access) => {
                self.put(&(owner_key(access.object) + "access/"), &change)
            }
            Change::AddFiles { table, files } => files.into_iter().try_for_each(|file| {
                let key = file_key(table, &file);
                self.put(
                    &key,
                    &Change::AddFiles {
                        table,
                        files: vec![file],
                    },
                )
            }),
            Change::RemoveFiles { table, files } => files
                .iter()
                .try_for_each(|file| self.remove(&file_key(table, file))),
            Change::Touch {
                cube,
                ranges,
                since,
                commit,
            } => ranges.into_iter().try_for_each(|range| {
                self.put(
                    &touch_key(cube, range, since),
                    &Change::Touch {
                        cube,
                        ranges: vec![range],
                        since,
                        commit,
                    },
                )
            }),
            Change::Settle { cube, touches } => touches
                .into_iter()
                .try_for_each(|(range, since)| self.remove(&touch_key(cube, range, since))),
            Change::Job { job, forget } => {
                let key = |id: u64| format!("{RECORDS}job/{id:016x}/");
                forget
                    .into_iter()
                    .try_for_each(|id| self.remove(&key(id)))?;
                self.put(
                    &key(job.id),
                    &Change::Job {
                        job,
                        forget: Vec::new(),
                    },
                )
            }
            Change::Drop(oid) => self.remove(&owner_key(oid)),
            Change::Publish {
                cube,
                remove,
                add,
                values,
                replaces_values,
            } => {
                let publish = |add, values| Change::Publish {
                    cube,
                    remove: Vec::new(),
                    add,
                    values,
                    replaces_values: false,
                };
                if replaces_values {
                    self.remove(&(owner_key(cube) + "files/"))?;
                }
                for range in remove {
                    self.remove(&segment_key(cube, range))?;
                }
                for segment in add {
                    let key = segment_key(cube, segment.range);
                    self.put(&key, &publish(vec![segment], Vec::new()))?;
                }
                if !values.is_empty() {
                    self.append(cube, &publish(Vec::new(), values))?;
                }
                Ok(())
            }
        }
    }

    /// Adds a record that is read back after those appended before it.
    fn append(&mut self, owner: Oid, record: &Change) -> Result<()> {
        self.appended += 1;
        let place = format!("files/{:016x}/{:08x}/", self.commit.0, self.appended);
        self.put(&(owner_key(owner) + &place), record)
    }

    fn put(&mut self, key: &str, record: &Change) -> Result<()> {
        self.remove(key)?;
        let json = serde_json::to_vec(record).map_err(std::io::Error::from)?;
        for (index, piece) in (0_u32..).zip(json.chunks(CATALOG_VALUE_BYTES)) {
            let key = [key.as_bytes(), &index.to_be_bytes()].concat();
            self.values.insert(key, Some(piece.to_vec()));
        }
        Ok(())
    }

    fn remove(&mut self, prefix: &str) -> Result<()> {
        self.values
            .range_mut(prefix.as_bytes().to_vec()..)
            .take_while(|(key, _)| key.starts_with(prefix.as_bytes()))
            .for_each(|(_, value)| *value = None);
        for key in self.db.keys_under(prefix.as_bytes())? {
            self.values.insert(key, None);
        }
        Ok(())
    }
}

fn owner_key(oid: Oid) -> String {
    format!("{RECORDS}{:08x}/", oid.0)
}

fn role_key(name: &str) -> String {
    format!("{RECORDS}user/{}/", hex::encode(name))
}

/// A name ends in a count, so shorter ones sort first.
fn file_key(table: Oid, TableFile { file, commit, .. }: &TableFile) -> String {
    format!(
        "{}files/{:016x}/{:02x}{}/",
        owner_key(table),
        commit.0,
        file.0.len(),
        file.0
    )
}

fn touch_key(cube: Oid, TimeRange { start, end }: TimeRange, since: CommitNumber) -> String {
    format!("{}touched/{start}/{end}/since{}/", owner_key(cube), since.0)
}

fn segment_key(cube: Oid, range: TimeRange) -> String {
    format!("{}segment/{}/{}/", owner_key(cube), range.start, range.end)
}
