//! How a server tells a worker which files and row groups to read.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::file::Place;
use super::{DataFile, RowGroup, Store, load_footers};
use crate::backend::changed;
use crate::catalog::{Refresh, Source, Table, TableFile};
use crate::types::Result;

#[derive(Clone, Serialize, Deserialize)]
pub enum Address {
    Managed(TableFile),
    /// The version of one of an external table's objects.
    Object(u64),
}

/// Some row groups of one table: for each file, their places and their rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Share(Vec<(Address, Vec<(usize, u64)>)>);

impl Share {
    pub fn rows(&self) -> u64 {
        self.0
            .iter()
            .flat_map(|(_, groups)| groups)
            .map(|(_, rows)| rows)
            .sum()
    }

    /// Up to `count` shares of about as many rows. Neighbours stay together, since their times are alike.
    pub fn cut(self, count: usize) -> Vec<Self> {
        let (all, mut before) = (u128::from(self.rows().max(1)), 0);
        let mut shares = vec![Self::default(); count];
        for (file, groups) in self.0 {
            let place = |&(_, rows): &(usize, u64)| {
                before += rows;
                (u128::from(before - rows.div_ceil(2)) * count as u128 / all) as usize
            };
            for (place, groups) in &groups.into_iter().chunk_by(place) {
                shares[place.min(count - 1)]
                    .0
                    .push((file.clone(), groups.collect()));
            }
        }
        shares.retain(|share| !share.0.is_empty());
        shares
    }
}

impl Store {
    /// None for a file that only this process can read, or that no commit names yet.
    fn address(&self, file: &DataFile) -> Option<Address> {
        match &file.place {
            Place::Object(_) => Some(Address::Object(file.version)),
            Place::Own(label) => {
                let name = &label.own.as_ref()?.name;
                let record = TableFile {
                    file: name.clone(),
                    rows: file.rows().ok()?,
                    bytes: file.bytes,
                    commit: file.commit?,
                };
                (!self.folder.staged.lock().contains(name)).then_some(Address::Managed(record))
            }
            Place::Local(_) | Place::Database(_) => None,
        }
    }

    /// None unless workers can read every file.
    pub fn addresses(&self, files: &[Arc<DataFile>]) -> Option<Vec<Address>> {
        files.iter().map(|file| self.address(file)).collect()
    }

    /// The same for row groups.
    pub fn share_of(&self, groups: &[RowGroup]) -> Option<Share> {
        let files = groups
            .chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file))
            .map(|groups| {
                let places = groups.iter().map(|group| (group.index, group.rows));
                Some((self.address(&groups[0].file)?, places.collect()))
            });
        files.collect::<Option<_>>().map(Share)
    }

    /// The files of `table` that a server has named, with their footers.
    pub fn files_at<'a>(
        &self,
        table: &Table,
        addresses: impl IntoIterator<Item = &'a Address>,
    ) -> Result<Vec<Arc<DataFile>>> {
        let (name, mut listed) = (table.name.as_str().into(), HashMap::default());
        let mut looks = [Refresh::Manual, Refresh::Always].into_iter();
        let find = |address: &Address| match address {
            Address::Managed(record) => {
                let file = || Ok(Arc::new(DataFile::managed(&self.folder, &name, record)));
                self.addressed.get_or_insert_with(&record.file, file)
            }
            Address::Object(version) => loop {
                if let Some(file) = listed.get(version) {
                    return Ok(Arc::clone(file));
                }
                let (Source::Files(source), Some(look)) = (&table.source, looks.next()) else {
                    return Err(changed(table.name.as_ref()));
                };
                self.begin_statement();
                let list = self.external.list(&self.allowed, table, source, look)?;
                listed = list
                    .files
                    .iter()
                    .map(|file| (file.version, file.clone()))
                    .collect();
            },
        };
        let files: Vec<_> = addresses.into_iter().map(find).collect::<Result<_>>()?;
        load_footers(&files)?;
        Ok(files)
    }

    pub fn groups_of(&self, table: &Table, share: &Share) -> Result<Vec<RowGroup>> {
        let files = self.files_at(table, share.0.iter().map(|(address, _)| address))?;
        let groups = files
            .into_iter()
            .zip(&share.0)
            .flat_map(|(file, (_, groups))| {
                groups.iter().map(move |&(index, rows)| RowGroup {
                    file: file.clone(),
                    index,
                    rows,
                })
            });
        Ok(groups.collect())
    }
}
