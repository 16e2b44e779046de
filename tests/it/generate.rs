//! `orthant generate`.

use std::path::Path;
use std::process::{Command, Output};

use crate::harness::Server;

fn generate(arguments: &str, out: &Path, threads: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orthant"));
    command.arg("generate").args(arguments.split(' '));
    command
        .arg("--out")
        .arg(out)
        .env("RAYON_NUM_THREADS", threads);
    command.output().unwrap()
}

/// A server with an external table on each file of a data set at scale 0.01.
pub async fn server_with(dataset: &str) -> Server {
    let server = Server::start();
    let output = generate(&format!("{dataset} --scale 0.01"), &server.allowed(), "2");
    assert!(output.status.success(), "{output:?}");
    let client = server.connect().await;
    for entry in server.allowed().read_dir().unwrap() {
        let path = entry.unwrap().path();
        let (name, file) = (path.file_stem().unwrap().display(), path.display());
        let create = format!("CREATE EXTERNAL TABLE {name} STORED AS PARQUET LOCATION '{file}'");
        client.run(&create).await;
    }
    server
}

#[tokio::test]
async fn ssb_has_the_sizes_and_domains_of_its_specification() {
    let server = server_with("ssb").await;
    let client = server.connect().await;
    for (query, expected) in [
        (
            "count(*), count(DISTINCT c_region), count(DISTINCT c_nation) FROM customer",
            "300|5|25",
        ),
        (
            "count(*), min(length(s_city)), max(length(s_city)) FROM supplier",
            "20|10|10",
        ),
        (
            "count(*), count(DISTINCT p_category), min(p_mfgr) FROM part",
            "2000|25|MFGR#1",
        ),
        (
            "count(*), min(d_datekey), max(d_datekey) FROM dates",
            "2557|19920101|19981231",
        ),
        (
            "d_yearmonth, d_dayofweek FROM dates WHERE d_datekey = 19971225",
            "Dec1997|Thursday",
        ),
        (
            "count(DISTINCT lo_orderkey), max(lo_linenumber) FROM lineorder",
            "15000|7",
        ),
        (
            "count(DISTINCT lo_custkey), max(lo_orderdate) FROM lineorder",
            "200|19980802",
        ),
        (
            "count(DISTINCT lo_discount), count(DISTINCT lo_quantity) FROM lineorder",
            "11|50",
        ),
        (
            "count(*) = (SELECT count(*) FROM lineorder), count(*) BETWEEN 59000 AND 61000
             FROM lineorder, customer, supplier, part, dates
             WHERE lo_custkey = c_custkey AND lo_suppkey = s_suppkey
               AND lo_partkey = p_partkey AND lo_commitdate = d_datekey",
            "t|t",
        ),
    ] {
        assert_eq!(
            client.rows(&format!("SELECT {query}")).await,
            [expected],
            "{query}"
        );
    }
}

#[tokio::test]
async fn shop_covers_ninety_days_and_favours_a_few_stores() {
    let server = server_with("shop").await;
    let client = server.connect().await;
    let extent =
        "SELECT count(*), min(day), max(day), count(DISTINCT device), min(revenue) FROM events";
    assert_eq!(
        client.rows(extent).await,
        ["300000|2026-01-01|2026-03-31|3|0.00"]
    );
    let busiest = "SELECT store_id, (count(*) + 1500) / 3000 AS percent FROM events
                   GROUP BY store_id ORDER BY count(*) DESC LIMIT 3";
    assert_eq!(client.rows(busiest).await, ["1|7", "2|4", "3|3"]);
}

#[test]
fn the_seed_decides_the_file_and_the_number_of_cores_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let file = |seed: u64, threads| {
        let output = generate(
            &format!("shop --scale 0.005 --seed {seed}"),
            folder.path(),
            threads,
        );
        assert!(output.status.success(), "{output:?}");
        std::fs::read(folder.path().join("events.parquet")).unwrap()
    };
    let first = file(7, "1");
    assert!(first == file(7, "3"));
    assert!(first != file(8, "3"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_bad_scale_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for scale in ["0", "NaN", "1e9", "large"] {
        let output = generate(&format!("ssb --scale {scale}"), folder.path(), "1");
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains("a scale is a number above 0"));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
