//! Raw queries: the order of joins, the keys that filter scans, and the cache of columns.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::harness::{Client, Server};

const TABLES: &str = "
    SET orthant.result_cache = off;
    CREATE TABLE f AS SELECT n, nullif(n * 7 % 500, 3) AS a, (n % 40)::int8 AS b, 'k' || nullif(n % 90, 5) AS t, n % 11 AS v
        FROM generate_series(1, 12000) n;
    CREATE TABLE da AS SELECT nullif(n, 9) AS a, n % 10 AS x, 'k' || n AS t FROM generate_series(1, 400) n;
    CREATE TABLE db AS SELECT (n % 30)::int2 AS b, n % 4 AS x FROM generate_series(1, 45) n";

async fn tables() -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLES).await;
    (server, client)
}

/// What `EXPLAIN ANALYZE` says of the first scan of a table.
async fn scan(client: &Client, table: &str, sql: &str) -> String {
    let plan = client.rows(&format!("EXPLAIN ANALYZE {sql}")).await;
    let line = plan
        .iter()
        .find(|line| line.contains(&format!("table={table},")));
    line.unwrap_or_else(|| panic!("{plan:#?}")).clone()
}

#[tokio::test]
async fn the_facts_meet_every_lookups_keys_however_the_query_is_written() {
    let (_server, client) = tables().await;
    for from in ["f, da, db", "db, da, f", "da, f, db"] {
        let sql = format!(
            "SELECT count(*) FROM {from} WHERE f.a = da.a AND f.b = db.b AND da.a = 7 AND db.x = 1"
        );
        assert_eq!(client.rows(&sql).await, ["24"]);
        let sql = sql.replace("da.a = 7", "da.t = 'k7'");
        let facts = scan(&client, "f", &sql).await;
        assert!(
            facts.contains("join_keys=(a, b)") && facts.contains("output_rows=24,"),
            "{facts}"
        );
    }
}

/// A join with `generate_series`, whose size is unknown, makes DataFusion plan all of the query.
#[tokio::test]
async fn ordered_and_filtered_joins_give_the_same_rows() {
    let (_server, client) = tables().await;
    let mut random = StdRng::seed_from_u64(9);
    let facts = [
        "f",
        "(SELECT a, b, t, sum(v) AS v FROM f GROUP BY 1, 2, 3)",
        "(SELECT a, b, t, sum(v) AS v FROM f GROUP BY ROLLUP (a, b, t))",
        "(SELECT * FROM f UNION ALL SELECT * FROM f WHERE v = 1)",
        "(SELECT * FROM f ORDER BY n LIMIT 900)",
        "(SELECT a, b, t, rank() OVER (ORDER BY n) AS v FROM f)",
        "(SELECT da.a, b, f.t, v FROM f LEFT JOIN da ON da.a = f.a + 1)",
    ];
    let joins = ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"];
    let keys = [
        "f.a = da.a",
        "f.t = da.t",
        "f.a = da.a AND f.v > da.x",
        "f.a = da.a AND f.t = da.t",
        "f.b = da.x + 1",
    ];
    let tests = [
        "true",
        "f.b IN (SELECT b FROM db WHERE x = 1)",
        "f.a NOT IN (SELECT a FROM da WHERE x = 3)",
        "NOT EXISTS (SELECT FROM f g WHERE g.a = da.a AND g.v = 0 AND g.b = 2)",
        "f.v = 2 OR EXISTS (SELECT FROM db WHERE db.b = f.b AND x = 0)",
    ];
    for _ in 0..50 {
        let bound = random.random_range(0..4);
        let [facts, first, second, key, test] =
            [&facts[..], &joins, &joins, &keys, &tests].map(|all| all.choose(&mut random).unwrap());
        let sql = format!(
            "SELECT count(*), sum(f.v), sum(da.x), sum(db.b) FROM {facts} f
             {first} (SELECT * FROM da WHERE x < {bound}) da ON {key}
             {second} (SELECT * FROM db WHERE x > 1) db ON db.b = f.b WHERE {test}"
        );
        let plain = format!("SELECT s.* FROM ({sql}) s, generate_series(1, 1)");
        assert!(
            !client
                .rows(&format!("EXPLAIN {plain}"))
                .await
                .concat()
                .contains("join_keys")
        );
        assert_eq!(client.rows(&sql).await, client.rows(&plain).await, "{sql}");
    }
}

#[tokio::test]
async fn a_total_never_sees_only_some_of_its_rows() {
    let (_server, client) = tables().await;
    // In the first file nearly all rows have a wanted key, and in the second none has.
    client.run("CREATE TABLE g AS SELECT (n = 1)::int + 1 AS k, (n > 1)::int AS v FROM generate_series(1, 9000) n").await;
    client
        .run("INSERT INTO g VALUES (2, 5); CREATE TABLE one AS SELECT 1 AS k")
        .await;
    let sql = "SELECT share FROM one JOIN (SELECT k, 8999 / sum(v) AS share FROM g GROUP BY k) s USING (k)";
    assert_eq!(client.rows(sql).await, ["1"]);
}

#[tokio::test]
async fn the_cache_holds_what_was_read_and_survives_a_large_scan() {
    let server = Server::start_with(&["--cache-size", "4MiB"]);
    let client = server.connect().await;
    client.run(TABLES).await;
    let held =
        "SELECT table_name, column_name FROM orthant.cache WHERE kind = 'column' ORDER BY 1, 2";
    let small = "SELECT max(v) FROM f WHERE a > 5";
    assert!(
        scan(&client, "f", small)
            .await
            .contains("row_groups_cached=0")
    );
    assert_eq!(client.rows(held).await, ["f|a", "f|v"]);

    let lake = server.allowed();
    let copy = format!(
        "COPY (SELECT generate_series(1, 20000)::int8 AS n) TO '{}/0.parquet'",
        lake.display()
    );
    client.run(&copy).await;
    for file in 1..80 {
        std::fs::copy(lake.join("0.parquet"), lake.join(format!("{file}.parquet"))).unwrap();
    }
    client
        .run(&format!(
            "CREATE EXTERNAL TABLE big STORED AS PARQUET LOCATION '{}'",
            lake.display()
        ))
        .await;
    for _ in 0..3 {
        assert_eq!(client.rows("SELECT max(n) FROM big").await, ["20000"]);
    }
    assert!(
        scan(&client, "f", small)
            .await
            .contains("row_groups_cached=1")
    );
    let bytes = client.rows("SELECT sum(bytes) FROM orthant.cache").await;
    assert!(
        (3 << 20..=4 << 20).contains(&bytes[0].parse::<u64>().unwrap()),
        "{bytes:?}"
    );

    client.run("UPDATE f SET v = 77 WHERE n = 1").await;
    assert_eq!(client.rows(small).await, ["77"]);
    client.run("CREATE ROLE guest; SET ROLE guest").await;
    assert_eq!(
        client.rows("SELECT count(*) FROM orthant.cache").await,
        ["0"]
    );
}

#[tokio::test]
async fn a_rollup_of_few_groups_is_made_from_its_finest_ones() {
    let (_server, client) = tables().await;
    let passes = async |sql: &str| {
        let plan = client.rows(&format!("EXPLAIN {sql}")).await;
        plan.iter()
            .filter(|line| line.contains("AggregateExec") && !line.contains("mode=Partial"))
            .count()
    };
    let calls = "count(*), count(t), sum(n), avg(a), max(t), sum(n) FILTER (WHERE a > 499), round(stddev(n), 6)";
    for filter in ["true", "n % 2 = 0"] {
        let rollup = format!(
            "SELECT b, v, GROUPING(b, v), {calls} FROM f WHERE {filter} GROUP BY ROLLUP (b, v) ORDER BY 1, 2"
        );
        let levels = [
            ("b, v, 0", "b, v"),
            ("b, NULL, 1", "b"),
            ("NULL, NULL, 3", "()"),
        ];
        let levels = levels.map(|(shown, keys)| {
            format!("SELECT {shown}, {calls} FROM f WHERE {filter} GROUP BY {keys}")
        });
        let union = format!("{} ORDER BY 1, 2", levels.join(" UNION ALL "));
        assert_eq!(client.rows(&rollup).await, client.rows(&union).await);
        assert_eq!(passes(&rollup).await, 2);
    }
    let none = "SELECT count(*), sum(n) FROM f WHERE random() > 2 GROUP BY CUBE (b, v)";
    assert_eq!(
        (client.rows(none).await, passes(none).await),
        (vec!["0|NULL".into()], 2)
    );
    assert_eq!(
        passes("SELECT count(*) FROM f GROUP BY ROLLUP (v, n)").await,
        1
    );
}
