//! Which of the fact table's files a segment has taken account of.

use itertools::{EitherOrBoth, Itertools};

use super::Extents;
use crate::catalog::{Consumed, Giver, Segment, Witnesses};
use crate::cube::{Cubes, Model};
use crate::storage::{DataFile, FileList};
use crate::types::Result;

impl Consumed {
    pub(in crate::cube) fn has(&self, file: &DataFile) -> bool {
        match self {
            Self::Commit(last) => file.commit.is_some_and(|commit| commit <= *last),
            Self::Files { seen, .. } => {
                seen.binary_search(&file.version).is_ok() || self.giver(file).is_some()
            }
            Self::Unknown => false,
        }
    }

    fn giver(&self, file: &DataFile) -> Option<&Giver> {
        let Self::Files { givers, .. } = self else {
            return None;
        };
        let at = givers.binary_search_by_key(&file.origin, |giver| giver.origin);
        Some(&givers[at.ok()?])
    }

    /// The files that either has.
    pub(in crate::cube) fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Commit(a), Self::Commit(b)) => Self::Commit(*a.max(b)),
            (
                Self::Files { seen, used, givers },
                Self::Files {
                    seen: more_seen,
                    used: more_used,
                    givers: more_givers,
                },
            ) => {
                let both = |a: &[u64], b: &[u64]| a.iter().merge(b).dedup().copied().collect();
                let together = |one: EitherOrBoth<&Giver>| match one {
                    EitherOrBoth::Both(a, b) => Giver {
                        version: a.version.filter(|_| a.version == b.version),
                        rows: a.rows + b.rows,
                        ..*a
                    },
                    EitherOrBoth::Left(only) | EitherOrBoth::Right(only) => *only,
                };
                Self::Files {
                    seen: both(seen, more_seen),
                    used: both(used, more_used),
                    givers: givers
                        .iter()
                        .merge_join_by(more_givers, |a, b| a.origin.cmp(&b.origin))
                        .map(together)
                        .collect(),
                }
            }
            _ => Self::Unknown,
        }
    }
}

impl Segment {
    /// Forgets the versions that are no longer among `files`, none of which comes back. If it is
    /// sealed, notes the paths that gave it rows.
    pub(in crate::cube) fn settle(
        &mut self,
        cubes: &Cubes,
        model: &Model,
        files: &FileList,
    ) -> Result<()> {
        let Consumed::Files { seen, used, givers } = &mut self.consumed else {
            return Ok(());
        };
        if self.sealed {
            let used = std::mem::take(used);
            for file in files
                .files
                .iter()
                .filter(|file| used.binary_search(&file.version).is_ok())
            {
                givers.push(Giver {
                    origin: file.origin,
                    version: Some(file.version),
                    rows: Extents::count(cubes, model, file, self.range)?,
                    witnesses: Witnesses::of(cubes, model, file, self.range)?,
                });
            }
            givers.sort_unstable();
        }
        let present: foldhash::HashSet<u64> = files.files.iter().map(|file| file.version).collect();
        seen.retain(|version| present.contains(version));
        Ok(())
    }

    /// Whether a file that gave this sealed segment rows now has more of its times. Those cannot
    /// be told from the ones that it holds.
    pub(in crate::cube) fn is_outgrown(
        &self,
        cubes: &Cubes,
        model: &Model,
        files: &FileList,
    ) -> Result<bool> {
        for file in &files.files {
            if let Some(giver) = self.consumed.giver(file)
                && giver.version != Some(file.version)
                && Extents::count(cubes, model, file, self.range)? > giver.rows
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
