//! Tables over Parquet files that belong to someone else.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampNanosecondArray, UInt32Array,
};
use datafusion::parquet::arrow::ArrowWriter;
use orthant::limits::COARSEST_FILE_CLOCK;

use crate::harness::Server;
use crate::tables::assert_refused;

fn write(path: &Path, columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn write_number(path: &Path, n: i32) {
    write(path, vec![("n", Arc::new(Int32Array::from(vec![n])))]);
}

fn create(location: &Path) -> String {
    format!(
        "CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '{}'",
        location.display()
    )
}

#[tokio::test]
async fn a_new_changed_or_removed_file_is_seen_at_once() {
    let server = Server::start();
    let client = server.connect().await;
    let folder = server.allowed();
    let total = async || client.rows("SELECT sum(n) FROM e").await;
    write_number(&folder.join("a.parquet"), 1);
    write_number(&folder.join("_unfinished/a.parquet"), 5000);
    fs::write(folder.join("notes.txt"), "not rows").unwrap();
    client.run(&create(&folder)).await;
    assert_eq!(total().await, ["1"]);

    write_number(&folder.join("more/b.parquet"), 10);
    assert_eq!(total().await, ["11"]);
    for n in 2..9 {
        write_number(&folder.join("a.parquet"), n);
        assert_eq!(total().await, [(10 + n).to_string()]);
    }
    // Old files are checked by their stamps alone.
    tokio::time::sleep(COARSEST_FILE_CLOCK).await;
    assert_eq!(total().await, ["18"]);
    write_number(&folder.join("more/c.parquet"), 100);
    assert_eq!(total().await, ["118"]);
    fs::remove_dir_all(folder.join("more")).unwrap();
    assert_eq!(total().await, ["8"]);

    assert_refused(&client, &[("INSERT INTO e VALUES (1)", "42809")]).await;
    client.run("DROP TABLE e").await;
    assert!(folder.join("a.parquet").exists());
}

#[tokio::test]
async fn files_are_matched_by_column_name_and_never_rounded() {
    let server = Server::start();
    let client = server.connect().await;
    let folder = server.allowed();
    write_number(&folder.join("a.parquet"), 1);
    let columns: Vec<(_, ArrayRef)> = vec![
        ("s", Arc::new(StringArray::from(vec!["x"]))),
        ("n", Arc::new(Int64Array::from(vec![1 << 40]))),
        ("u", Arc::new(UInt32Array::from(vec![u32::MAX]))),
        (
            "at",
            Arc::new(TimestampNanosecondArray::from(vec![1_000_000_000])),
        ),
    ];
    write(&folder.join("b.parquet"), columns);
    client.run(&create(&folder)).await;
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY n").await,
        [
            "1|NULL|NULL|NULL",
            "1099511627776|x|4294967295|1970-01-01 00:00:01"
        ]
    );

    let odd = folder.join("c.parquet");
    write(&odd, vec![("n", Arc::new(Float64Array::from(vec![0.5])))]);
    assert_refused(&client, &[("SELECT sum(n) FROM e", "42804")]).await;
    fs::write(&odd, "cut short").unwrap();
    let error = client.error("SELECT sum(n) FROM e").await;
    assert!(error.message().contains("c.parquet"), "{error}");
}

#[tokio::test]
async fn only_allowed_folders_can_be_read() {
    let server = Server::start();
    let client = server.connect().await;
    let (allowed, outside) = (server.allowed(), server.dir().join("allowed-not"));
    write_number(&outside.join("a.parquet"), 1);
    symlink(&outside, allowed.join("link")).unwrap();
    for location in [
        outside.clone(),
        outside.join("missing.parquet"),
        allowed.join("../allowed-not/a.parquet"),
        allowed.join("link/a.parquet"),
        allowed.clone(),
    ] {
        let error = client.error(&create(&location)).await;
        assert_eq!(error.code().code(), "42501", "{error}");
        assert!(error.hint().unwrap().contains("--allow-path"), "{error}");
    }
    assert_refused(&client, &[(&create(&allowed.join("missing")), "58P01")]).await;

    let folder = allowed.join("rows");
    write_number(&folder.join("a.parquet"), 2);
    symlink(&folder, folder.join("loop")).unwrap();
    client.run(&create(&folder)).await;
    assert_eq!(client.rows("SELECT n FROM e").await, ["2"]);
    symlink(outside.join("a.parquet"), folder.join("later.parquet")).unwrap();
    assert_refused(&client, &[("SELECT n FROM e", "42501")]).await;
}

#[tokio::test]
async fn pruning_never_loses_nan() {
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.parquet");
    let columns: Vec<(_, ArrayRef)> = vec![
        ("f", Arc::new(Float64Array::from(vec![1.0, f64::NAN]))),
        ("n", Arc::new(Int32Array::from(vec![1, 2]))),
    ];
    write(&file, columns);
    client.run(&create(&file)).await;
    client.run("CREATE TABLE t AS SELECT * FROM e").await;
    for table in ["e", "t"] {
        let sql = format!("SELECT f FROM {table} WHERE f > 5 AND n > 1");
        assert_eq!(client.rows(&sql).await, ["NaN"]);
    }
}

#[tokio::test]
async fn declared_columns_must_hold_the_files_values() {
    let server = Server::start();
    let client = server.connect().await;
    let file = server.allowed().join("a.parquet");
    let columns: Vec<(_, ArrayRef)> = vec![
        ("Store ID", Arc::new(Int32Array::from(vec![7]))),
        ("s", Arc::new(StringArray::from(vec!["x"]))),
        ("n", Arc::new(Int64Array::from(vec![1 << 40]))),
    ];
    write(&file, columns);
    let declare = |columns| create(&file).replace(" e ", &format!(" e ({columns}) "));
    let refused = [
        (&*declare("n int"), "42804"),
        (&declare("s varchar(5)"), "42804"),
        (&declare("nope int"), "42703"),
        (&declare("n bigint NOT NULL"), "0A000"),
        (&format!("{} WITH (header = true)", create(&file)), "0A000"),
    ];
    assert_refused(&client, &refused).await;
    client
        .run(&declare("n numeric(21,2), store_id bigint"))
        .await;
    assert_eq!(
        client
            .rows("SELECT * FROM e WHERE store_id = 7 AND n > 1")
            .await,
        ["1099511627776.00|7"]
    );
}

#[tokio::test]
async fn a_table_may_ask_for_fewer_listings() {
    let server = Server::start();
    let client = server.connect().await;
    let folder = server.allowed();
    let total = async || client.rows("SELECT sum(n) FROM e").await;
    write_number(&folder.join("a.parquet"), 1);
    for (refresh, before_refresh) in [("manual", "1"), ("1 hour", "1"), ("0s", "3")] {
        client
            .run(&format!("{} WITH (refresh = '{refresh}')", create(&folder)))
            .await;
        write_number(&folder.join("b.parquet"), 2);
        assert_eq!(total().await, [before_refresh]);
        client.run("REFRESH TABLE e").await;
        assert_eq!(total().await, ["3"]);
        fs::remove_file(folder.join("b.parquet")).unwrap();
        client.run("DROP TABLE e").await;
    }
    client.run("CREATE TABLE t (n int)").await;
    let refused = [
        (
            &*format!("{} WITH (refresh = 'often')", create(&folder)),
            "22023",
        ),
        (
            &format!("{} WITH (refresh = '-1s')", create(&folder)),
            "22023",
        ),
        ("REFRESH TABLE t", "42809"),
        ("REFRESH TABLE nope", "42P01"),
    ];
    assert_refused(&client, &refused).await;
}
