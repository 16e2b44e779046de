//! Window functions over many batches, beside the same values from plain aggregates.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::harness::Server;

#[tokio::test]
async fn any_frame_has_the_aggregate_of_its_rows() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t AS SELECT n, n * 7 % 23 AS v, nullif(n % 4001, 5) AS p, n / 9000 AS peer,
                CASE WHEN n % 5 > 1 THEN n * 13 % 101 END AS x FROM generate_series(1, 28000) n;
            CREATE TABLE r AS SELECT *, (n - 1) / 4001 AS place FROM t",
        )
        .await;
    let mut random = StdRng::seed_from_u64(1);
    let arguments = [
        "sum(#x)",
        "count(#x)",
        "min(#x)",
        "max(#x)",
        "sum(#x::float8)",
        "max(#x::float8)",
        "avg(#x / 4.0)",
        "min(#x::text)",
        "sum(#v) FILTER (WHERE #x > 50)",
        "count(*) FILTER (WHERE #x < 50)",
        "bool_or(#x > 90)",
    ];
    // Each end, with what it asks of a row `b` in the frame of `a`.
    let starts = |key| {
        [
            ("UNBOUNDED PRECEDING", "true".to_owned()),
            ("2 PRECEDING", format!("b.{key} >= a.{key} - 2")),
            ("CURRENT ROW", format!("b.{key} >= a.{key}")),
            ("1 FOLLOWING", format!("b.{key} >= a.{key} + 1")),
        ]
    };
    let ends = |key| {
        [
            ("1 PRECEDING", format!("b.{key} <= a.{key} - 1")),
            ("CURRENT ROW", format!("b.{key} <= a.{key}")),
            ("2 FOLLOWING", format!("b.{key} <= a.{key} + 2")),
            ("UNBOUNDED FOLLOWING", "true".to_owned()),
        ]
    };
    for _ in 0..30 {
        let call = arguments.choose(&mut random).unwrap();
        let (units, key) = *[("ROWS", "place"), ("RANGE", "peer")]
            .choose(&mut random)
            .unwrap();
        let first = random.random_range(0..4usize);
        let last = random.random_range(first.saturating_sub(1)..4);
        let ((start, from), (end, to)) = (&starts(key)[first], &ends(key)[last]);
        let windowed = format!(
            "SELECT n, {} OVER (PARTITION BY p ORDER BY {key} {units} BETWEEN {start} AND {end}) FROM r ORDER BY n",
            call.replace('#', "")
        );
        let joined = format!(
            "SELECT a.n, {} FROM r a LEFT JOIN r b ON coalesce(a.p, 5) = coalesce(b.p, 5) AND {from} AND {to} GROUP BY 1 ORDER BY 1",
            call.replace('#', "b.")
        );
        let (rows, expected) = (client.rows(&windowed).await, client.rows(&joined).await);
        assert_eq!(rows.len(), 28000);
        assert_eq!(
            rows.iter().zip(&expected).find(|(a, b)| a != b),
            None,
            "{windowed}"
        );
    }
}

#[tokio::test]
async fn a_partition_that_outgrows_memory_is_done_a_row_at_a_time() {
    let server = Server::start_with(&["--memory-limit", "64MiB"]);
    let client = server.connect().await;
    let sql = "SELECT count(*), count(*) FILTER (WHERE s = (n::int8 * (n + 1) - first * (first - 1)) / 2 AND r = n - first + 1)
        FROM (SELECT n, CASE WHEN n < 20000 THEN greatest(n / 1000 * 1000, 1) ELSE 20000 END::int8 AS first,
                sum(n) OVER w AS s, rank() OVER w AS r
            FROM generate_series(1, 300000) n WINDOW w AS (PARTITION BY least(n / 1000, 20) ORDER BY n)) w";
    assert_eq!(client.rows(sql).await, ["300000|300000"]);
}
