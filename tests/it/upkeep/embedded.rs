//! A database inside the test's own process, on a disk that can fail.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use datafusion::arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use itertools::Itertools;
use orthant::backend::Device;
use orthant::exec::{ADMIN, Config, DATABASE, Database, Outcome, Session};
use orthant::limits::THREAD_STACK_BYTES;
use orthant::storage::Store;
use orthant::types::Result;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::disk::FailingDisk;
use super::{Contents, names_in, write_contents};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder
        .thread_stack_size(THREAD_STACK_BYTES)
        .enable_all()
        .build()
        .unwrap()
});

/// A copy of a data folder. Each start gets its own, since sled frees its lock late.
pub struct FolderCopy {
    dir: TempDir,
    pub disk: Arc<FailingDisk>,
}

pub struct Embedded<'a> {
    pub database: Arc<Database>,
    data: &'a Path,
}

impl FolderCopy {
    pub fn of(contents: &Contents) -> Self {
        let dir = TempDir::new().unwrap();
        std::fs::create_dir(dir.path().join("catalog")).unwrap();
        write_contents(dir.path(), contents);
        let disk = Arc::new(FailingDisk::new(dir.path()));
        Self { dir, disk }
    }

    /// Opens the database, whose SQL may name the folders in `allowed`.
    pub fn open(&self, allowed: &[&Path]) -> Result<Embedded<'_>> {
        let _runtime = RUNTIME.enter();
        let data = self.dir.path();
        let database = Database::open(Config {
            data: data.to_owned(),
            allow_paths: allowed.iter().map_into().collect(),
            memory_limit: 1 << 30,
            cache_size: 64 << 20,
            cluster: None,
            password: None,
            sharing: None,
            device: Device::intercepted(self.disk.clone()),
        })?;
        Ok(Embedded { database, data })
    }
}

impl Embedded<'_> {
    /// Runs statements as one message of a new session. Returns each row's cells, joined by `|`.
    pub fn rows(&self, sql: &str) -> Result<Vec<String>> {
        RUNTIME.block_on(async {
            let mut session = Session::new(self.database.clone(), ADMIN, DATABASE, &[], 1)?;
            let rows = run(&mut session, sql).await;
            rows.inspect_err(|error| session.fail(error))
        })
    }

    /// Sweeps, and asserts that the folder has just the files that the catalog names, each of them whole.
    pub fn assert_tidy(&self, context: &str) {
        let store = Store::open(self.data, &[], Device::default()).unwrap();
        // A task that has just ended may hold its snapshot for a moment more.
        for _ in 0..1000 {
            self.database.sweep();
            let snapshot = self.database.snapshot();
            let named: BTreeSet<_> = snapshot.file_names().collect();
            for name in &named {
                store
                    .verify(name)
                    .unwrap_or_else(|error| panic!("{context}: {error}"));
            }
            if names_in(self.data).len() == named.len() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("{context}: garbage outlives the sweep");
    }
}

async fn run(session: &mut Session, sql: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for statement in session.parse(sql)? {
        let Outcome::Rows(mut rows) = session.execute(&statement, Vec::new()).await? else {
            continue;
        };
        while let Some(batch) = rows.batches.try_next().await? {
            lines.extend((0..batch.num_rows()).map(|row| {
                let cells = batch.columns().iter();
                cells
                    .map(|column| array_value_to_string(column, row).unwrap())
                    .join("|")
            }));
        }
    }
    session.sync().await?;
    Ok(lines)
}
