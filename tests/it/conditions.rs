//! Random conditions, beside their values in three-valued logic.

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::harness::Server;

const VALUES: [Option<i32>; 5] = [Some(0), Some(1), Some(2), Some(3), None];

/// SQL, and its value in each row.
type Column<T> = (String, Vec<Option<T>>);

fn operand(random: &mut StdRng) -> Column<i32> {
    let rows = VALUES.into_iter().cartesian_product(VALUES);
    match random.random_range(0..12) {
        0 => ("b".into(), rows.map(|(_, b)| b).collect()),
        1 => ("NULL".into(), rows.map(|_| None).collect()),
        n => ((n % 4).to_string(), rows.map(|_| Some(n % 4)).collect()),
    }
}

fn not((sql, values): Column<bool>) -> Column<bool> {
    (
        format!("(NOT ({sql}))"),
        values.iter().map(|value| value.map(|own| !own)).collect(),
    )
}

fn or(a: Column<bool>, b: Column<bool>) -> Column<bool> {
    let either = |(a, b): (&Option<bool>, &Option<bool>)| match (a, b) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        _ => a.and(*b),
    };
    (
        format!("({} OR {})", a.0, b.0),
        a.1.iter().zip(&b.1).map(either).collect(),
    )
}

fn condition(random: &mut StdRng, depth: u32) -> Column<bool> {
    let equal = |(sql, values): &Column<i32>| {
        let rows = VALUES.into_iter().cartesian_product(VALUES).zip(values);
        (
            format!("a = {sql}"),
            rows.map(|((a, _), other)| Some(a? == (*other)?)).collect(),
        )
    };
    if depth == 0 {
        let items = (0..random.random_range(1..6))
            .map(|_| operand(random))
            .collect_vec();
        let (any, list) = (
            items.iter().map(equal).reduce(or).unwrap(),
            items.iter().map(|item| &item.0).join(", "),
        );
        return match random.random_range(0..5) {
            0 => any,
            1 | 2 => (format!("a IN ({list})"), any.1),
            _ => (format!("a NOT IN ({list})"), not(any).1),
        };
    }
    let depths = [depth - 1, random.random_range(0..depth)];
    let [a, b] = depths.map(|depth| condition(random, depth));
    let both = match random.random() {
        true => or(a, b),
        false => (format!("({} AND {})", a.0, b.0), not(or(not(a), not(b))).1),
    };
    match random.random_range(0..8) {
        0 => not(both),
        1 => (format!("({} = false)", both.0), not(both).1),
        2 => {
            let other = condition(random, 0);
            let chosen = other
                .1
                .iter()
                .zip(both.1)
                .map(|(&test, own)| if test == Some(true) { own } else { Some(false) });
            (
                format!("CASE WHEN {} THEN {} ELSE false END", other.0, both.0),
                chosen.collect(),
            )
        }
        _ => both,
    }
}

#[tokio::test]
async fn lists_of_values_combine_alike_on_every_route() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "SET orthant.result_cache = off;
            CREATE TABLE t AS SELECT nullif(n / 5, 4) AS a, nullif(n % 5, 4) AS b, 1::int8 << n AS bit FROM generate_series(0, 24) n;
            CREATE CUBE c FROM t DIMENSIONS (a, b) MEASURES (sum(bit)); BUILD CUBE c",
        )
        .await;
    let mut random = StdRng::seed_from_u64(1);
    for case in 0..150 {
        let (sql, values) = condition(&mut random, 1 + case % 3 / 2);
        let bits = |wanted| {
            values
                .iter()
                .positions(|&own| own == wanted)
                .map(|at| 1i64 << at)
                .sum::<i64>()
        };
        let filtered = format!("SELECT coalesce(sum(bit), 0) FROM t WHERE {sql}");
        let unknown = format!("SELECT coalesce(sum(bit) FILTER (WHERE ({sql}) IS NULL), 0) FROM t");
        for (query, wanted) in [(filtered, Some(true)), (unknown, None)] {
            // The second time, a raw plan is kept with its placeholders in.
            for routing in ["off", "off", "required"] {
                let rows = client
                    .rows(&format!("SET orthant.routing = {routing}; {query}"))
                    .await;
                assert_eq!(rows, [bits(wanted).to_string()], "{routing}: {query}");
            }
        }
    }
}

#[tokio::test]
async fn policies_with_lists_hide_the_same_rows_each_time() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t AS SELECT nullif(n, 0) AS a FROM generate_series(0, 3) n;
            CREATE USER reader; GRANT SELECT ON t TO reader; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
            CREATE POLICY p ON t USING (a NOT IN (current_setting('app.x')::int, 8));
            CREATE POLICY q ON t USING (a NOT IN (current_setting('app.y')::int, 9));
            SET ROLE reader; SET app.x = 1; SET app.y = 1; SET orthant.result_cache = off",
        )
        .await;
    for _ in 0..3 {
        assert_eq!(client.rows("SELECT a FROM t ORDER BY 1").await, ["2", "3"]);
    }
}

#[tokio::test]
async fn a_test_of_a_divisor_guards_the_division() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t AS SELECT n % 4 AS a, nullif(n % 3, 2) AS b, n FROM generate_series(1, 12) n;
            CREATE CUBE c FROM t DIMENSIONS (a, b) MEASURES (sum(n), sum(b)); BUILD CUBE c",
        )
        .await;
    for (sql, expected) in [
        (
            "SELECT count(*) FROM t WHERE b <> 0 AND a / b > 1",
            &["2"][..],
        ),
        ("SELECT count(*) FROM t WHERE a % b = 0 AND b > 0", &["4"]),
        (
            "SELECT count(*) FROM t WHERE coalesce(b, 0) <> 0 AND (a = 0 OR a / b / b > div(1, b))",
            &["3"],
        ),
        (
            "SELECT count(*) FROM t WHERE CASE WHEN b <> 0 THEN a / b > 1 ELSE false END",
            &["2"],
        ),
        ("SELECT count(*) FROM t WHERE b = 0 OR a / b > 1", &["6"]),
        (
            "SELECT b FROM t GROUP BY 1 HAVING sum(b) <> 0 AND sum(n) / sum(b) > 1",
            &["1"],
        ),
    ] {
        assert_eq!(client.routed("cube", sql).await, expected, "{sql}");
    }
    let unguarded = "SELECT count(*) FROM t WHERE a >= 0 AND a / b > 1";
    assert_eq!(client.error(unguarded).await.code().code(), "22012");
}
