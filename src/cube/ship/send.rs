//! Puts a cargo's files into a bundle, unless they are there, and then its manifest.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{Cargo, Manifest};
use crate::catalog::{CuboidFile, FileName};
use crate::cube::{Cubes, Progress};
use crate::storage::Bundle;
use crate::types::{Error, Result};

/// The data files that an export wrote or an import read.
#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub files: usize,
    pub bytes: u64,
}

impl<'a> FromIterator<&'a CuboidFile> for Moved {
    fn from_iter<I: IntoIterator<Item = &'a CuboidFile>>(files: I) -> Self {
        files.into_iter().fold(Self::default(), |all, file| Self {
            files: all.files + 1,
            bytes: all.bytes + file.bytes,
        })
    }
}

fn source(name: &FileName) -> u64 {
    xxh3_64(name.0.as_bytes())
}

impl Cargo {
    /// `previous` is the manifest that the bundle has. The last value is why files that are no longer
    /// needed could not be removed. A crash leaves the previous bundle or the new one.
    pub fn send(
        mut self,
        cubes: &Cubes,
        bundle: &Bundle,
        previous: Option<Manifest>,
        progress: &dyn Progress,
    ) -> Result<(Manifest, Moved, Option<Error>)> {
        let (store, manifest) = (&cubes.store, &mut self.manifest);
        let known = previous.map(|old| old.sources).unwrap_or_default();
        let own = manifest.files_mut().map(|file| file.clone()).collect_vec();
        let pack = |file: &CuboidFile| match known.get(&source(&file.file)) {
            Some(packed) if bundle.check_has(packed).is_ok() => Ok(packed.clone()),
            _ => Bundle::packed(store, file, &|| progress.check()),
        };
        let packed: Vec<_> = own.par_iter().map(pack).collect::<Result<_>>()?;
        let pairs = || own.iter().zip(&packed);
        let new = pairs().filter(|(_, packed)| bundle.check_has(packed).is_err());
        let new = new.unique_by(|(_, packed)| &packed.file).collect_vec();
        new.par_iter().try_for_each(|(own, packed)| {
            bundle.put(store, &own.file, &packed.file, &|| progress.check())
        })?;

        // A slice's files, and the lookups' that come last, are written anew each time.
        let lasting = match manifest.origin.slice {
            Some(_) => 0,
            None => manifest.parts().map(|part| part.cuboids.len()).sum(),
        };
        let sources = pairs().take(lasting);
        let sources = sources.map(|(own, packed)| (source(&own.file), packed.clone()));
        manifest.sources = sources.collect::<BTreeMap<_, _>>();
        for (file, packed) in manifest.files_mut().zip(&packed) {
            file.clone_from(packed);
        }
        let json = serde_json::to_vec(manifest).map_err(std::io::Error::from)?;
        let kept: BTreeSet<&str> = packed.iter().map(|file| &*file.file.0).collect();
        progress.check()?;
        let untidy = bundle.publish(&json, &kept)?.err();
        let moved = new.iter().map(|(_, packed)| *packed).collect();
        Ok((self.manifest, moved, untidy))
    }
}
