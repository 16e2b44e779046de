//! Dimensions that are periods of a timestamp, and time zones.

use crate::harness::{Client, Server};

/// A row every 7 hours, across a year's end and Europe's change to summer time, and one at no time.
async fn events(server: &Server, time_type: &str, dimension: &str) -> Client {
    let client = server.connect().await;
    client.run("SET TimeZone = 'Europe/Paris'").await;
    client.run(&format!("CREATE TABLE e AS SELECT {time_type} '2025-12-20 00:00' + n * interval '7 hours' AS ts, n FROM generate_series(0, 400) AS g(n)")).await;
    client.run("INSERT INTO e VALUES (NULL, 1000000)").await;
    client.run(&format!("CREATE CUBE c FROM e DIMENSIONS ({dimension}) MEASURES (sum(n), count(DISTINCT n)) SEGMENT BY ts")).await;
    client.run("BUILD CUBE c").await;
    client
}

fn by(key: &str) -> String {
    format!("SELECT {key}, sum(n), count(DISTINCT n) FROM e GROUP BY 1")
}

#[tokio::test]
async fn a_day_answers_coarser_periods_and_bounds() {
    for (time_type, dimension) in [
        ("timestamp", "ts::date"),
        ("timestamptz", "ts::date"),
        ("timestamptz", "date_trunc('day', ts)"),
    ] {
        let server = Server::start();
        let client = events(&server, time_type, dimension).await;
        for key in [
            "ts::date",
            "date_trunc('day', ts)",
            "date_trunc('week', ts)",
            "CAST(DATE_TRUNC('MONTH', ts) AS date)",
            "CAST(TRUNC(EXTRACT(QUARTER FROM ts)) AS integer)",
            "extract(dow FROM ts)",
            "to_char(ts, 'YYYY-MM')",
            "date_trunc('day', ts) + -extract(dow FROM ts) * interval '1 day'",
        ] {
            client.routed("cube", &by(key)).await;
        }
        for key in [
            "date_trunc('hour', ts)",
            "extract(epoch FROM ts)",
            "to_char(ts, 'YYYY HH24')",
        ] {
            client.routed("raw", &by(key)).await;
        }
        for (route, bounds) in [
            ("cube", "ts >= '2026-01-10' AND ts < '2026-03-30'"),
            (
                "cube",
                "ts > '2026-01-09 23:59:59.999999' AND ts <= '2026-03-29 23:59:59.999999'",
            ),
            ("cube", "ts >= DATE '2026-01-10'"),
            ("cube", "ts::date <= '2026-01-10'"),
            ("hybrid", "ts <= '2026-01-10'"),
            ("hybrid", "ts > '2026-01-10'"),
            (
                "hybrid",
                "ts BETWEEN '2026-01-10 09:30' AND '2026-03-29 12:00'",
            ),
            (
                "raw",
                "ts BETWEEN '2026-01-10 01:00' AND '2026-01-10 23:00'",
            ),
        ] {
            client.routed(route, &format!("SELECT ts::date, sum(n), count(DISTINCT n) FROM e WHERE {bounds} GROUP BY 1")).await;
        }
        client
            .same_as_raw("SELECT sum(n) FROM e WHERE ts < now() + interval '100 years'")
            .await;
    }
}

#[tokio::test]
async fn weeks_do_not_roll_into_months() {
    let server = Server::start();
    let client = events(&server, "timestamp", "date_trunc('week', ts)").await;
    client.routed("cube", &by("extract(week FROM ts)")).await;
    client.routed("raw", &by("date_trunc('month', ts)")).await;
    client.routed("raw", &by("extract(year FROM ts)")).await;
}

#[tokio::test]
async fn another_zone_is_not_answered_from_the_wrong_days() {
    let server = Server::start();
    let client = events(&server, "timestamptz", "ts::date").await;
    let paris = client.routed("cube", &by("ts::date")).await;
    client.run("SET TimeZone = 'America/New_York'").await;
    assert_ne!(client.routed("raw", &by("ts::date")).await, paris);
    client.routed("cube", "SELECT sum(n) FROM e").await;
    client
        .routed("hybrid", "SELECT sum(n) FROM e WHERE ts >= '2026-01-10'")
        .await;
    client
        .routed(
            "cube",
            "SELECT sum(n) FROM e WHERE ts >= '2026-01-09 18:00'",
        )
        .await;
}

#[tokio::test]
async fn months_stand_in_where_no_cuboid_has_the_days() {
    let (_server, client) = super::shop().await;
    client.run(
        "CREATE CUBE c FROM sales DIMENSIONS (day, date_trunc('month', day) AS month, buyer) MEASURES (sum(qty))
         AGGREGATION GROUP (INCLUDES (day)) AGGREGATION GROUP (INCLUDES (month, buyer)) WITH (base_cuboid = false)",
    ).await;
    client.run("BUILD CUBE c").await;
    let since = |day| format!("SELECT buyer, sum(qty) FROM sales WHERE day >= '{day}' GROUP BY 1");
    client.routed("cube", &since("2026-02-01")).await;
    client.routed("hybrid", &since("2026-01-06")).await;
    client
        .routed(
            "raw",
            "SELECT buyer, day, sum(qty) FROM sales GROUP BY 1, 2",
        )
        .await;
}
