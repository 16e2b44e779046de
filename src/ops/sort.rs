//! Sorts rows by columns of codes.

use rayon::slice::ParallelSliceMut;

use super::{Codes, Rows, bits_for};

/// Fewer rows than this are sorted on the calling thread.
const PARALLEL_ROWS: usize = 1 << 17;

/// The first `limit` of the rows `0..count` in ascending order of `columns`, each given with its width in bits.
///
/// As many columns as fit are packed above a row's position in one integer, last columns first,
/// so each pass is a stable sort of plain integers.
pub fn sort_rows(columns: &[(&Codes, u32)], count: usize, limit: usize) -> Vec<u32> {
    let position_bits = bits_for(count);
    let mut order: Option<Vec<u32>> = None;
    let mut columns = columns
        .iter()
        .rev()
        .filter(|(_, bits)| *bits > 0)
        .peekable();
    while columns.peek().is_some() {
        let rows = order.as_deref().map_or(Rows::Range(0..count), Rows::Picked);
        let mut keys: Vec<u64> = (0..count as u64).collect();
        let mut used = position_bits;
        while let Some((codes, bits)) = columns.next_if(|(_, bits)| used + bits <= u64::BITS) {
            codes.zip(&rows, &mut keys, |key, code| {
                *key |= u64::from(code) << used
            });
            used += bits;
        }
        if columns.peek().is_none() && limit < count {
            keys.select_nth_unstable(limit);
            keys.truncate(limit);
        }
        if keys.len() < PARALLEL_ROWS || keys.is_sorted() {
            keys.sort_unstable();
        } else {
            keys.par_sort_unstable();
        }
        let positions = keys
            .iter()
            .map(|key| (key & ((1 << position_bits) - 1)) as u32);
        order = Some(match &order {
            Some(order) => positions.map(|position| order[position as usize]).collect(),
            None => positions.collect(),
        });
    }
    order.unwrap_or_else(|| (0..count.min(limit) as u32).collect())
}
