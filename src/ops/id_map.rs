//! Numbers 64-bit keys 0, 1, 2 ... in the order that they are first seen.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

/// What [`IdMap::find`] gives for a key that was never interned.
pub const MISSING: u32 = u32::MAX;

/// An array while the keys lie close together, a hash table once they do not.
pub struct IdMap {
    keys: Vec<i64>,
    index: Index,
    /// The widest span of keys that is worth an array, however few they are.
    dense_span: usize,
}

enum Index {
    /// `slots[key - base]` is the id plus one, so that fresh zeroed memory means "missing".
    Dense {
        base: i64,
        slots: Vec<u32>,
    },
    Hashed(HashMap<i64, u32, RandomState>),
}

impl IdMap {
    pub fn new(dense_span: usize) -> Self {
        let index = Index::Dense {
            base: 0,
            slots: Vec::new(),
        };
        Self {
            keys: Vec::new(),
            index,
            dense_span,
        }
    }

    /// The key of each id.
    pub fn keys(&self) -> &[i64] {
        &self.keys
    }

    pub fn bytes(&self) -> usize {
        self.keys.len() * 8
            + match &self.index {
                Index::Dense { slots, .. } => slots.len() * 4,
                Index::Hashed(map) => map.allocation_size(),
            }
    }

    /// Writes the id of each key to `ids`, giving new keys the next ones.
    pub fn intern(&mut self, keys: &[i64], ids: &mut [u32]) {
        let mut done = 0;
        while let Index::Dense { base, slots } = &mut self.index {
            let (base, slots) = (*base, slots.as_mut_slice());
            for (&key, id) in keys[done..].iter().zip(&mut ids[done..]) {
                let Some(slot) = slots.get_mut(key.wrapping_sub(base) as usize) else {
                    break;
                };
                if *slot == 0 {
                    self.keys.push(key);
                    *slot = self.keys.len() as u32;
                }
                *id = *slot - 1;
                done += 1;
            }
            if done == keys.len() {
                return;
            }
            self.make_room(&keys[done..]);
        }
        if let Index::Hashed(map) = &mut self.index {
            let mut last = None;
            for (&key, id) in keys[done..].iter().zip(&mut ids[done..]) {
                *id = match last {
                    Some((same, id)) if same == key => id,
                    _ => *map.entry(key).or_insert_with(|| {
                        self.keys.push(key);
                        self.keys.len() as u32 - 1
                    }),
                };
                last = Some((key, *id));
            }
        }
    }

    /// Writes the id of each key to `ids`, or [`MISSING`].
    pub fn find(&self, keys: &[i64], ids: &mut [u32]) {
        match &self.index {
            Index::Dense { base, slots } => {
                for (key, id) in keys.iter().zip(ids) {
                    let slot = slots.get(key.wrapping_sub(*base) as usize);
                    *id = slot.map_or(MISSING, |slot| slot.wrapping_sub(1));
                }
            }
            Index::Hashed(map) => {
                for (key, id) in keys.iter().zip(ids) {
                    *id = map.get(key).copied().unwrap_or(MISSING);
                }
            }
        }
    }

    /// Replaces the array by one that also spans `incoming`, or by a hash table.
    fn make_room(&mut self, incoming: &[i64]) {
        let (low, high) = (self.keys.iter().chain(incoming))
            .fold((i64::MAX, i64::MIN), |(low, high), &key| {
                (low.min(key), high.max(key))
            });
        let span = high.abs_diff(low).saturating_add(1) as usize;
        let known = self.keys.iter().copied().zip(0u32..);
        if span > self.dense_span.max(8 * (self.keys.len() + incoming.len())) {
            let mut map = HashMap::with_capacity_and_hasher(
                self.keys.len() + incoming.len(),
                RandomState::default(),
            );
            map.extend(known);
            self.index = Index::Hashed(map);
            return;
        }
        // Slack on both sides keeps the cost of regrowing linear.
        let slack = if self.keys.is_empty() { 0 } else { span / 4 };
        let base = low.wrapping_sub(slack as i64);
        let mut slots = vec![0; span + 2 * slack];
        for (key, id) in known {
            slots[key.wrapping_sub(base) as usize] = id + 1;
        }
        self.index = Index::Dense { base, slots };
    }
}
