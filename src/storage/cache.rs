//! One bounded cache for whatever is decoded from immutable files.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use quick_cache::sync::DefaultLifecycle;
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use xxhash_rust::xxh3::xxh3_128;

use crate::catalog::Oid;
use crate::types::{Result, SqlState};

/// Something that the cache can hold.
pub trait Cached: Any + Send + Sync {
    fn bytes(&self) -> usize;

    fn held(&self) -> Held {
        Held::Other
    }
}

/// What an entry is, for the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Held {
    /// A chunk of a table's column, by its number.
    Column(Oid, i16),
    Cuboid,
    Result,
    Other,
}

/// A digest of the name of something that never changes, such as a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner(u128);

impl Owner {
    pub fn named(name: &str) -> Self {
        Self::of_digest(xxh3_128(name.as_bytes()))
    }

    pub fn of_digest(digest: u128) -> Self {
        Self(digest)
    }
}

type Key = (Owner, u64, TypeId);

#[derive(Clone)]
struct ByBytes;

/// What an entry costs beyond its value.
const OVERHEAD: u64 = 256;

impl Weighter<Key, Arc<dyn Cached>> for ByBytes {
    fn weight(&self, _: &Key, value: &Arc<dyn Cached>) -> u64 {
        value.bytes() as u64 + OVERHEAD
    }
}

type Shelf = quick_cache::sync::Cache<Key, Arc<dyn Cached>, ByBytes>;

/// Entries never go out of date, since their keys name versions; idle ones are evicted.
///
/// The columns of raw tables have what the rest leaves, and a lock of their own, so that no scan
/// delays a dashboard. They can count on a quarter, which is the first to go when memory is short.
#[derive(Clone)]
pub struct Cache(Arc<Shelves>);

struct Shelves {
    main: Shelf,
    columns: Shelf,
    size: u64,
    capacity: AtomicU64,
}

impl Cache {
    pub fn new(bytes: usize) -> Result<Self> {
        let shelf = || {
            // With one shard, a single entry may take most of the cache.
            let options = OptionsBuilder::new()
                .weight_capacity(bytes as u64)
                .estimated_items_capacity(1 << 14)
                .shards(1)
                .build()
                .map_err(|error| SqlState::INVALID_PARAMETER_VALUE.error(error.to_string()))?;
            let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
            Result::<_>::Ok(Shelf::with_options(options, ByBytes, hasher, lifecycle))
        };
        Ok(Self(Arc::new(Shelves {
            main: shelf()?,
            columns: shelf()?,
            size: bytes as u64,
            capacity: AtomicU64::new(bytes as u64),
        })))
    }

    /// Evicts what no longer fits.
    pub(super) fn resize(&self, bytes: usize) {
        if self.0.capacity.swap(bytes as u64, Relaxed) != bytes as u64 {
            self.balance();
        }
    }

    pub fn capacity(&self) -> u64 {
        self.0.capacity.load(Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        self.0.main.weight() + self.0.columns.weight()
    }

    /// The most that the columns of raw tables may take now.
    pub fn column_capacity(&self) -> u64 {
        self.capacity()
            .saturating_sub(self.0.main.weight().min(self.0.size / 4 * 3))
    }

    /// The bytes of columns that can be added before any is evicted.
    pub(super) fn column_room(&self) -> u64 {
        self.column_capacity()
            .saturating_sub(self.0.columns.weight())
    }

    /// Evicts from either shelf what the two together have no room for.
    fn balance(&self) {
        let Shelves {
            main,
            columns,
            size,
            ..
        } = &*self.0;
        let fit = |shelf: &Shelf, bytes| {
            if shelf.capacity() != bytes {
                shelf.set_capacity(bytes);
            }
        };
        fit(columns, self.column_capacity());
        let promised = self.capacity().saturating_sub(size / 4 * 3);
        fit(
            main,
            self.capacity()
                .saturating_sub(columns.weight().min(promised)),
        );
    }

    /// The number of entries of each kind, and their bytes.
    pub fn contents(&self) -> BTreeMap<Held, (u64, u64)> {
        let mut all = BTreeMap::<_, (u64, u64)>::new();
        for (key, value) in self.0.main.iter().chain(self.0.columns.iter()) {
            let (entries, bytes) = all.entry(value.held()).or_default();
            (*entries, *bytes) = (*entries + 1, *bytes + ByBytes.weight(&key, &value));
        }
        all
    }

    pub fn find<T: Cached>(&self, owner: Owner, item: u64) -> Option<Arc<T>> {
        find(&self.0.main, owner, item)
    }

    pub(super) fn find_column<T: Cached>(&self, owner: Owner, item: u64) -> Option<Arc<T>> {
        find(&self.0.columns, owner, item)
    }

    pub fn put<T: Cached>(&self, owner: Owner, item: u64, value: T) {
        self.put_on(&self.0.main, owner, item, value);
    }

    pub(super) fn put_column<T: Cached>(&self, owner: Owner, item: u64, value: T) {
        self.put_on(&self.0.columns, owner, item, value);
    }

    fn put_on<T: Cached>(&self, shelf: &Shelf, owner: Owner, item: u64, value: T) {
        shelf.insert((owner, item, TypeId::of::<T>()), Arc::new(value));
        self.balance();
    }

    /// Takes an entry out to change it, if it is there and no one else is using it.
    pub fn take<T: Cached>(&self, owner: Owner, item: u64) -> Option<T> {
        let (_, value) = self.0.main.remove(&(owner, item, TypeId::of::<T>()))?;
        let value: Arc<dyn Any + Send + Sync> = value;
        Arc::into_inner(value.downcast().ok()?)
    }

    /// The `item` of `owner` that has type `T`. On a miss, one caller runs `load` and the others
    /// wait for it, so `load` must not hand work to the thread pool that they may be part of.
    pub fn get<T: Cached>(
        &self,
        owner: Owner,
        item: u64,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some(value) = self.find(owner, item) {
            return Ok(value);
        }
        let key = (owner, item, TypeId::of::<T>());
        let value: Arc<dyn Any + Send + Sync> = tokio::task::block_in_place(|| {
            self.0
                .main
                .get_or_insert_with(&key, || load().map(|value| Arc::new(value) as _))
        })?;
        self.balance();
        Ok(value.downcast().expect("the type is part of the key"))
    }
}

fn find<T: Cached>(shelf: &Shelf, owner: Owner, item: u64) -> Option<Arc<T>> {
    let value: Arc<dyn Any + Send + Sync> = shelf.get(&(owner, item, TypeId::of::<T>()))?;
    value.downcast().ok()
}
