//! Unites many bitmaps.
//!
//! The library sets a sparse bitmap's bits one by one, and each must wait for the last in its word.
//! Marking a byte for each id waits for nothing, and packing the bytes after is cheap.

use std::sync::Arc;

use rayon::prelude::*;
use roaring::{MultiOps, RoaringBitmap};

/// The ids that Roaring keeps in one container.
const SPAN: usize = 1 << 16;

/// With fewer ids than this for each span, clearing and packing the marks costs more than it saves.
const MARKED_IDS: u64 = 1 << 13;

/// Fewer ids than this stay on the calling thread.
const PARALLEL_IDS: u64 = 1 << 19;

pub fn union(bitmaps: &[Arc<RoaringBitmap>]) -> RoaringBitmap {
    let all = bitmaps.iter().map(Arc::as_ref);
    let is_sparse = |bitmap: &&RoaringBitmap| bitmap.serialized_size() as u64 >= bitmap.len();
    let (sparse, dense): (Vec<_>, Vec<_>) = all.clone().partition(is_sparse);
    let ids: u64 = sparse.iter().map(|bitmap| bitmap.len()).sum();
    let last = sparse.iter().filter_map(|bitmap| bitmap.max()).max();
    let spans = last.unwrap_or(0) / SPAN as u32 + 1;
    if ids < MARKED_IDS * u64::from(spans) || ids < 64 * u64::from(spans) * sparse.len() as u64 {
        return all.union();
    }
    let mark = |span: u32| marked(&sparse, span * SPAN as u32);
    let marked: Vec<_> = match ids < PARALLEL_IDS {
        true => (0..spans).map(mark).collect(),
        false => (0..spans).into_par_iter().map(mark).collect(),
    };
    marked.union() | dense.union()
}

/// The ids that any of `bitmaps` has in the span from `first`.
fn marked(bitmaps: &[&RoaringBitmap], first: u32) -> RoaringBitmap {
    let (mut marks, mut buffer) = ([0u8; SPAN], [0; 512]);
    for bitmap in bitmaps {
        let mut ids = bitmap.range(first..=first + (SPAN - 1) as u32);
        while let some @ [_, ..] = ids.next_many(&mut buffer) {
            some.iter().for_each(|&id| marks[id as usize % SPAN] = 1);
        }
    }
    // The product has the lowest bit of each of eight bytes in its top byte.
    let pack = |eight: &[u8; 8]| {
        (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let bits: Vec<u8> = marks.as_chunks().0.iter().map(pack).collect();
    RoaringBitmap::from_lsb0_bytes(first, &bits)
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
