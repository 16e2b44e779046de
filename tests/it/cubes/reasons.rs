//! The statement that a reason ends with makes the query take the cube route.

use super::{built_shop, shop};
use crate::harness::Client;

/// Runs the statements that the reasons give until the cube answers, and returns them.
async fn cures(client: &Client, sql: &str) -> Vec<String> {
    let mut statements = Vec::new();
    while client.route(sql).await != "cube" {
        let reason = client.reason(sql).await;
        let (_, statement) = reason
            .rsplit_once(": ")
            .unwrap_or_else(|| panic!("{sql}: {reason}"));
        assert!(statements.len() < 4, "{sql}: {statements:?}");
        client.run(statement).await;
        statements.push(statement.to_owned());
    }
    client.routed("cube", sql).await;
    statements
}

#[tokio::test]
async fn a_missing_dimension_or_measure() {
    let (_server, client) = built_shop().await;
    for (sql, addition) in [
        (
            "SELECT buyer, count(*) FROM sales GROUP BY 1",
            "DIMENSION buyer",
        ),
        (
            "SELECT count(*) FILTER (WHERE cost > 30) FROM sales",
            "MEASURE count(*) FILTER (WHERE cost > 30)",
        ),
        ("SELECT max(price) FROM sales", "MEASURE max(price)"),
        (
            "SELECT sum(price - qty) FROM sales",
            "MEASURE sum(price - qty)",
        ),
        (
            "SELECT count(DISTINCT (qty, cost)) FROM sales",
            "MEASURE count(DISTINCT (qty, cost))",
        ),
        (
            "SELECT approx_count_distinct(cost) FROM sales",
            "MEASURE approx_count_distinct(cost)",
        ),
        (
            "SELECT stddev(weight)::real FROM sales",
            "MEASURE stddev(weight)",
        ),
    ] {
        assert_eq!(
            cures(&client, sql).await,
            [
                &format!("ALTER CUBE shop ADD {addition}"),
                "BUILD CUBE shop"
            ]
        );
    }
}

#[tokio::test]
async fn a_missing_cuboid_period_or_cube() {
    let (_server, client) = shop().await;
    client.run("DROP CUBE shop; CREATE TABLE e AS SELECT day + interval '5 hours' AS ts, qty FROM sales").await;
    for (cube, sql, first) in [
        (
            "FROM sales DIMENSIONS (day, channel, buyer) MEASURES (sum(qty))
                AGGREGATION GROUP (INCLUDES (day, channel, buyer) MAX DIMENSIONS 1) WITH (base_cuboid = false)",
            "SELECT channel, buyer, sum(qty) FROM sales GROUP BY 1, 2",
            "ALTER CUBE c ADD AGGREGATION GROUP",
        ),
        (
            "FROM e DIMENSIONS (ts::date) MEASURES (sum(qty))",
            "SELECT extract(hour FROM ts), sum(qty) FROM e GROUP BY 1",
            "ALTER CUBE c ADD DIMENSION date_trunc('hour', ts)",
        ),
        (
            "FROM e DIMENSIONS (qty) MEASURES (count(*))",
            "SELECT count(*) FROM e WHERE ts >= '2026-02-01'",
            "ALTER CUBE c ADD DIMENSION date_trunc('day', ts)",
        ),
        (
            "FROM sales WHERE channel = 'web' DIMENSIONS (day) MEASURES (sum(qty))",
            "SELECT store_id, max(qty) FROM sales GROUP BY 1",
            "CREATE CUBE",
        ),
        (
            "FROM e DIMENSIONS (qty) MEASURES (count(*))",
            "SELECT city, count(DISTINCT manager) FROM stores WHERE region_id = 1 GROUP BY 1",
            "CREATE CUBE",
        ),
    ] {
        client
            .run(&format!("DROP CUBE IF EXISTS c; CREATE CUBE c {cube}"))
            .await;
        client.run("BUILD CUBE c").await;
        let statements = cures(&client, sql).await;
        assert!(statements[0].starts_with(first), "{sql}: {statements:?}");
    }
}

#[tokio::test]
async fn missing_rows() {
    let (_server, client) = shop().await;
    let sql = "SELECT city, sum(qty) FROM sales JOIN stores USING (store_id) GROUP BY 1";
    for (change, cause) in [
        ("SELECT 1", "not built"),
        (
            "INSERT INTO sales (day, qty) VALUES ('2026-01-09', 1)",
            "rows added",
        ),
        ("INSERT INTO stores (store_id) VALUES (7)", "stale"),
    ] {
        client.run(change).await;
        assert!(client.reason(sql).await.contains(cause), "{change}");
        assert_eq!(cures(&client, sql).await, ["BUILD CUBE shop"]);
    }
}

#[tokio::test]
async fn among_many_cubes_the_one_that_fits_answers_and_the_nearest_is_named() {
    let (_server, client) = shop().await;
    let columns = (0..30).map(|at| format!("n % {} AS c{at}", at + 2));
    let columns = columns.collect::<Vec<_>>().join(", ");
    client
        .run(&format!(
            r#"CREATE TABLE wide AS SELECT {columns}, n % 3 AS "Sales Área", n FROM generate_series(1, 200) n"#
        ))
        .await;
    let dimensions = (0..29).map(|at| format!("C{at}"));
    for (at, dimensions) in dimensions
        .chain([r#"c29, "Sales Área""#.into()])
        .enumerate()
    {
        let cube =
            format!("CREATE CUBE k{at} FROM wide DIMENSIONS ({dimensions}) MEASURES (sum(n))");
        client.run(&cube).await;
        client.run(&format!("BUILD CUBE k{at}")).await;
    }
    for key in ["c0", "c2", "c28", r#"upper("Sales Área"::text)"#] {
        let sql = format!("SELECT {key}, sum(n) FROM wide GROUP BY 1 ORDER BY 1");
        client.routed("cube", &sql).await;
    }
    let sql = r#"SELECT c29, "Sales Área", max(n) FROM wide GROUP BY 1, 2 ORDER BY 1, 2"#;
    assert_eq!(
        cures(&client, sql).await[0],
        "ALTER CUBE k29 ADD MEASURE max(n)"
    );
}
