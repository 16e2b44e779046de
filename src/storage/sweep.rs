//! Removes the data files that nothing needs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashSet;
use parking_lot::Mutex;

use super::Store;
use crate::catalog::{Catalog, FileName, Snapshot};
use crate::types::Result;

impl Store {
    /// Removes the files that are not staged and that no live snapshot names, on any server.
    ///
    /// A crash leaves some of them for the next sweep. So does a failure, after the rest are removed.
    pub fn sweep(&self, catalog: &Catalog) -> Result<()> {
        let mut swept = self.swept.lock();
        let mut reprieve = self.reprieve.as_ref().map(Mutex::lock);
        let releases = self.folder.releases.load(Ordering::SeqCst);
        let fencings = catalog.fencings();
        let live = catalog.live_snapshots();
        self.forget_tables(|table| live.iter().any(|own| own.table_by_oid(table).is_some()));
        let is_due = *swept != Some((releases, ids(&live)))
            && reprieve.as_ref().is_none_or(|own| own.may_list(catalog));
        drop(live);
        if is_due {
            let mut garbage = self.folder.list()?;
            let files = garbage.len();
            let seen = self.spare_needed(catalog, &mut garbage);
            match &mut reprieve {
                Some(reprieve) => reprieve.condemn(catalog, fencings, files, garbage)?,
                None => self.folder.remove(&garbage)?,
            }
            *swept = Some((releases, seen));
        }
        reprieve.map_or(Ok(()), |mut own| own.carry_out(catalog, &self.folder))
    }

    /// Takes the files in use out of `listed`, and returns the ids of the snapshots that it saw.
    ///
    /// A file is staged, then created, then named by a snapshot, then released. Looking in the order
    /// folder, staged, snapshots therefore cannot miss one that is on its way.
    fn spare_needed(&self, catalog: &Catalog, listed: &mut HashSet<FileName>) -> Vec<u64> {
        for name in self.folder.staged.lock().iter() {
            listed.remove(name);
        }
        for ticket in self.folder.tickets.lock().iter() {
            let prefix = ticket.prefix();
            listed.retain(|name| !name.0.starts_with(&prefix));
        }
        let live = catalog.live_snapshots();
        for name in live.iter().flat_map(|snapshot| snapshot.file_names()) {
            listed.remove(name);
        }
        ids(&live)
    }
}

fn ids(snapshots: &[Arc<Snapshot>]) -> Vec<u64> {
    snapshots.iter().map(|snapshot| snapshot.id()).collect()
}
