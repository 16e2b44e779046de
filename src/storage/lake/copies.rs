//! Parquet copies of the text files of external tables.
//!
//! Each version of a text file is converted once, and scans and builds read only the copy. A copy
//! is named for its table and that version, so it is found again after a restart. It is never the
//! only holder of its rows: one that is missing or cut short is made again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::catalog::{Oid, TextSource};
use crate::storage::file::Stamp;
use crate::storage::text::FileReader;
use crate::storage::{Compression, DataFile, Encoder, FileList, NewFile, table_properties};
use crate::types::Result;

/// A table, and the version of a file as that table reads it.
type Key = (Oid, u64);

pub(super) struct Copies {
    folder: PathBuf,
    /// Every copy in the folder.
    known: Mutex<HashMap<Key, Known>>,
}

struct Known {
    readers: Weak<DataFile>,
    /// Whether its table has been listed since its text file changed or went.
    is_outdated: bool,
}

impl Copies {
    /// Takes up the copies of the last run, and removes those that it left unfinished.
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        let mut known = HashMap::default();
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            let unread = Known {
                readers: Weak::new(),
                is_outdated: false,
            };
            match key_of(&path) {
                Some(key) => drop(known.insert(key, unread)),
                None if path.is_dir() => {}
                None => fs::remove_file(path)?,
            }
        }
        Ok(Self {
            folder,
            known: Mutex::new(known),
        })
    }

    /// A copy of each of a table's files. One table's must not be asked for twice at once.
    pub fn of(&self, table: Oid, source: &TextSource, texts: &FileList) -> Result<Arc<FileList>> {
        let columns = source.columns.iter();
        let reading = (source.format, &source.options, columns.collect_vec());
        let reading = serde_json::to_vec(&reading).map_err(std::io::Error::from)?;
        let key = |text: &Arc<DataFile>| (table, xxh3_64_with_seed(&reading, text.version));
        let current: HashSet<Key> = texts.files.iter().map(key).collect();
        for (key, known) in self
            .known
            .lock()
            .iter_mut()
            .filter(|(key, _)| key.0 == table)
        {
            known.is_outdated = !current.contains(key);
        }
        let copy = |text| self.copy(key(text), source, text);
        Ok(FileList::of(texts.files.iter().map(copy).try_collect()?))
    }

    /// A crash leaves at most a hidden file, which the next start removes.
    fn copy(&self, key: Key, source: &TextSource, text: &Arc<DataFile>) -> Result<Arc<DataFile>> {
        if let Some(read) = self
            .known
            .lock()
            .get(&key)
            .and_then(|known| known.readers.upgrade())
        {
            return Ok(read);
        }
        if let Ok(kept) = self.register(key, text)
            && kept.groups().is_ok()
        {
            return Ok(kept);
        }
        let fields = source.columns.iter().map(|(name, of)| of.field(name, true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let mut file = NewFile::create(self.path(key), Compression::None)?;
        let mut encoder = Encoder::new(&mut file, schema.clone(), table_properties(&schema))?;
        for arrays in FileReader::for_table(text, source)? {
            encoder.write(&RecordBatch::try_new(schema.clone(), arrays?)?)?;
        }
        encoder.finish()?;
        drop(encoder);
        // So that the sweep does not take the new copy for the one that it replaces.
        self.known.lock().remove(&key);
        file.publish()?;
        self.register(key, text)
    }

    fn register(&self, key: Key, text: &DataFile) -> Result<Arc<DataFile>> {
        let (mut known, path) = (self.known.lock(), self.path(key));
        let stamp = Stamp::of(&fs::metadata(&path)?);
        let mut file = DataFile::external(path, stamp);
        (file.version, file.origin) = (key.1, text.origin);
        file.constants.clone_from(&text.constants);
        let file = Arc::new(file);
        let read = Known {
            readers: Arc::downgrade(&file),
            is_outdated: false,
        };
        known.insert(key, read);
        Ok(file)
    }

    /// Removes the copies that no one reads, unless a table may ask for them again.
    pub fn sweep(&self, exists: impl Fn(Oid) -> bool) {
        self.known.lock().retain(|&key, known| {
            let is_needed =
                known.readers.strong_count() > 0 || (!known.is_outdated && exists(key.0));
            is_needed || (fs::remove_file(self.path(key)).is_err() && self.path(key).exists())
        });
    }

    fn path(&self, (table, version): Key) -> PathBuf {
        self.folder
            .join(format!("{}-{version:016x}.parquet", table.0))
    }
}

fn key_of(path: &Path) -> Option<Key> {
    let name = path.file_name()?.to_str()?.strip_suffix(".parquet")?;
    let (table, version) = name.split_once('-')?;
    Some((
        Oid(table.parse().ok()?),
        u64::from_str_radix(version, 16).ok()?,
    ))
}
