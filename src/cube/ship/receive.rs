//! Copies a bundle's files into the store, and makes the records of its cube.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::{Manifest, Moved};
use crate::catalog::{Change, Consumed, Cube, Oid, Segment, Shipment, Snapshot};
use crate::cube::publication::Replacement;
use crate::cube::{Cubes, Progress, Publication};
use crate::sql::statement::CreateCube;
use crate::storage::Bundle;
use crate::types::Result;

impl Manifest {
    /// The record of its cube on these tables, so far with no file.
    pub fn record(&self, definition: &CreateCube, oid: Oid, tables: Vec<Oid>) -> Result<Cube> {
        let names = |table: &super::ShippedTable| {
            let columns = table.columns.iter();
            columns.map(|(name, _)| name.clone()).collect()
        };
        Ok(Cube {
            oid,
            name: definition.name.clone(),
            statement: definition.stored_text()?,
            tables,
            cuboids: self.cuboids.clone(),
            stored_dimensions: self.stored_dimensions.clone(),
            stored_states: self.stored_states.clone(),
            retired: Vec::new(),
            layout: self.layout,
            earlier_layouts: self.earlier_layouts.clone(),
            disabled: false,
            chosen: None,
            shipment: Some(Arc::new(Shipment {
                origin: self.origin.clone(),
                columns: self.tables.iter().map(names).collect(),
                lookups: vec![None; self.lookups.len()],
                files: BTreeMap::new(),
            })),
        })
    }

    /// What an import knows each file by, in the order of [`Self::files_mut`]. The cache knows a part
    /// by its first file, so that one is shared only between parts that are the same throughout.
    fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        for part in self.parts() {
            let first = keys.len();
            keys.extend(part.cuboids.iter().map(|file| file.file.0.to_string()));
            keys[first] = format!("{:032x}", xxh3_128(keys[first..].concat().as_bytes()));
        }
        let copies = self.lookups.iter().flatten();
        keys.extend(copies.map(|copy| copy.file.file.0.to_string()));
        keys
    }
}

/// The changes that create the cube of `record`, with every segment sealed. It takes over the intact
/// files of the `old` cube, which its snapshot keeps, and reads only the others.
pub fn receive(
    cubes: &Cubes,
    bundle: &Bundle,
    mut manifest: Manifest,
    mut record: Cube,
    old: Option<(&Snapshot, &Cube)>,
    progress: &dyn Progress,
) -> Result<(Publication, Moved)> {
    let (store, staging, keys) = (&cubes.store, cubes.store.stage(), manifest.keys());
    let packed = manifest.files_mut().map(|file| file.clone()).collect_vec();
    packed.iter().try_for_each(|file| bundle.check_has(file))?;

    let mut files = BTreeMap::new();
    if let Some((
        snapshot,
        Cube {
            shipment: Some(old),
            ..
        },
    )) = old
    {
        let live: HashSet<_> = snapshot.file_names().collect();
        for key in &keys {
            let own = old.files.get(key).filter(|own| live.contains(&own.file));
            let own = own.filter(|own| !store.is_damaged(&own.file));
            files.extend(own.map(|own| (key.clone(), own.clone())));
        }
    }
    let new = keys.iter().zip(&packed);
    let new = new.filter(|(key, _)| !files.contains_key(*key));
    let new = new.unique_by(|(key, _)| *key).collect_vec();
    let fetched = new.par_iter().map(|&(key, packed)| {
        let own = bundle.fetch(packed, store, &staging, &|| progress.check())?;
        Ok((key.clone(), own))
    });
    files.extend(fetched.collect::<Result<Vec<_>>>()?);
    for (file, key) in manifest.files_mut().zip(&keys) {
        file.clone_from(&files[key]);
    }

    if let Some(shipment) = record.shipment.as_mut().map(Arc::make_mut) {
        (shipment.lookups, shipment.files) = (manifest.lookups, files);
    }
    let segments = manifest.segments.into_iter().map(|shipped| Segment {
        range: shipped.range,
        gap: shipped.parts.is_empty(),
        sealed: true,
        consumed: Consumed::Unknown,
        lookups: Vec::new(),
        parts: shipped.parts,
        built_at: shipped.built_at,
    });
    let replacement = Replacement {
        add: segments.collect(),
        ..Replacement::default()
    };
    let mut publication = replacement.publish(record.oid, Some(staging), String::new());
    publication.changes.insert(0, Change::CreateCube(record));
    Ok((publication, new.iter().map(|(_, file)| *file).collect()))
}
