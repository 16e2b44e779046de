//! Gives each distinct value of any Arrow type a code.

use std::hash::BuildHasher;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_null_array,
};
use datafusion::arrow::compute::{
    SortOptions, cast, concat, filter, nullif, sort_to_indices, take,
};
use datafusion::arrow::datatypes::{DataType, Int32Type};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;

use super::id_map::{IdMap, MISSING};
use super::keys::{each_bytes, integers};
use crate::types::Result;

/// Integer values that span less than this are coded through an array of 16 MiB at most.
const DENSE_SPAN: usize = 4 << 20;

/// NULL is code 0; values count from 1 in the order that they are first seen.
pub struct Dictionary {
    data_type: DataType,
    integers: IdMap,
    bytes: ByteIds,
    /// The value of each code, in pieces.
    values: Vec<ArrayRef>,
    count: usize,
}

/// A dictionary's values in ascending order, NULL last.
pub struct SortedValues {
    pub values: ArrayRef,
    /// For each code of the dictionary, the place of its value in `values`.
    pub ranks: Vec<u32>,
}

impl Dictionary {
    pub fn new(data_type: DataType) -> Self {
        Self {
            values: vec![new_null_array(&data_type, 1)],
            data_type,
            integers: IdMap::new(DENSE_SPAN),
            bytes: ByteIds::default(),
            count: 1,
        }
    }

    /// Leaves an empty dictionary in this one's place.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.data_type.clone()))
    }

    /// The number of codes, NULL's included.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        let values: usize = self
            .values
            .iter()
            .map(|piece| piece.get_array_memory_size())
            .sum();
        values + self.integers.bytes() + self.bytes.size()
    }

    /// The code of each row, adding the values that are new.
    pub fn encode(&mut self, array: &ArrayRef) -> Result<Vec<u32>> {
        if let Some(coded) = array.as_dictionary_opt::<Int32Type>() {
            let unused = BooleanArray::new(!&coded.occupancy(), None);
            let codes = self.encode(&nullif(coded.values(), &unused)?)?;
            return Ok(coded
                .keys()
                .iter()
                .map(|key| key.map_or(0, |key| codes[key as usize]))
                .collect());
        }
        over_values(&cast(array, &self.data_type)?, |values, ids| {
            match integers(values) {
                Some(keys) => self.integers.intern(&keys, ids),
                None => each_bytes(values, |row, bytes| ids[row] = self.bytes.intern(bytes))?,
            }
            let mut fresh = Vec::new();
            for (row, &id) in (0..).zip(&*ids) {
                if id as usize + 1 == self.count {
                    fresh.push(row);
                    self.count += 1;
                }
            }
            if !fresh.is_empty() {
                self.values
                    .push(compact(take(values, &UInt32Array::from(fresh), None)?));
            }
            Ok(())
        })
    }

    /// As [`Self::encode`], taking the write lock only when a value is new.
    pub fn encode_shared(shared: &RwLock<Self>, array: &ArrayRef) -> Result<Vec<u32>> {
        let codes = shared.read().find(array)?;
        if codes.iter().filter(|&&code| code == 0).count() == array.logical_null_count() {
            return Ok(codes);
        }
        shared.write().encode(array)
    }

    /// The code of each row, and 0 for a value that is not here.
    pub fn find(&self, array: &ArrayRef) -> Result<Vec<u32>> {
        over_values(
            &cast(array, &self.data_type)?,
            |values, ids| match integers(values) {
                Some(keys) => {
                    self.integers.find(&keys, ids);
                    Ok(())
                }
                None => each_bytes(values, |row, bytes| ids[row] = self.bytes.find(bytes)),
            },
        )
    }

    /// The value of each code.
    pub fn values(&self) -> Result<ArrayRef> {
        let pieces: Vec<&dyn Array> = self.values.iter().map(AsRef::as_ref).collect();
        Ok(compact(concat(&pieces)?))
    }

    pub fn sorted(&self) -> Result<SortedValues> {
        let values = self.values()?;
        let options = SortOptions {
            descending: false,
            nulls_first: false,
        };
        let order = sort_to_indices(&values, Some(options), None)?;
        let mut ranks = vec![0; values.len()];
        for (rank, &code) in (0..).zip(order.values()) {
            ranks[code as usize] = rank;
        }
        Ok(SortedValues {
            values: take(&values, &order, None)?,
            ranks,
        })
    }
}

/// Lets `number` give 0-based ids to the rows that are not NULL, and returns every row's code.
fn over_values(
    array: &ArrayRef,
    number: impl FnOnce(&ArrayRef, &mut [u32]) -> Result<()>,
) -> Result<Vec<u32>> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    let values = match &nulls {
        Some(nulls) => filter(array, &BooleanArray::new(nulls.inner().clone(), None))?,
        None => array.clone(),
    };
    let mut ids = vec![0; values.len()];
    number(&values, &mut ids)?;
    ids.iter_mut().for_each(|id| *id = id.wrapping_add(1));
    let Some(nulls) = nulls else { return Ok(ids) };
    let mut codes = vec![0; array.len()];
    nulls
        .valid_indices()
        .zip(ids)
        .for_each(|(row, code)| codes[row] = code);
    Ok(codes)
}

/// Copies text out of the pages that it points into, so that they can be freed.
pub fn compact(array: ArrayRef) -> ArrayRef {
    match array.as_string_view_opt() {
        Some(text) => std::sync::Arc::new(text.gc()),
        None => array,
    }
}

/// Numbers byte strings 0, 1, 2 ... in the order that they are first seen.
#[derive(Default)]
struct ByteIds {
    table: HashTable<Entry>,
    arena: Vec<u8>,
    hasher: RandomState,
}

struct Entry {
    start: usize,
    length: u32,
    id: u32,
}

impl Entry {
    fn of<'a>(&self, arena: &'a [u8]) -> &'a [u8] {
        &arena[self.start..][..self.length as usize]
    }
}

impl ByteIds {
    fn find(&self, key: &[u8]) -> u32 {
        let found = self
            .table
            .find(self.hasher.hash_one(key), |e| e.of(&self.arena) == key);
        found.map_or(MISSING, |entry| entry.id)
    }

    fn intern(&mut self, key: &[u8]) -> u32 {
        let known = self.find(key);
        if known != MISSING {
            return known;
        }
        let id = self.table.len() as u32;
        let entry = Entry {
            start: self.arena.len(),
            length: key.len() as u32,
            id,
        };
        self.arena.extend_from_slice(key);
        let rehash = |entry: &Entry| self.hasher.hash_one(entry.of(&self.arena));
        self.table
            .insert_unique(self.hasher.hash_one(key), entry, rehash);
        id
    }

    fn size(&self) -> usize {
        self.table.allocation_size() + self.arena.capacity()
    }
}
