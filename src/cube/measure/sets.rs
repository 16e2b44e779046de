//! Exact distinct counts: for each group, a bitmap of the ids of its values.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, LargeBinaryArray};
use rayon::prelude::*;
use roaring::RoaringBitmap;

use super::union::union;
use super::{Accumulator, Values};
use crate::ops::Rows;
use crate::priority::give_way_at_times;
use crate::types::{Result, SqlState};

/// Loose ids are folded into a group's bitmap once it has this many: that bounds their memory,
/// and sorting many at once is far cheaper than inserting each.
const LOOSE_IDS: usize = 1 << 18;

/// Unions of fewer bytes than this stay on the calling thread.
const PARALLEL_BYTES: usize = 1 << 18;

/// Gathers each group's ids and bitmaps, and unites them at the end.
#[derive(Default)]
pub struct Uniter {
    groups: Vec<Pending>,
    bytes: usize,
}

#[derive(Default)]
struct Pending {
    ids: Vec<u32>,
    bitmaps: Vec<Arc<RoaringBitmap>>,
}

impl Pending {
    fn unite(&mut self) -> Arc<RoaringBitmap> {
        give_way_at_times();
        if !self.ids.is_empty() {
            self.bitmaps
                .push(Arc::new(of_ids(std::mem::take(&mut self.ids))));
        }
        if self.bitmaps.len() != 1 {
            self.bitmaps = vec![Arc::new(union(&self.bitmaps))];
        }
        self.bitmaps[0].clone()
    }
}

pub fn of_ids(mut ids: Vec<u32>) -> RoaringBitmap {
    ids.sort_unstable();
    RoaringBitmap::from_iter(ids)
}

impl Accumulator for Uniter {
    fn add(&mut self, values: &Values, rows: &Rows, groups: &[u32], count: usize) -> Result<()> {
        self.groups.resize_with(count, Pending::default);
        match values {
            Values::Ids(ids) => rows.zip(ids, groups, |&group, &id| {
                if id != 0 {
                    let pending = &mut self.groups[group as usize];
                    pending.ids.push(id);
                    self.bytes += 6;
                    if pending.ids.len() == LOOSE_IDS {
                        let before = pending.bitmaps.first().map_or(0, |b| b.serialized_size());
                        self.bytes += pending.unite().serialized_size();
                        self.bytes -= 6 * LOOSE_IDS + before;
                    }
                }
            }),
            _ => rows.zip(values.sets(), groups, |&group, bitmap| {
                self.bytes += bitmap.serialized_size();
                self.groups[group as usize].bitmaps.push(bitmap.clone());
            }),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Values> {
        self.groups.resize_with(count, Pending::default);
        Ok(Values::Sets(if self.bytes < PARALLEL_BYTES {
            self.groups.iter_mut().map(Pending::unite).collect()
        } else {
            self.groups
                .into_par_iter()
                .map(|mut pending| pending.unite())
                .collect()
        }))
    }

    fn bytes(&self) -> usize {
        self.bytes + self.groups.capacity() * (size_of::<Pending>() + size_of::<RoaringBitmap>())
    }
}

/// The bitmaps of `rows` in Roaring's portable format.
pub fn serialize(sets: &[Arc<RoaringBitmap>], rows: &Rows) -> Result<ArrayRef> {
    let mut picked = Vec::with_capacity(rows.count());
    rows.zip(sets, 0.., |_, set| picked.push(set));
    let sizes = picked.iter().map(|set| set.serialized_size());
    let mut bytes = Vec::with_capacity(sizes.inspect(|_| give_way_at_times()).sum());
    let mut offsets = vec![0];
    for set in picked {
        give_way_at_times();
        set.serialize_into(&mut bytes)?;
        offsets.push(bytes.len() as i64);
    }
    let offsets = datafusion::arrow::buffer::OffsetBuffer::new(offsets.into());
    Ok(Arc::new(LargeBinaryArray::new(offsets, bytes.into(), None)))
}

/// The bitmaps in `array`, NULL being the empty one.
pub fn deserialize(array: &ArrayRef) -> Result<Vec<Arc<RoaringBitmap>>> {
    let read = |bytes: Option<&[u8]>| {
        let bitmap = bytes.map(RoaringBitmap::deserialize_from).transpose();
        bitmap
            .map(|bitmap| Arc::new(bitmap.unwrap_or_default()))
            .map_err(|error| {
                SqlState::DATA_CORRUPTED
                    .error(format!("a distinct count's bitmap is damaged: {error}"))
            })
    };
    array.as_binary::<i64>().iter().map(read).collect()
}
