//! Keeps garbage on shared storage for as long as another server may read it.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::Member;
use crate::catalog::{Catalog, FileName};
use crate::limits::LISTING_PAUSE_PER_FILE;
use crate::storage::folder::Folder;
use crate::types::Result;

pub struct Reprieve {
    member: Arc<Member>,
    /// Each with a commit from which on no snapshot names it.
    condemned: HashMap<FileName, u64>,
    next_listing: Instant,
}

impl Reprieve {
    pub fn new(member: Arc<Member>) -> Self {
        Self {
            member,
            condemned: HashMap::default(),
            next_listing: Instant::now(),
        }
    }

    pub fn may_list(&self, catalog: &Catalog) -> bool {
        catalog.is_primary() && Instant::now() >= self.next_listing
    }

    /// Takes the `garbage` among so many `files`, which were listed after the catalog's `fencings`.
    ///
    /// A new primary's files would look like garbage too. So it counts only if the log shows, after
    /// the listing, that no one had taken over. From then on no server can name those files again.
    pub fn condemn(
        &mut self,
        catalog: &Catalog,
        fencings: u64,
        files: usize,
        garbage: HashSet<FileName>,
    ) -> Result<()> {
        self.next_listing = Instant::now() + LISTING_PAUSE_PER_FILE * files as u32;
        if garbage.iter().all(|name| self.condemned.contains_key(name)) {
            return Ok(());
        }
        let commit = catalog.snapshot().commit().0;
        self.member.follow(catalog)?;
        if catalog.is_primary() && catalog.fencings() == fencings {
            for name in garbage {
                self.condemned.entry(name).or_insert(commit);
            }
        }
        Ok(())
    }

    /// Removes the condemned files that no other server has pinned.
    pub(in crate::storage) fn carry_out(
        &mut self,
        catalog: &Catalog,
        folder: &Folder,
    ) -> Result<()> {
        if !catalog.is_primary() {
            self.condemned.clear();
        }
        if self.condemned.is_empty() {
            return Ok(());
        }
        let pinned = self.member.survey()?.iter().map(|peer| peer.pinned).min();
        let is_free = |commit: u64| pinned.is_none_or(|pinned| commit <= pinned);
        let free = self
            .condemned
            .iter()
            .filter(|(_, commit)| is_free(**commit));
        folder.remove(free.map(|(name, _)| name))?;
        self.condemned.retain(|_, commit| !is_free(*commit));
        Ok(())
    }
}
