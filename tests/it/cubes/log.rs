//! `orthant.query_log` and `orthant.query_shapes`.

use super::built_shop;

const LOG: &str = "SELECT shape, route, cube_name, cuboid IS NOT NULL, reason IS NOT NULL, row_count, duration_ms > 0 FROM orthant.query_log";

#[tokio::test]
async fn the_log_has_each_query_on_tables_and_outlasts_a_restart() {
    let (mut server, client) = built_shop().await;
    for channel in ["web", "shop"] {
        client
            .run(&format!(
                "SELECT day, 1.50 FROM sales /* why */ WHERE channel = '{channel}' GROUP BY 1"
            ))
            .await;
    }
    client.run("SELECT 1").await;
    client
        .query("SELECT qty FROM sales WHERE cost > $1", &[&60])
        .await
        .unwrap();
    client
        .run("INSERT INTO sales (day) VALUES ('2026-01-09'); SELECT count(*) FROM sales WHERE day > '2026-01-01'")
        .await;
    client.run("SELECT * FROM regions").await;
    let expected = [
        "SELECT day, 1.50 FROM sales   WHERE channel = ? GROUP BY 1|cube|shop|t|f|3|t",
        "SELECT day, 1.50 FROM sales   WHERE channel = ? GROUP BY 1|cube|shop|t|f|3|t",
        "SELECT qty FROM sales WHERE cost > $1|raw|shop|f|t|2|t",
        "SELECT count(*) FROM sales WHERE day > ?|hybrid|shop|t|t|1|t",
        "SELECT * FROM regions|raw|NULL|f|t|2|t",
    ];
    assert_eq!(client.rows(LOG).await, expected);
    let shapes =
        "SELECT user_name, calls, row_count FROM orthant.query_shapes WHERE route = 'cube'";
    assert_eq!(client.rows(shapes).await, ["admin|2|6"]);

    assert!(server.signal("TERM").success());
    server.restart();
    assert_eq!(server.connect().await.rows(LOG).await, expected);

    server.kill();
    std::fs::write(server.dir().join("data/query-log.json"), "{\"shapes\": ").unwrap();
    server.restart();
    assert!(server.connect().await.rows(LOG).await.is_empty());
}

#[tokio::test]
async fn the_log_is_bounded_and_keeps_the_totals() {
    let (_server, client) = built_shop().await;
    let statement = client.prepare("SELECT count(*) FROM sales").await.unwrap();
    let calls = (0..10_050).map(|_| client.query(&statement, &[]));
    futures::future::try_join_all(calls).await.unwrap();
    assert_eq!(
        client.rows("SELECT count(*) FROM orthant.query_log").await,
        ["10000"]
    );
    let padding = "x".repeat(60_000);
    for number in 0..100 {
        client
            .run(&format!("SELECT count(*), '{padding}{number}' FROM sales"))
            .await;
    }
    let sql =
        "SELECT max(calls), count(*) < 75, sum(length(shape)) < 4500000 FROM orthant.query_shapes";
    assert_eq!(client.rows(sql).await, ["10050|t|t"]);
}
