//! `ANALYZE`, `EXPLAIN CREATE CUBE`, the choice of cuboids, and `OPTIMIZE CUBE`.

use itertools::Itertools;

use crate::harness::{Client, Server};

/// `country` follows from `city`, and the other dimensions are independent.
fn rows(from: u32, to: u32) -> String {
    let draw = |prime: u32, count: u32| format!("(n::int8 * n % {prime} * 7919 % {count})::int");
    format!(
        "SELECT DATE '2026-01-01' + n % 59 AS day, 'city ' || {city} AS city, {city} / 10 AS country, {} AS kind,
        {} AS item, nullif({}, 0) AS amount FROM generate_series({from}, {to}) AS g(n)",
        draw(999_983, 4),
        draw(1_000_003, 300),
        draw(1_000_033, 1000),
        city = draw(1_000_037, 40),
    )
}

const CUBE: &str = "CREATE CUBE k FROM t DIMENSIONS (day, city, country, kind, item) MEASURES (sum(amount), max(amount))";
const FREE: &str = "AGGREGATION GROUP (INCLUDES (day, city, country, kind, item))";
const CUBOIDS: &str = "SELECT dimensions FROM orthant.cuboids ORDER BY 1";
const BY_CITY: &str = "SELECT city, sum(amount) FROM t WHERE kind = 2 GROUP BY 1";

async fn facts(count: u32) -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(&format!("CREATE TABLE t AS {}", rows(1, count)))
        .await;
    (server, client)
}

impl Client {
    async fn number(&self, sql: &str) -> f64 {
        self.rows(sql).await[0].parse().unwrap()
    }

    async fn cuboid(&self, sql: &str) -> String {
        self.routed("cube", sql).await;
        self.rows(&format!("EXPLAIN CUBE {sql}")).await[0]
            .split('|')
            .nth(2)
            .unwrap()
            .into()
    }
}

#[tokio::test]
async fn analyze_fills_pg_stats() {
    let mut server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT n, n % 7 AS few, CASE WHEN n % 4 > 0 THEN 'ab' || n % 3 END AS word
        FROM generate_series(1, 1000) AS g(n); CREATE VIEW v AS SELECT 1; ANALYZE t (few), t (word)").await;
    let stats = "SELECT attname, null_frac, avg_width, round(n_distinct::numeric, 1) FROM pg_stats WHERE tablename = 't' ORDER BY 1";
    assert_eq!(client.rows(stats).await, ["few|0|4|7.0", "word|0.25|4|3.0"]);
    client.run("VACUUM ANALYZE").await;
    client.run("ALTER TABLE t RENAME COLUMN few TO week").await;
    server.restart();
    let mut client = server.connect().await;
    assert_eq!(
        client.rows(stats).await,
        ["n|0|4|-1.0", "week|0|4|7.0", "word|0.25|4|3.0"]
    );
    assert_eq!(
        client.error("ANALYZE t (missing)").await.code().code(),
        "42703"
    );
    assert_eq!(client.error("ANALYZE missing").await.code().code(), "42P01");
    client.run("ANALYZE VERBOSE v, t").await;
    assert_eq!(
        client.notices(),
        [
            "skipping \"v\", which is not a table",
            "analyzed \"t\": 1000 rows"
        ]
    );
}

#[tokio::test]
async fn estimates_are_within_twice_of_what_is_built() {
    let (_server, client) = facts(60_000).await;
    for rest in [FREE.to_owned(), "SEGMENT BY day".into()] {
        let estimates = client.rows(&format!("EXPLAIN {CUBE} {rest}")).await;
        assert!(client.rows("SELECT * FROM orthant.cubes").await.is_empty());
        assert!(estimates[0].contains("|item ("), "{estimates:?}");
        client.run(&format!("{CUBE} {rest}")).await;
        client.run("BUILD CUBE k").await;
        let built = client
            .rows("SELECT dimensions, row_count, bytes FROM orthant.cuboids")
            .await;
        assert_eq!(built.len(), estimates.len());
        for (estimate, built) in estimates.iter().sorted().zip(built.iter().sorted()) {
            let cells = estimate.split('|').zip(built.split('|')).skip(1);
            for (guess, truth) in cells {
                let ratio = guess.parse::<f64>().unwrap() / truth.parse::<f64>().unwrap();
                assert!((0.5..2.0).contains(&ratio), "{estimate} against {built}");
            }
        }
        client.run("DROP CUBE k").await;
    }
}

#[tokio::test]
async fn a_build_chooses_cuboids_within_the_budget() {
    let (_server, client) = facts(60_000).await;
    client.run(CUBE).await;
    client.run("BUILD CUBE k").await;
    let cuboid = client.cuboid(BY_CITY).await;
    assert!(
        cuboid.contains("country") && !cuboid.contains("item"),
        "{cuboid}"
    );
    let chosen = "SELECT coalesce(sum(bytes), 0) FROM orthant.cuboids WHERE dimensions <> 'day, city, country, kind, item'";
    assert!(client.number(chosen).await > 100_000.0);

    client
        .run("ALTER CUBE k SET (storage_budget = '40kB')")
        .await;
    client.run("BUILD CUBE k").await;
    assert!((1.0..60_000.0).contains(&client.number(chosen).await));
    client.cuboid(BY_CITY).await;
    assert_eq!(
        client
            .error("ALTER CUBE k SET (storage_budget = 'plenty')")
            .await
            .code()
            .code(),
        "22023"
    );
    client
        .run("ALTER CUBE k SET (storage_budget = '0', base_cuboid = false)")
        .await;
    assert!(
        client
            .error("BUILD CUBE k")
            .await
            .message()
            .contains("no cuboid")
    );
}

#[tokio::test]
async fn cuboids_are_chosen_again_as_the_table_grows() {
    let (_server, client) = facts(100).await;
    client.run(&format!("{CUBE} SEGMENT BY day")).await;
    client.run("BUILD CUBE k").await;
    assert_eq!(
        client.rows(CUBOIDS).await,
        ["day, city, country, kind, item"]
    );
    client
        .run(&format!("INSERT INTO t {}", rows(101, 30_000)))
        .await;
    client.run("BUILD CUBE k").await;
    assert!(!client.cuboid(BY_CITY).await.contains("item"));
    let chosen = client.rows(CUBOIDS).await;
    client.run("ALTER CUBE k ADD MEASURE min(amount)").await;
    client
        .run(&format!("INSERT INTO t {}", rows(30_001, 31_000)))
        .await;
    client.run("BUILD CUBE k").await;
    assert_eq!(client.rows(CUBOIDS).await, chosen);
    client.run("ALTER CUBE k DROP DIMENSION country").await;
    client.run("BUILD CUBE k").await;
    assert!(!client.cuboid(BY_CITY).await.contains("item"));
}

#[tokio::test]
async fn optimize_keeps_what_the_log_asks_for_and_sorts_it_by_its_filters() {
    let (mut server, mut client) = facts(30_000).await;
    client.run(&format!("{CUBE} {FREE} SEGMENT BY day")).await;
    client.run("BUILD CUBE k").await;
    client.run("OPTIMIZE CUBE k").await;
    assert!(client.notices().last().unwrap().contains("stays as it is"));
    assert_eq!(client.rows(CUBOIDS).await.len(), 31);

    let trend =
        "SELECT day, max(amount) FROM t WHERE day > '2026-01-20' AND item IN (7, 8) GROUP BY 1";
    for sql in [BY_CITY, trend] {
        client.run(sql).await;
    }
    client.run("OPTIMIZE CUBE k").await;
    let notices = client.notices();
    assert!(
        notices.iter().all(|notice| !notice.contains("fact row")),
        "{notices:?}"
    );
    server.restart();
    let client = server.connect().await;
    assert_eq!(
        client.rows(CUBOIDS).await,
        ["day, city, country, kind, item", "item, day", "kind, city"]
    );
    assert_eq!(client.cuboid(trend).await, "item, day");
    client
        .cuboid("SELECT country, count(*) FROM t GROUP BY 1")
        .await;

    client
        .run("ALTER CUBE k ADD AGGREGATION GROUP (INCLUDES (country))")
        .await;
    client
        .run(&format!("INSERT INTO t {}", rows(30_001, 30_100)))
        .await;
    client.run("BUILD CUBE k").await;
    assert_eq!(client.rows(CUBOIDS).await.len(), 4);
    assert_eq!(client.cuboid(BY_CITY).await, "kind, city");
}

#[tokio::test]
async fn optimize_adds_from_the_facts_but_never_takes_from_sealed_segments() {
    let (_server, client) = facts(30_000).await;
    let groups = "AGGREGATION GROUP (INCLUDES (day, city, country)) AGGREGATION GROUP (INCLUDES (kind, item))";
    client
        .run(&format!(
            "{CUBE} {groups} SEGMENT BY day WITH (base_cuboid = false)"
        ))
        .await;
    client.run("BUILD CUBE k").await;
    let (old, recent) = (
        "SELECT kind, item, sum(amount) FROM t GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT city, sum(amount) FROM t WHERE kind = 2 AND day >= '2026-02-01' GROUP BY 1",
    );
    let before = client.rows(&format!("{old} LIMIT 50")).await;
    client
        .run("ALTER TABLE t EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    client.routed("raw", recent).await;
    let job = client.rows("OPTIMIZE CUBE k IN BACKGROUND").await.remove(0);
    client
        .wait_for(
            &format!("SELECT kind, state FROM orthant.jobs WHERE job_id = {job}"),
            &["optimize|succeeded"],
        )
        .await;
    assert_eq!(client.cuboid(recent).await, "kind, day, city");
    assert_eq!(
        client.rows(CUBOIDS).await,
        ["day, city, country", "kind, day, city", "kind, item"]
    );
    assert_eq!(client.rows(&format!("{old} LIMIT 50")).await, before);
    assert_eq!(
        client
            .rows("SELECT count(*) FROM t WHERE country >= 0 AND day > '2025-01-01'")
            .await,
        ["30000"]
    );
}

#[tokio::test]
async fn a_sealed_segment_still_answers_through_a_finer_period() {
    let (_server, client) = facts(30_000).await;
    client.run("CREATE CUBE k FROM t DIMENSIONS (day, date_trunc('month', day) AS month, item) MEASURES (sum(amount))
        AGGREGATION GROUP (INCLUDES (day, item) JOINT (day, item)) AGGREGATION GROUP (INCLUDES (month))
        SEGMENT BY day WITH (base_cuboid = false)").await;
    client.run("BUILD CUBE k").await;
    let sql =
        "SELECT date_trunc('month', day), item, sum(amount) FROM t GROUP BY 1, 2 ORDER BY 1, 2";
    let before = client.routed("cube", sql).await;
    client
        .run("ALTER TABLE t EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    client
        .run("ALTER CUBE k ADD AGGREGATION GROUP (INCLUDES (month, item) JOINT (month, item))")
        .await;
    for statement in ["BUILD CUBE k", "OPTIMIZE CUBE k"] {
        client.run(statement).await;
        assert_eq!(client.rows(sql).await, before);
    }
}

#[tokio::test]
async fn rows_do_not_expire_while_a_dimension_is_in_no_cuboid() {
    let (_server, client) = facts(3000).await;
    client
        .run(&format!("{CUBE} SEGMENT BY day WITH (base_cuboid = false)"))
        .await;
    client.run(BY_CITY).await;
    client.run("OPTIMIZE CUBE k").await;
    client.run("BUILD CUBE k").await;
    assert_eq!(client.rows(CUBOIDS).await, ["kind, city"]);
    let expire = "ALTER TABLE t EXPIRE ROWS BEFORE '2026-02-01'";
    assert!(
        client
            .error(expire)
            .await
            .message()
            .contains("would be lost")
    );
    client.run("ALTER CUBE k SET (base_cuboid = true)").await;
    client.run(expire).await;
    assert_eq!(
        client
            .rows("SELECT count(DISTINCT item) > 200, count(*) FROM t")
            .await,
        ["t|3000"]
    );
}
