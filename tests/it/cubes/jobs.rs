//! Background jobs, and the work that schedules start.

use super::{BY_CITY, RANGES, built_shop, shop};
use crate::harness::{Client, Server};
use crate::tables::assert_refused;

fn state_of(id: &str) -> String {
    format!("SELECT state FROM orthant.jobs WHERE job_id = {id}")
}

/// A session that holds the lock of `sales`, and a `VACUUM` that waits for it.
async fn block_vacuum(server: &Server) -> (Client, tokio::task::JoinHandle<bool>) {
    let (holder, waiter) = (server.connect().await, server.connect().await);
    holder.run("BEGIN; DELETE FROM sales WHERE qty = 1").await;
    let vacuum = tokio::spawn(async move { waiter.try_rows("VACUUM sales").await.is_ok() });
    (holder, vacuum)
}

#[tokio::test]
async fn a_background_build_is_on_record_from_its_start() {
    let (mut server, client) = shop().await;
    let id = client
        .query_one("BUILD CUBE shop IN BACKGROUND", &[])
        .await
        .unwrap()
        .get::<_, i64>("job_id");
    server.restart();
    let client = server.connect().await;
    client
        .wait_for(&state_of(&id.to_string()), &["succeeded"])
        .await;
    client.routed("cube", BY_CITY).await;
    let record = "SELECT kind, cube_name, progress, finished_at >= started_at, message LIKE 'built 4 segments%' FROM orthant.jobs";
    assert_eq!(client.rows(record).await, ["build|shop|1|t|t"]);
    assert_refused(
        &client,
        &[
            (&format!("RETRY JOB {id}"), "55000"),
            ("CANCEL JOB 99", "42704"),
            ("RETRY JOB 99", "42704"),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_failed_job_says_why_and_can_be_tried_again() {
    let (_server, client) = shop().await;
    client.run("INSERT INTO regions VALUES (1, 'again')").await;
    let id = client.rows("BUILD CUBE shop IN BACKGROUND").await.remove(0);
    client.wait_for(&state_of(&id), &["failed"]).await;
    assert!(
        client.rows("SELECT message FROM orthant.jobs").await[0]
            .contains("duplicate key (r.region_id)=(1)")
    );
    client
        .run("DELETE FROM regions WHERE region = 'again'")
        .await;
    client.run(&format!("RETRY JOB {id}")).await;
    client.wait_for(&state_of(&id), &["succeeded"]).await;
    client.routed("cube", BY_CITY).await;
}

#[tokio::test]
async fn a_canceled_job_publishes_nothing_and_blocks_no_one() {
    let (mut server, client) = shop().await;
    client.run("CREATE TABLE big AS SELECT n, n % 1000 AS k FROM generate_series(1, 600000) AS s(n); CREATE CUBE slow FROM big DIMENSIONS (n, k, n / 2, n / 3, n / 5) MEASURES (count(DISTINCT n::text))").await;
    let running = client.rows("BUILD CUBE slow IN BACKGROUND").await.remove(0);
    let queued = client.rows("BUILD CUBE shop IN BACKGROUND").await.remove(0);
    client.wait_for(&state_of(&running), &["running"]).await;
    client
        .run("INSERT INTO big VALUES (0, 0); UPDATE sales SET qty = 2")
        .await;
    assert_eq!(client.rows(&state_of(&queued)).await, ["queued"]);
    client
        .run(&format!("CANCEL JOB {queued}; CANCEL JOB {running}"))
        .await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(
        client
            .rows("SELECT state FROM orthant.jobs WHERE kind = 'build'")
            .await,
        ["canceled"; 2]
    );
    assert!(client.rows(RANGES).await.is_empty());
}

#[tokio::test]
async fn a_job_that_waits_for_a_lock_lets_others_pass() {
    let (server, client) = shop().await;
    let (holder, vacuum) = block_vacuum(&server).await;
    client
        .wait_for(
            "SELECT state, message FROM orthant.jobs",
            &["queued|waiting for the table's lock"],
        )
        .await;
    client.run("BUILD CUBE shop").await;
    assert_refused(
        &client,
        &[("SET LOCAL lock_timeout = 10; TRUNCATE sales", "55P03")],
    )
    .await;
    holder.run("COMMIT").await;
    assert!(vacuum.await.unwrap());
    client.routed("hybrid", BY_CITY).await;
}

#[tokio::test]
async fn builds_from_many_sessions_share_one_dictionary() {
    let (server, client) = built_shop().await;
    let writers = (0..4).map(|writer| {
        let server = &server;
        async move {
            let client = server.connect().await;
            for round in 0..5 {
                client.run(&format!("INSERT INTO sales (day, buyer) VALUES ('2026-0{}-03', 'b{round}'), ('2026-01-04', 'w{writer} {round}')", writer + 1)).await;
                client.run("BUILD CUBE shop").await;
            }
        }
    });
    futures::future::join_all(writers).await;
    assert_eq!(
        client
            .routed("cube", "SELECT count(DISTINCT buyer) FROM sales")
            .await,
        ["30"]
    );
}

#[tokio::test]
async fn auto_refresh_keeps_built_ranges_fresh_and_goes_only_forward() {
    for schedule in ["100 ms", "* * * * * *"] {
        let (_server, client) = shop().await;
        client
            .run(&format!(
                "ALTER CUBE shop SET (auto_refresh = '{schedule}')"
            ))
            .await;
        client
            .run("BUILD CUBE shop SEGMENT FROM '2026-02-01' TO '2026-03-01'")
            .await;
        client.run("UPDATE sales SET qty = 50 WHERE qty = 5; INSERT INTO sales (day, qty) VALUES ('2026-06-01', 1)").await;
        let starts = "SELECT range_start, state FROM orthant.segments";
        client
            .wait_for(
                starts,
                &["2026-02-01|ready", "2026-04-01|ready", "2026-06-01|ready"],
            )
            .await;
        assert_eq!(
            client
                .routed(
                    "cube",
                    "SELECT sum(qty) FROM sales WHERE day >= '2026-02-01'"
                )
                .await,
            ["61"]
        );
    }
}

#[tokio::test]
async fn an_addition_is_filled_in_without_waiting_for_the_schedule() {
    let (_server, client) = built_shop().await;
    client
        .run("ALTER CUBE shop SET (auto_refresh = '1 year'); ALTER CUBE shop ADD DIMENSION buyer")
        .await;
    client
        .wait_for("SELECT bool_and(complete) FROM orthant.segments", &["t"])
        .await;
    client
        .routed("cube", "SELECT buyer, sum(qty) FROM sales GROUP BY 1")
        .await;
}

#[tokio::test]
async fn days_are_merged_up_to_the_grain_and_small_files_are_joined() {
    let (server, client) = shop().await;
    client
        .run("ALTER CUBE shop SET (auto_merge = true); TRUNCATE sales")
        .await;
    for day in 0..70 {
        let [from, to] = [day, day + 1].map(|day| {
            chrono::NaiveDate::from_ymd_opt(2026, 1, 1).unwrap() + chrono::Days::new(day)
        });
        client
            .run(&format!(
                "INSERT INTO sales (day, store_id, qty, buyer) VALUES ('{from}', {}, 1, 'b{day}')",
                day % 6
            ))
            .await;
        client
            .run(&format!("BUILD CUBE shop SEGMENT FROM '{from}' TO '{to}'"))
            .await;
    }
    client
        .wait_for(
            RANGES,
            &[
                "2026-01-01|2026-02-01|1",
                "2026-02-01|2026-03-01|1",
                "2026-03-01|2026-03-12|1",
            ],
        )
        .await;
    assert_eq!(
        client
            .routed("cube", "SELECT count(DISTINCT buyer) FROM sales")
            .await,
        ["70"]
    );
    client.routed("cube", BY_CITY).await;

    client
        .run("DROP CUBE shop; DROP TABLE stores, regions")
        .await;
    for _ in 0..8 {
        client.run("INSERT INTO sales (qty) VALUES (1)").await;
    }
    crate::durability::wait_for_file_count(&server, 1).await;
    assert_eq!(
        client.rows("SELECT count(*), sum(qty) FROM sales").await,
        ["78|78"]
    );
}

#[tokio::test]
async fn retention_drops_old_segments_and_keep_raw_old_rows() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT current_date - n AS day FROM generate_series(0, 1199) AS s(n); CREATE CUBE c FROM t DIMENSIONS (day) MEASURES (count(*)) SEGMENT BY day").await;
    client.run("BUILD CUBE c").await;
    client.run("ALTER CUBE c SET (retention = '3 years')").await;
    let old = "SELECT count(*) FROM orthant.segments WHERE range_end::date <= current_date - interval '3 years'";
    client.wait_for(old, &["0"]).await;
    client.run("BUILD CUBE c").await;
    assert_eq!(client.rows(old).await, ["0"]);
    assert_eq!(
        client.routed("hybrid", "SELECT count(*) FROM t").await,
        ["1200"]
    );
    assert_refused(
        &client,
        &[(
            "BUILD CUBE c SEGMENT FROM '2001-01-01' TO '2001-02-01'",
            "22023",
        )],
    )
    .await;

    client.run("ALTER TABLE t SET (keep_raw = '30 days')").await;
    client
        .wait_for(
            "SELECT state FROM orthant.jobs WHERE kind = 'expire'",
            &["succeeded"],
        )
        .await;
    assert_eq!(client.rows("SELECT count(*) FROM t").await, ["1200"]);
    assert_eq!(
        client
            .rows("SELECT * FROM t WHERE day >= current_date - 30")
            .await
            .len(),
        31
    );
    assert_refused(
        &client,
        &[("SELECT * FROM t WHERE day >= current_date - 32", "72000")],
    )
    .await;
}
