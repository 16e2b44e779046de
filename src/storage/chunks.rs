//! Reads a row group through the cache, which keeps each of its columns decoded.

use std::hash::Hash;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Cache, Cached, DataFile, Held, Owner, TableReader, batch_of};
use crate::catalog::{Column, Table};
use crate::limits::SCAN_BATCH_ROWS;
use crate::types::Result;

/// A row group is kept only if the columns read of it take at most the cache divided by this.
const GROUPS_IN_CACHE: u64 = 16;

#[derive(Clone, Debug)]
pub struct RowGroup {
    pub file: Arc<DataFile>,
    pub index: usize,
    pub rows: u64,
}

impl RowGroup {
    pub fn all(file: &Arc<DataFile>) -> Result<impl Iterator<Item = Self>> {
        let groups = file.groups()?.iter().enumerate();
        Ok(groups.map(|(index, &rows)| Self {
            file: file.clone(),
            index,
            rows,
        }))
    }

    /// The name in the cache of what is made of these groups.
    pub fn owner(table: &Table, groups: &[Self]) -> Owner {
        let mut digest = Xxh3Default::new();
        for group in groups {
            (
                table.oid,
                group.file.version,
                group.file.origin,
                group.index,
            )
                .hash(&mut digest);
        }
        Owner::of_digest(digest.digest128())
    }
}

impl Column {
    /// Its item in the cache. A rollback can give its number to another column.
    pub fn cache_item(&self) -> u64 {
        let mut digest = Xxh3Default::new();
        (self.number, &self.stored, self.pg_type).hash(&mut digest);
        digest.digest()
    }
}

/// One column of a row group, in the batches that its reader gave.
struct Chunk {
    held: Held,
    batches: Vec<ArrayRef>,
    bytes: usize,
}

impl Cached for Chunk {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn held(&self) -> Held {
        self.held
    }
}

impl Chunk {
    fn push(&mut self, batch: ArrayRef) {
        self.bytes += batch.get_array_memory_size();
        // Batches of text share the dictionary or the page that their views point into.
        if let Some(text) = batch.as_string_view_opt()
            && let Some(last) = self.batches.last()
        {
            let earlier = last.as_string_view().data_buffers();
            let buffers = text.data_buffers().iter();
            let shared = buffers.filter(|own| earlier.iter().any(|other| other.ptr_eq(own)));
            self.bytes -= shared.map(|buffer| buffer.capacity()).sum::<usize>();
        }
        self.batches.push(batch);
    }
}

pub struct CachedReader {
    cache: Cache,
    owner: Owner,
    schema: SchemaRef,
    /// For each column, its chunk if the cache has it.
    found: Vec<Option<Arc<Chunk>>>,
    /// Reads the other columns.
    reader: Option<TableReader>,
    /// Those by their items, for as long as they are to be kept.
    new: Vec<(u64, Chunk)>,
    may_evict: bool,
    next: usize,
    rows_left: u64,
}

impl CachedReader {
    /// Unless it `may_evict`, what it reads is kept only while the cache has room.
    pub fn open(
        cache: &Cache,
        table: &Table,
        group: &RowGroup,
        schema: &SchemaRef,
        may_evict: bool,
    ) -> Result<Self> {
        let owner = RowGroup::owner(table, std::slice::from_ref(group));
        let columns = schema
            .fields()
            .iter()
            .filter_map(|field| table.column(field.name()));
        let columns = columns.collect_vec();
        let found = columns
            .iter()
            .map(|column| cache.find_column(owner, column.cache_item()))
            .collect_vec();
        let lacking = found.iter().positions(Option::is_none).collect_vec();
        let read = || {
            let (schema, only) = (Arc::new(schema.project(&lacking)?), Some(vec![group.index]));
            TableReader::new(&group.file, table, schema, only, SCAN_BATCH_ROWS)
        };
        let empty = |column: &Column| Chunk {
            held: Held::Column(table.oid, column.number),
            batches: Vec::new(),
            bytes: 0,
        };
        Ok(Self {
            reader: (found.is_empty() || !lacking.is_empty())
                .then(read)
                .transpose()?,
            new: lacking
                .iter()
                .map(|&at| (columns[at].cache_item(), empty(columns[at])))
                .collect(),
            cache: cache.clone(),
            owner,
            schema: schema.clone(),
            found,
            may_evict,
            next: 0,
            rows_left: group.rows,
        })
    }

    /// Whether the cache had every column.
    pub fn is_hit(&self) -> bool {
        self.reader.is_none()
    }

    fn assemble(&mut self, read: Option<RecordBatch>) -> Result<RecordBatch> {
        let mut fresh = read.iter().flat_map(RecordBatch::columns);
        let columns = self.found.iter().filter_map(|found| match found {
            Some(chunk) => chunk.batches.get(self.next).cloned(),
            None => fresh.next().cloned(),
        });
        let columns = columns.collect_vec();
        let rows = read
            .as_ref()
            .map_or_else(|| columns[0].len(), RecordBatch::num_rows);
        let batch = batch_of(&self.schema, columns, rows)?;
        (self.next, self.rows_left) = (self.next + 1, self.rows_left.saturating_sub(rows as u64));
        if let Some(read) = read {
            self.keep(&read);
        }
        Ok(batch)
    }

    fn keep(&mut self, read: &RecordBatch) {
        for ((_, chunk), column) in self.new.iter_mut().zip(read.columns()) {
            chunk.push(column.clone());
        }
        let bytes = self
            .new
            .iter()
            .map(|(_, chunk)| chunk.bytes as u64)
            .sum::<u64>();
        if bytes > self.cache.capacity() / GROUPS_IN_CACHE
            || !(self.may_evict || bytes < self.cache.column_room())
        {
            self.new.clear();
        } else if self.rows_left == 0 {
            for (item, chunk) in self.new.drain(..) {
                self.cache.put_column(self.owner, item, chunk);
            }
        }
    }
}

impl Iterator for CachedReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let read = match &mut self.reader {
            Some(reader) => reader.next()?.map(Some),
            None if self.rows_left == 0 => return None,
            None => Ok(None),
        };
        Some(read.and_then(|read| self.assemble(read)))
    }
}
