//! The types that parameters take from their context, and binding them.

use itertools::Itertools;

use crate::harness::Server;

const TABLE: &str = "CREATE TABLE t (n int, amount numeric(12,2), name varchar(5), day date, at timestamptz);
                     INSERT INTO t VALUES (1, 1.50, 'a', '2024-01-01', NULL), (2, 2.25, 'b', '2024-01-02', NULL)";

#[tokio::test]
async fn parameters_take_types_from_their_context() {
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLE).await;
    for (sql, expected) in [
        ("SELECT $1, $2::int, $3 + 1.5", "text int4 numeric"),
        (
            "SELECT 1 FROM t WHERE amount > $1 AND name IN ($2, 'x') AND day BETWEEN $3 AND $4",
            "numeric text date date",
        ),
        (
            "SELECT at + $1, at - $2, coalesce(n, $3), lower($4) FROM t",
            "interval timestamptz int4 text",
        ),
        (
            "SELECT n FROM t WHERE $1 IS NULL OR n = $1 LIMIT $2 OFFSET $3",
            "int4 int8 int8",
        ),
        (
            "SELECT $1 UNION SELECT day FROM t WHERE n IN (SELECT n FROM t WHERE name LIKE $2)",
            "date text",
        ),
        (
            "INSERT INTO t VALUES ($1, $2, $3, $4, $5)",
            "int4 numeric varchar date timestamptz",
        ),
        ("INSERT INTO t (day, n) SELECT $1, $2", "date int4"),
    ] {
        let statement = client.prepare(sql).await.unwrap();
        assert_eq!(statement.params().iter().join(" "), expected, "{sql}");
    }
}

#[tokio::test]
async fn parameters_are_bound_in_every_clause() {
    let server = Server::start();
    let client = server.connect().await;
    client.run(TABLE).await;
    let sql = "SELECT n + $1, sum(n * $1) + max(n) OVER (ORDER BY n * $1) FROM t
               WHERE n >= (SELECT min(n) FROM t WHERE n >= $1)
               GROUP BY GROUPING SETS ((n + $1, n), (n)) ORDER BY 1, 2 LIMIT $2";
    let statement = client.prepare(sql).await.unwrap();
    for (n, expected) in [
        (1, [(Some(2), 2), (Some(3), 4)]),
        (2, [(Some(4), 6), (None, 6)]),
    ] {
        let rows = client.query(&statement, &[&n, &2i64]).await.unwrap();
        let rows: Vec<(Option<i32>, i64)> =
            rows.iter().map(|row| (row.get(0), row.get(1))).collect();
        assert_eq!(rows, expected);
    }
}

#[tokio::test]
async fn a_padded_parameter_equals_the_value_that_it_was_read_from() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE p (code char(4)); INSERT INTO p VALUES ('a'), ('b')")
        .await;
    for test in ["code = $1", "code IN ($1, 'x')"] {
        for code in ["a", "a   ", "a      "] {
            let sql = format!("SELECT code FROM p WHERE {test}");
            let row = client.query_one(&sql, &[&code]).await.unwrap();
            assert_eq!(row.get::<_, &str>(0), "a   ");
        }
    }
    let sql = "SELECT code FROM p WHERE code = ANY ($1)";
    let rows = client.query(sql, &[&vec!["a   ", "b"]]).await.unwrap();
    assert_eq!(rows.len(), 2);
}
