//! What a replica answers, refuses and keeps.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::prelude::*;
use tokio_postgres::NoTls;
use tokio_postgres::config::TargetSessionAttrs;

use super::*;

#[tokio::test]
async fn two_replicas_answer_rightly_through_builds_merges_and_sweeps() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    primary.run("BUILD CUBE c").await;
    let first = site.files();
    let replicas = [site.replica("b").await, site.replica("c").await];
    let is_done = AtomicBool::new(false);
    // Each change keeps the total at 600.
    let write = async {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..8 {
            let day = format!("DATE '2026-01-01' + {}", random.random_range(0..90));
            let (from, to) = (random.random_range(0..3), random.random_range(0..3));
            primary
                .run(&format!(
                    "INSERT INTO sales VALUES ({day}, {from}, -5), ({day}, {to}, 5)"
                ))
                .await;
            primary.run("BUILD CUBE c").await;
            primary
                .run(&format!("UPDATE sales SET shop = {to} WHERE day = {day}"))
                .await;
            for upkeep in [
                "ALTER CUBE c MERGE SEGMENTS",
                "VACUUM sales",
                "BUILD CUBE c FORCE",
            ] {
                primary.run(upkeep).await;
            }
        }
        let left = || first.iter().filter(|file| file.exists()).count();
        eventually("only the list of distinct values stayed", || left() == 1).await;
        is_done.store(true, Ordering::SeqCst);
    };
    let read = async |replica: &Node| {
        while !is_done.load(Ordering::SeqCst) {
            replica.run("BEGIN ISOLATION LEVEL REPEATABLE READ").await;
            replica.same_as_raw(BY_SHOP).await;
            assert_eq!(
                replica.same_as_raw("SELECT sum(qty) FROM sales").await,
                ["600"]
            );
            replica.run("COMMIT").await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::join!(write, read(&replicas[0]), read(&replicas[1]));
    for replica in &replicas {
        replica.reach(&primary).await;
        assert_eq!(
            replica.routed("cube", BY_SHOP).await,
            primary.rows(BY_SHOP).await
        );
    }
    for name in ["a/files", "a/catalog", "b/files", "b/catalog"] {
        assert!(!site.path(name).exists(), "{name}");
    }
    let roles = "SELECT role, is_self FROM orthant.servers ORDER BY 1, 2";
    primary
        .wait_for(roles, &["primary|t", "replica|f", "replica|f"])
        .await;
    replicas[0]
        .wait_for(roles, &["primary|f", "replica|f", "replica|t"])
        .await;
}

#[tokio::test]
async fn a_replica_refuses_every_write_and_says_what_it_is() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    let replica = site.replica("b").await;
    replica
        .run("SET default_transaction_read_only = off; RESET ALL")
        .await;
    for sql in [
        "INSERT INTO sales VALUES (NULL, 1, 1)",
        "UPDATE sales SET qty = 2",
        "DELETE FROM sales",
        "TRUNCATE sales",
        "COPY sales FROM STDIN",
        "CREATE TABLE t (n int)",
        "CREATE TEMPORARY TABLE t (n int)",
        "CREATE VIEW v AS SELECT 1",
        "ALTER TABLE sales ADD COLUMN n int",
        "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'",
        "DROP TABLE sales CASCADE",
        "CREATE ROLE ann",
        "GRANT SELECT ON sales TO PUBLIC",
        "ALTER CUBE c SET (auto_refresh = '1m')",
        "ALTER CUBE c MERGE SEGMENTS",
        "BUILD CUBE c",
        "BUILD CUBE c IN BACKGROUND",
        "OPTIMIZE CUBE c",
        "DROP CUBE c",
        "CANCEL JOB 1",
        "DROP STREAM s",
        "VACUUM",
        "ANALYZE",
    ] {
        assert_eq!(code(&replica, sql).await, "25006", "{sql}");
    }
    assert_eq!(code(&replica, "BEGIN READ WRITE").await, "0A000");
    let cursor = format!(
        "BEGIN; SET LOCAL timezone = 'Asia/Tokyo'; DECLARE k CURSOR FOR {BY_SHOP}; FETCH 3 FROM k; COMMIT"
    );
    assert_eq!(replica.rows(&cursor).await, SHOPS);

    let signs = "SELECT pg_is_in_recovery(); SHOW transaction_read_only; SHOW in_hot_standby";
    for (node, expected, standby) in [(&primary, "f", "off"), (&replica, "t", "on")] {
        assert_eq!(node.rows(signs).await, [expected, standby, standby]);
        let mut config = node.process.config();
        let (_client, connection) = config.connect(NoTls).await.unwrap();
        assert_eq!(connection.parameter("in_hot_standby"), Some(standby));
        let writable = config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        assert_eq!(writable.connect(NoTls).await.is_ok(), standby == "off");
    }
}

#[tokio::test]
async fn roles_passwords_and_policies_follow() {
    let site = Site::new();
    let (primary, replica) = (site.primary("a").await, site.replica("b").await);
    primary.run(SALES).await;
    primary
        .run(
            "CREATE ROLE ann LOGIN PASSWORD 'one'; GRANT SELECT ON sales TO ann;
        ALTER TABLE sales ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON sales USING (shop = 1)",
        )
        .await;
    replica.reach(&primary).await;
    let login = async |password| {
        Client::connect(replica.process.config().user("ann").password(password)).await
    };
    let ann = login("one").await.unwrap();
    assert_eq!(ann.rows(BY_SHOP).await, ["1|200"]);
    assert_eq!(code(&ann, "SELECT pg_promote()").await, "42501");
    assert_eq!(
        ann.rows("SELECT role, host FROM orthant.servers").await,
        ["replica|NULL"]
    );

    primary
        .run("ALTER ROLE ann PASSWORD 'two'; REVOKE SELECT ON sales FROM ann")
        .await;
    replica.reach(&primary).await;
    assert_eq!(code(&ann, BY_SHOP).await, "42501");
    assert!(login("one").await.is_err() && login("two").await.is_ok());
}

#[tokio::test]
async fn a_replicas_transaction_keeps_its_files_even_if_the_primary_restarts() {
    let site = Site::new();
    let primary = site.start("a", "--max-lag 2").await;
    primary.run(SALES).await;
    primary.run("BUILD CUBE c").await;
    let (replica, files) = (site.replica("b").await, site.files());
    replica
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    primary.run("DROP TABLE sales CASCADE").await;
    drop(primary);
    let primary = site.primary("a").await;
    // By the time the dead server's pin has lapsed, several sweeps have run.
    primary
        .wait_for("SELECT count(*) FROM orthant.servers", &["3"])
        .await;
    primary
        .wait_for("SELECT count(*) FROM orthant.servers", &["2"])
        .await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(site.files(), files);
    assert_eq!(replica.routed("cube", BY_SHOP).await, SHOPS);
    replica.run("COMMIT").await;
    eventually("every file went", || site.files().is_empty()).await;
}

#[tokio::test]
async fn a_replica_that_has_slept_catches_up_and_its_old_transaction_fails() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    let replica = site.start("b", "--role replica --max-lag 2").await;
    let old = replica.connect().await;
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    let (files, next) = (site.files(), primary.commit().await + 1);
    replica.process.send("STOP");
    primary.run("UPDATE sales SET qty = 2").await;
    site.trim(&primary, next).await;
    eventually("the pin lapsed", || !files[0].exists()).await;
    replica.process.send("CONT");
    let doubled = ["0|400", "1|400", "2|400"];
    match replica.try_rows(BY_SHOP).await {
        Ok(rows) => assert_eq!(rows, doubled),
        Err(error) => assert_eq!(error.code().code(), "57P03"),
    }
    replica.reach(&primary).await;
    assert_eq!(replica.rows(BY_SHOP).await, doubled);
    assert_eq!(code(&old, BY_SHOP).await, "72000");
}

#[tokio::test]
async fn a_server_that_cannot_read_the_log_says_so_until_it_can() {
    let site = Site::new();
    let primary = site.start("a", "--max-lag 2").await;
    primary.run(SALES).await;
    let replica = site.start("b", "--role replica --max-lag 2").await;
    assert_eq!(replica.rows(BY_SHOP).await, SHOPS);
    fs::rename(site.path("shared"), site.path("away")).unwrap();
    tokio::time::sleep(Duration::from_millis(2100)).await;
    for node in [&primary, &replica] {
        let error = node.error(BY_SHOP).await;
        assert_eq!(error.code().code(), "57P03");
        assert!(error.detail().unwrap().contains("shared/log"), "{error}");
    }
    fs::rename(site.path("away"), site.path("shared")).unwrap();
    primary.reach_commit(0).await;
    primary.run("DELETE FROM sales WHERE shop > 0").await;
    replica.reach(&primary).await;
    assert_eq!(replica.rows(BY_SHOP).await, ["0|200"]);
}

#[tokio::test]
async fn a_folder_that_was_away_has_left_no_file_damaged() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    primary.run("BUILD CUBE c").await;
    primary
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    let replica = site.replica("b").await;
    fs::rename(site.path("shared/files"), site.path("away")).unwrap();
    for sql in [BY_SHOP, "SELECT * FROM sales WHERE day > '2026-02-10'"] {
        assert_eq!(code(&replica, sql).await, "58030", "{sql}");
    }
    fs::rename(site.path("away"), site.path("shared/files")).unwrap();
    assert_eq!(replica.rows(BY_SHOP).await, SHOPS);
    assert_eq!(replica.route(BY_SHOP).await, "cube");
}

#[tokio::test]
async fn a_refresh_on_the_primary_reaches_the_replicas() {
    let site = Site::new();
    let (lake, count) = (site.path("lake"), "SELECT count(*) FROM e");
    fs::create_dir(&lake).unwrap();
    let add = |name: &str| fs::write(lake.join(name), "n\n1\n").unwrap();
    add("1.csv");
    let allow = format!("--allow-path {}", lake.display());
    let primary = site.start("a", &allow).await;
    let create = format!(
        "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{}/' WITH (header = true, refresh = 'manual')",
        lake.display()
    );
    primary.run(&create).await;
    let replica = site.start("b", &format!("{allow} --role replica")).await;
    assert_eq!(replica.rows(count).await, ["1"]);
    add("2.csv");
    primary.run("REFRESH TABLE e").await;
    replica.reach(&primary).await;
    assert_eq!(replica.rows(count).await, ["2"]);
    add("3.csv");
    assert_eq!(replica.rows(count).await, ["2"]);
    replica.run("REFRESH TABLE e").await;
    assert_eq!(replica.rows(count).await, ["3"]);
    assert_eq!(primary.rows(count).await, ["2"]);
}
