//! Unites many bitmaps.
//!
//! The library sets a sparse bitmap's bits one by one, and each must wait for the last in its word.
//! Marking a byte for each id waits for nothing, and packing the bytes after is cheap.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use roaring::bitmap::Iter;
use roaring::{MultiOps, RoaringBitmap};

use crate::priority::give_way_at_times;

/// The ids that Roaring keeps in one container.
const SPAN: u32 = 1 << 16;

/// The ids that are marked at once. Their marks stay in a core's nearest cache.
const MARKS: usize = 1 << 14;

/// With fewer ids than this for each span, clearing and packing the marks costs more than it saves.
const MARKED_IDS: u64 = 1 << 13;

/// So does going to each bitmap in turn, with fewer than this for each span of each.
const BITMAP_IDS: u64 = 256;

/// Fewer ids than this stay on the calling thread.
const PARALLEL_IDS: u64 = 1 << 19;

pub fn union(bitmaps: &[Arc<RoaringBitmap>]) -> RoaringBitmap {
    let all = bitmaps
        .iter()
        .map(Arc::as_ref)
        .inspect(|_| give_way_at_times());
    let is_sparse = |bitmap: &&RoaringBitmap| bitmap.serialized_size() as u64 >= bitmap.len();
    let (sparse, dense): (Vec<_>, Vec<_>) = all.clone().partition(is_sparse);
    let ids: u64 = sparse.iter().map(|bitmap| bitmap.len()).sum();
    let last = sparse.iter().filter_map(|bitmap| bitmap.max()).max();
    let spans = last.unwrap_or(0) / SPAN + 1;
    if ids < u64::from(spans) * MARKED_IDS.max(BITMAP_IDS * sparse.len() as u64) {
        return all.union();
    }
    let share = spans.div_ceil(rayon::current_num_threads() as u32);
    let mark = |first: u32| marked(&sparse, first * SPAN, share.min(spans - first));
    let marked = match ids < PARALLEL_IDS {
        true => vec![marked(&sparse, 0, spans)],
        false => (0..spans)
            .into_par_iter()
            .step_by(share as usize)
            .map(mark)
            .collect(),
    };
    marked.union() | dense.union()
}

/// The ids that any of `bitmaps` has in this many `spans` from `first`.
fn marked(bitmaps: &[&RoaringBitmap], first: u32, spans: u32) -> RoaringBitmap {
    let mut rests: Vec<_> = bitmaps
        .iter()
        .map(|bitmap| Rest::new(bitmap.range(first..)))
        .collect();
    let mut bits = Vec::new();
    for last in (first + MARKS as u32 - 1..=first + (spans * SPAN - 1)).step_by(MARKS) {
        give_way_at_times();
        let mut marks = [0u8; MARKS];
        rests
            .iter_mut()
            .for_each(|rest| rest.mark_up_to(last, &mut marks));
        // The product has the lowest bit of each of eight bytes in its top byte.
        let pack = |eight: &[u8; 8]| {
            (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        };
        bits.extend(marks.as_chunks().0.iter().map(pack));
    }
    RoaringBitmap::from_lsb0_bytes(first, &bits)
}

/// A bitmap's ids that are yet to be marked. They are taken from it many at a time.
struct Rest<'a> {
    ids: Iter<'a>,
    buffer: [u32; 128],
    waiting: Range<usize>,
}

impl<'a> Rest<'a> {
    fn new(ids: Iter<'a>) -> Self {
        Self {
            ids,
            buffer: [0; _],
            waiting: 0..0,
        }
    }

    fn mark_up_to(&mut self, last: u32, marks: &mut [u8; MARKS]) {
        loop {
            if self.waiting.is_empty() {
                self.waiting = 0..self.ids.next_many(&mut self.buffer).len();
            }
            let waiting = &self.buffer[self.waiting.clone()];
            let due = match waiting.last() {
                Some(&id) if id <= last => waiting,
                _ => &waiting[..waiting.partition_point(|&id| id <= last)],
            };
            due.iter().for_each(|&id| marks[id as usize % MARKS] = 1);
            self.waiting.start += due.len();
            if due.is_empty() || !self.waiting.is_empty() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn equals_the_library_at_any_density() {
        let mut random = StdRng::seed_from_u64(1);
        for (count, ids, span) in [
            (2, 4096, 60_000),
            (40, 3000, 200_000),
            (9, 90_000, 300_000),
            (300, 2500, 131_072),
        ] {
            let mut bitmap = |at: usize| {
                let ids = if at == 5 { span / 2 } else { ids };
                Arc::new((0..ids).map(|_| random.random_range(0..span)).collect())
            };
            let bitmaps: Vec<Arc<RoaringBitmap>> = (0..count).map(&mut bitmap).collect();
            assert_eq!(union(&bitmaps), bitmaps.iter().map(Arc::as_ref).union());
        }
    }
}
