//! `RECOMMEND CUBES`.

use crate::harness::{Client, Server};

const TABLES: &str = "
    CREATE TABLE places AS SELECT n AS id, 'land ' || n % 3 AS \"Name\" FROM generate_series(0, 19) AS g(n);
    CREATE TABLE tags AS SELECT n % 5 AS kind, 'tag ' || n AS tag FROM generate_series(0, 9) AS g(n);
    CREATE TABLE trips AS SELECT n AS id, n % 21 AS origin, n % 17 AS target, n % 5 AS kind, n % 1000 AS rider,
        TIMESTAMP '2026-01-01' + n * INTERVAL '3 minutes' AS at, n % 100 AS fare, n % 7 AS tip
        FROM generate_series(1, 30000) AS g(n)";

async fn trips() -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLES).await;
    (server, client)
}

impl Client {
    /// Runs what is recommended, builds every cube, and returns the statements.
    async fn follow_advice(&self) -> Vec<String> {
        let advice = self.query("RECOMMEND CUBES", &[]).await.unwrap();
        assert!(
            advice.is_sorted_by(|a, b| a.get::<_, f64>("seconds_saved") >= b.get("seconds_saved"))
        );
        for row in &advice {
            assert!(row.get::<_, i64>("queries") > 0 && row.get::<_, i64>("estimated_bytes") > 0);
            self.run(row.get("ddl")).await;
        }
        for cube in self.rows("SELECT cube_name FROM orthant.cubes").await {
            self.run(&format!("BUILD CUBE {cube}")).await;
        }
        assert!(self.rows("RECOMMEND CUBES").await.is_empty());
        advice.iter().map(|row| row.get("ddl")).collect()
    }
}

#[tokio::test]
async fn recommended_cubes_answer_the_same_shapes_with_other_literals() {
    let (_server, client) = trips().await;
    assert!(client.rows("RECOMMEND CUBES").await.is_empty());
    let queries = |n: u32| {
        [
            format!(
                "SELECT a.\"Name\", b.\"Name\", avg(fare) FROM trips JOIN places a ON a.id = origin JOIN places b ON target = b.id WHERE kind = {n} GROUP BY 1, 2"
            ),
            format!(
                "SELECT p.\"Name\", sum(fare + tip) FROM trips LEFT JOIN places p ON p.id = origin WHERE at >= '2026-01-0{n}' GROUP BY 1"
            ),
            format!(
                "SELECT tag, max(tip) FROM trips JOIN tags USING (kind) WHERE origin < target AND tag <> 'tag {n}' GROUP BY 1"
            ),
            format!(
                "SELECT date_trunc('month', at), count(DISTINCT rider) FROM trips WHERE kind IN ({n}, 0) GROUP BY 1"
            ),
            "SELECT count(*), count(*) FILTER (WHERE fare > 50) FROM trips".into(),
        ]
    };
    let hopeless = [
        "SELECT id, sum(fare) FROM trips GROUP BY 1",
        "SELECT * FROM trips LIMIT 3",
        "SELECT sum(fare * random()) FROM trips",
        "SELECT kind, sum(fare / tip) FROM trips WHERE tip > 0 GROUP BY 1",
    ];
    for sql in queries(1).iter().map(String::as_str).chain(hopeless) {
        client.run(sql).await;
    }
    let advice = client.follow_advice().await;
    assert_eq!(advice.len(), 2, "{advice:#?}");
    for sql in queries(3) {
        client.routed("cube", &sql).await;
    }
    assert_eq!(client.route(hopeless[0]).await, "raw");
}

#[tokio::test]
async fn a_timestamp_that_instants_bound_is_kept_by_day() {
    let (_server, client) = trips().await;
    let queries = |day: u32| {
        let since = format!("at >= to_timestamp('2026-01-0{day}', 'YYYY-MM-DD')");
        [
            format!("SELECT date_trunc('week', at), sum(fare) FROM trips WHERE {since} GROUP BY 1"),
            format!("SELECT kind, sum(fare) FROM trips WHERE {since} GROUP BY 1"),
            format!("SELECT count(DISTINCT rider) FROM trips WHERE {since}"),
        ]
    };
    for sql in queries(5) {
        client.run(&sql).await;
    }
    client.follow_advice().await;
    for sql in queries(7) {
        client.routed("cube", &sql).await;
    }
}

#[tokio::test]
async fn a_cube_that_nearly_fits_is_altered() {
    let (_server, client) = trips().await;
    client
        .run(
            "CREATE CUBE k FROM trips DIMENSIONS (origin AS start, target) MEASURES (sum(fare))
        AGGREGATION GROUP (INCLUDES (start, target) MAX DIMENSIONS 1) WITH (base_cuboid = false)",
        )
        .await;
    client.run("BUILD CUBE k").await;
    let queries = [
        "SELECT origin, target, sum(fare) FROM trips GROUP BY 1, 2",
        "SELECT kind, sum(tip) FROM trips WHERE origin = 4 GROUP BY 1",
    ];
    for sql in queries {
        client.routed("raw", sql).await;
    }
    let advice = client.follow_advice().await;
    assert!(
        advice.len() == 1
            && advice[0]
                .split(";\n")
                .all(|ddl| ddl.starts_with("ALTER CUBE k ADD")),
        "{advice:#?}"
    );
    for sql in queries {
        client.routed("cube", sql).await;
    }
}

#[tokio::test]
async fn queries_that_no_longer_plan_are_passed_by() {
    let (_server, client) = trips().await;
    client
        .run("CREATE SCHEMA other; CREATE TABLE other.trips AS SELECT * FROM trips")
        .await;
    client
        .run("SELECT kind, sum(tip) FROM trips GROUP BY 1")
        .await;
    client.run("SET search_path = other").await;
    let sql = "SELECT kind, sum(fare) FROM trips WHERE origin = $1 GROUP BY 1";
    client.query(sql, &[&3]).await.unwrap();
    client
        .run("RESET search_path; ALTER TABLE trips DROP COLUMN tip")
        .await;
    let advice = client.follow_advice().await;
    assert!(
        advice.len() == 1 && advice[0].contains("FROM other.trips"),
        "{advice:#?}"
    );
    client
        .routed(
            "cube",
            "SELECT kind, sum(fare) FROM other.trips WHERE origin = 9 GROUP BY 1",
        )
        .await;
}
