//! A kept result is used again only where running the query would give the same.

use super::built_shop;

const HITS: &str = "SELECT hits FROM orthant.cubes";

#[tokio::test]
async fn a_repeated_query_is_not_run_again_until_its_rows_change() {
    let (server, client) = built_shop().await;
    let (other, sql) = (
        server.connect().await,
        "SELECT sum(qty) FROM sales WHERE channel = 'web'",
    );
    client
        .run("INSERT INTO sales (channel, qty) VALUES ('web', 100)")
        .await;
    for session in [&client, &other, &client] {
        assert_eq!(session.rows(sql).await, ["107"]);
    }
    assert_eq!(client.rows(HITS).await, ["1"]);
    assert_eq!(client.rows(&sql.replace("web", "shop")).await, ["17"]);
    for step in [
        "SET orthant.result_cache = off",
        sql,
        "RESET orthant.result_cache",
    ] {
        client.run(step).await;
    }
    assert_eq!(client.rows(HITS).await, ["3"]);

    other
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    client
        .run("BEGIN; UPDATE sales SET qty = 200 WHERE qty = 100")
        .await;
    assert_eq!(client.rows(sql).await, ["207"]);
    assert_eq!(other.rows(sql).await, ["107"]);
    client.run("ROLLBACK").await;
    assert_eq!(client.rows(sql).await, ["107"]);
    client.run("DELETE FROM sales WHERE qty = 100").await;
    assert_eq!(client.rows(sql).await, ["7"]);
    assert_eq!(other.rows(sql).await, ["107"]);
}

#[tokio::test]
async fn whatever_else_a_result_depends_on_is_heeded() {
    let (server, client) = built_shop().await;
    for varying in [
        "random()",
        "now()",
        "(SELECT random() FROM regions LIMIT 1)",
        "(SELECT count(*) FROM orthant.jobs)",
    ] {
        let sql = format!("SELECT {varying} FROM stores LIMIT 1");
        let first = client.rows(&sql).await;
        client.run("BUILD CUBE shop").await;
        assert_ne!(client.rows(&sql).await, first, "{sql}");
    }

    let midnight = "SELECT extract(epoch FROM day::timestamptz)::int8, current_setting('application_name') FROM sales WHERE qty = 1";
    assert_eq!(client.rows(midnight).await, ["1767571200|"]);
    client
        .run("SET application_name = 'x'; SET TimeZone = 'Europe/Oslo'")
        .await;
    assert_eq!(client.rows(midnight).await, ["1767567600|x"]);

    let rows = "SELECT qty FROM sales WHERE qty = 1";
    client.run(rows).await;
    client.run("SET orthant.routing = required").await;
    assert_eq!(client.error(rows).await.code().code(), "55000");

    let file = server.allowed().join("e.csv");
    std::fs::write(&file, "n\n1\n").unwrap();
    client
        .run(&format!(
            "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{}'",
            file.display()
        ))
        .await;
    assert_eq!(client.rows("SELECT n FROM e").await, ["1"]);
    std::fs::write(&file, "n\n2\n").unwrap();
    assert_eq!(client.rows("SELECT n FROM e").await, ["2"]);
}
