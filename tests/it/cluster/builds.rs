//! Builds on workers give the cubes that one process gives.

use tempfile::TempDir;

use super::{Fleet, Member, add_sales, alone, load_sales};
use crate::harness::Client;

const CUBE: &str = "
    CREATE CUBE shop FROM sales f JOIN stores s ON f.store_id = s.store_id
    DIMENSIONS (day, city, qty)
    MEASURES (sum(price), avg(price), max(buyer), stddev(qty), count(DISTINCT buyer), count(DISTINCT f.store_id), approx_count_distinct(buyer))
    AGGREGATION GROUP (INCLUDES (day, city, qty))
    SEGMENT BY day WITH (auto_refresh = 'off', auto_merge = false)";

const REPORTS: [&str; 3] = [
    "SELECT city, count(*), sum(price), avg(price), max(buyer), count(DISTINCT buyer)
     FROM sales f LEFT JOIN stores s ON f.store_id = s.store_id GROUP BY 1",
    "SELECT day, stddev(qty), count(DISTINCT f.store_id) FROM sales f JOIN stores s ON f.store_id = s.store_id GROUP BY 1",
    "SELECT count(DISTINCT buyer), approx_count_distinct(buyer) FROM sales",
];

const SHAPE: [&str; 2] = [
    "SELECT range_start, range_end, state FROM orthant.segments ORDER BY 1",
    "SELECT dimensions, row_count FROM orthant.cuboids ORDER BY 1",
];

async fn assert_built_by_workers(client: &Client) {
    let last = client
        .rows("SELECT message FROM orthant.jobs ORDER BY job_id DESC LIMIT 1")
        .await;
    assert!(last[0].contains("on workers"), "{last:?}");
}

async fn assert_same_answers(spread: &Client, local: &Client, route: &str) {
    for sql in REPORTS {
        assert_eq!(
            spread.routed(route, sql).await,
            local.routed(route, sql).await,
            "{sql}"
        );
    }
}

#[tokio::test]
async fn builds_and_later_rows_equal_those_of_one_process() {
    let (fleet, (_server, local)) = (Fleet::start(500), alone().await);
    let spread = fleet.connect().await;
    load_sales(&spread).await;
    let both = async |sql: &str| {
        spread.run(sql).await;
        local.run(sql).await;
    };
    both(CUBE).await;
    both("BUILD CUBE shop").await;
    assert_built_by_workers(&spread).await;
    assert_same_answers(&spread, &local, "cube").await;
    for sql in SHAPE {
        assert_eq!(spread.rows(sql).await, local.rows(sql).await);
    }
    assert_eq!(
        spread.rows("SELECT max(parts) FROM orthant.segments").await,
        ["1"]
    );

    // Segments grow, and the list of buyers with them.
    for (from, to) in [(7001, 8000), (8001, 9000)] {
        add_sales(&spread, from, to).await;
        add_sales(&local, from, to).await;
    }
    both("INSERT INTO sales (day, store_id, buyer) VALUES ('2026-07-01', 1, 'new')").await;
    assert_same_answers(&spread, &local, "hybrid").await;
    both("BUILD CUBE shop").await;
    assert_built_by_workers(&spread).await;
    assert_same_answers(&spread, &local, "cube").await;

    // The workers have noted which keys the segments refer to, dangling ones included.
    for change in [
        "INSERT INTO stores VALUES (99, 'unused')",
        "INSERT INTO stores VALUES (42, 'found')",
    ] {
        both(change).await;
        assert_eq!(spread.rows(SHAPE[0]).await, local.rows(SHAPE[0]).await);
    }
    both("BUILD CUBE shop").await;
    assert_same_answers(&spread, &local, "cube").await;
}

#[tokio::test]
async fn parts_that_do_not_fit_a_worker_stay_apart() {
    let mut fleet = Fleet::without_workers(TempDir::new().unwrap(), 500, &[]);
    fleet.add_worker(&["--memory-limit", "4MiB"]);
    let client = fleet.connect().await;
    load_sales(&client).await;
    add_sales(&client, 10_001, 50_000).await;
    client.run("CREATE CUBE wide FROM sales DIMENSIONS (at) MEASURES (sum(qty), count(DISTINCT buyer))").await;
    client.run("BUILD CUBE wide").await;
    assert_built_by_workers(&client).await;
    assert_eq!(
        client.rows("SELECT parts > 1 FROM orthant.segments").await,
        ["t"]
    );
    client
        .routed(
            "cube",
            "SELECT at::date, sum(qty), count(DISTINCT buyer) FROM sales GROUP BY 1",
        )
        .await;
}

#[tokio::test]
async fn a_workers_error_keeps_its_state_and_publishes_nothing() {
    let fleet = Fleet::start(500);
    let client = fleet.connect().await;
    load_sales(&client).await;
    client.run(CUBE).await;
    client.run("INSERT INTO stores VALUES (3, 'twice')").await;
    let error = client.error("BUILD CUBE shop").await;
    assert_eq!(error.code().code(), "23505");
    assert!(
        error.message().contains("(s.store_id)=(3)") && error.hint().is_some(),
        "{error}"
    );
    assert!(client.rows(SHAPE[0]).await.is_empty());
}

#[tokio::test]
async fn a_worker_on_other_storage_writes_nothing() {
    let fleet = Fleet::without_workers(TempDir::new().unwrap(), 500, &[]);
    let elsewhere = format!("file://{}/elsewhere", fleet.dir.path().display());
    let _worker = Member::start(
        &fleet.dir,
        &[
            "worker",
            "--scheduler",
            &fleet.joining[1],
            "--storage",
            &elsewhere,
        ],
    );
    let client = fleet.connect().await;
    load_sales(&client).await;
    client.run(CUBE).await;
    let error = client.error("BUILD CUBE shop").await;
    assert_eq!(
        error.message(),
        "a worker has other storage than the server"
    );
}

#[tokio::test]
async fn a_build_waits_for_a_worker_and_can_be_canceled_meanwhile() {
    let mut fleet = Fleet::without_workers(TempDir::new().unwrap(), 500, &[]);
    let client = fleet.connect().await;
    load_sales(&client).await;
    client.run(CUBE).await;
    let job = client.rows("BUILD CUBE shop IN BACKGROUND").await.remove(0);
    client
        .wait_for(
            "SELECT message LIKE 'waiting for workers%' FROM orthant.jobs",
            &["t"],
        )
        .await;
    client.run(&format!("CANCEL JOB {job}")).await;
    client
        .wait_for("SELECT state FROM orthant.jobs", &["canceled"])
        .await;

    client.run("BUILD CUBE shop IN BACKGROUND").await;
    fleet.add_worker(&[]);
    client
        .wait_for(
            "SELECT state FROM orthant.jobs ORDER BY job_id",
            &["canceled", "succeeded"],
        )
        .await;
    assert_built_by_workers(&client).await;
}

#[tokio::test]
async fn a_list_of_values_that_a_worker_finds_damaged_is_made_again() {
    let mut fleet = Fleet::start(500);
    let client = fleet.connect().await;
    load_sales(&client).await;
    client
        .run("CREATE CUBE c FROM sales DIMENSIONS (qty) MEASURES (count(DISTINCT buyer))")
        .await;
    client.run("BUILD CUBE c").await;
    for entry in fleet.dir.path().join("storage/files").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let Ok(mut bytes) = std::fs::read(&path) else {
            continue;
        };
        if bytes.windows(5).any(|name| name == b"value") {
            bytes[20] ^= 1;
            std::fs::write(path, bytes).unwrap();
        }
    }
    // New workers have nothing in their caches.
    fleet.workers.clear();
    fleet.add_worker(&[]);
    client.run("BUILD CUBE c FORCE").await;
    assert_built_by_workers(&client).await;
    assert!(fleet.log().contains("is damaged"), "{}", fleet.log());
    client
        .routed(
            "cube",
            "SELECT qty, count(DISTINCT buyer) FROM sales GROUP BY 1",
        )
        .await;
}
