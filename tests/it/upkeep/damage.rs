//! Damage to a file is an error that names it, and never a wrong answer.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use datafusion::parquet::file::properties::WriterProperties;
use itertools::Itertools;
use orthant::backend::Device;
use orthant::catalog::FileName;
use orthant::storage::Store;
use orthant::types::Result;
use tempfile::TempDir;

use super::{contents, files_in, flip, name_of, names_in, write_contents};
use crate::harness::{Client, Server, refusal, serve_command};

/// Writes `rows` numbers in each of the columns `a` and `b`.
fn write(store: &Store, rows: i64) -> (FileName, u64) {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows));
    let batch = RecordBatch::try_from_iter([("a", column.clone()), ("b", column)]).unwrap();
    let plain = WriterProperties::builder().set_dictionary_enabled(false);
    let mut writer = store.stage().writer(batch.schema(), plain.build()).unwrap();
    writer.write(&batch).unwrap();
    let (name, _, bytes) = writer.finish().unwrap();
    (name, bytes)
}

fn count(store: &Store, name: &FileName, column: &str) -> Result<usize> {
    let blocks = store.blocks(name)?;
    (0..blocks.count())
        .map(|block| Ok(blocks.column(column, block)?.unwrap().len()))
        .sum()
}

fn open_store() -> (TempDir, Store) {
    let dir = TempDir::new().unwrap();
    let store = Store::open(dir.path(), &[], Device::default()).unwrap();
    (dir, store)
}

#[test]
fn every_flipped_byte_and_every_cut_is_caught() {
    let (dir, store) = open_store();
    let ((name, bytes), (other, _)) = (write(&store, 10), write(&store, 10));
    let path = |name: &FileName| dir.path().join("files").join(&*name.0);
    let whole = fs::read(path(&name)).unwrap();
    assert_eq!(whole.len() as u64, bytes);
    assert_eq!(count(&store, &name, "a").unwrap(), 10);
    assert_eq!((store.is_damaged(&name), store.damage_count()), (false, 0));

    let flipped = (0..whole.len()).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        bytes
    });
    let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
    let others = [whole.repeat(2), fs::read(path(&other)).unwrap()];
    for bytes in flipped.chain(cut).chain(others) {
        fs::write(path(&name), bytes).unwrap();
        let error = count(&store, &name, "a").unwrap_err();
        assert_eq!(error.state.code(), "XX001", "{error}");
        assert!(error.message.contains(&*name.0), "{error}");
    }
    assert_eq!((store.is_damaged(&name), store.damage_count()), (true, 1));
    assert!(!store.is_damaged(&other));

    fs::remove_file(path(&other)).unwrap();
    let error = count(&store, &other, "a").unwrap_err();
    assert!(error.message.ends_with("is missing"), "{error}");
    assert_eq!((store.is_damaged(&other), store.damage_count()), (true, 2));
}

#[test]
fn a_file_is_plain_parquet_and_is_checked_only_where_it_is_read() {
    let (dir, store) = open_store();
    let (name, _) = write(&store, 100_000);
    let path = &files_in(dir.path())[0];
    let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(path).unwrap());
    let batches = reader.unwrap().build().unwrap();
    let rows: usize = batches.map(|batch| batch.unwrap().num_rows()).sum();
    assert_eq!(rows, 100_000);

    flip(path, 0.75);
    assert_eq!(count(&store, &name, "a").unwrap(), 100_000);
    assert_eq!(count(&store, &name, "b").unwrap_err().state.code(), "XX001");
}

async fn assert_damaged(client: &Client, sql: &str, file: &Path, table: &str) {
    let error = client.error(sql).await;
    assert_eq!(error.code().code(), "XX001", "{sql}: {error}");
    let named = format!("{}\" of table \"{table}\"", name_of(file));
    assert!(error.message().contains(&named), "{sql}: {error}");
}

#[tokio::test]
async fn a_damaged_table_file_is_named_by_each_kind_of_read() {
    // Too small for the table, whose rows it would go on giving.
    let mut server = Server::start_with(&["--cache-size", "64KiB"]);
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE old AS SELECT n % 3 AS k, n FROM generate_series(1, 20000) AS s (n);
             CREATE CUBE c FROM old DIMENSIONS (k) MEASURES (sum(n))",
        )
        .await;
    let sum = "SELECT sum(k + n) FROM t WHERE n > 0";
    client.run("SET orthant.result_cache = off").await;
    client.run("SELECT max(k + n) FROM old").await;
    client.run("ALTER TABLE old RENAME TO t").await;
    let answer = client.rows(sum).await;
    let file = &files_in(&server.dir().join("data"))[0];
    let whole = fs::read(file).unwrap();

    flip(file, 0.5);
    for sql in [sum, "BUILD CUBE c"] {
        assert_damaged(&client, sql, file, "t").await;
    }
    fs::write(file, &whole[..100]).unwrap();
    assert_damaged(&client, sum, file, "t").await;
    fs::remove_file(file).unwrap();
    assert_damaged(&client, sum, file, "t").await;

    fs::write(file, &whole).unwrap();
    flip(file, 0.9995);
    server.restart();
    let client = server.connect().await;
    for sql in [sum, "SELECT count(*) FROM t", "BUILD CUBE c"] {
        assert_damaged(&client, sql, file, "t").await;
    }
    fs::write(file, &whole).unwrap();
    assert_eq!(client.rows(sum).await, answer);
}

#[tokio::test]
async fn a_damaged_catalog_is_refused_and_costs_no_file() {
    let mut server = Server::start();
    let client = server.connect().await;
    for a in 0..20 {
        client
            .run(&format!("CREATE TABLE t{a} AS SELECT {a} AS a"))
            .await;
    }
    server.kill();
    let whole = contents(&server.dir().join("data"));
    let refused = |change: &dyn Fn(&Path), why: &str| {
        let dir = TempDir::new().unwrap();
        write_contents(dir.path(), &whole);
        change(&dir.path().join("catalog/db"));
        let said = refusal(serve_command(dir.path()).args(["--data", "."]));
        assert!(said.contains(why), "{said}");
        assert_eq!(names_in(dir.path()).len(), 20);
    };
    let log = &whole[Path::new("catalog/db")];
    let places = log.windows(8).positions(|bytes| bytes == b".parquet");
    for at in places.step_by(7) {
        refused(
            &|db| flip(db, at as f64 / log.len() as f64),
            "the catalog is damaged",
        );
    }
    refused(
        &|db| fs::write(db, &log[..log.len() / 2]).unwrap(),
        "the catalog is damaged",
    );
    refused(&|db| fs::remove_file(db).unwrap(), "no catalog");
    refused(
        &|db| fs::remove_dir_all(db.parent().unwrap()).unwrap(),
        "no catalog",
    );
}
