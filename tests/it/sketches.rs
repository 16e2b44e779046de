//! The error of the approximate aggregates, measured on seeded data.

use std::collections::HashMap;
use std::fmt::Write;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::harness::{Client, Server};

/// Loads `t (g, x)` in two commits, so that sketches are merged across files.
async fn load(server: &Server, rows: &[(usize, i64)]) -> Client {
    let client = server.connect().await;
    client.run("CREATE TABLE t (g int, x bigint)").await;
    for half in rows.chunks(rows.len().div_ceil(2)) {
        let mut text = String::new();
        for (group, value) in half {
            writeln!(text, "{group}\t{value}").unwrap();
        }
        client.copy_in("COPY t FROM STDIN", text).await.unwrap();
    }
    client
}

fn numbers(row: &str) -> Vec<f64> {
    row.split('|').map(|cell| cell.parse().unwrap()).collect()
}

#[tokio::test]
async fn distinct_counts_are_within_three_standard_errors() {
    let mut random = StdRng::seed_from_u64(1);
    let sizes = [
        1, 10, 100, 1_000, 5_000, 10_000, 20_000, 40_000, 80_000, 160_000,
    ];
    let groups = sizes
        .iter()
        .enumerate()
        .flat_map(|(group, size)| vec![group; *size]);
    let rows = groups.map(|group| (group, random.random())).collect_vec();
    let server = Server::start();
    let client = load(&server, &rows).await;

    let sql = "SELECT approx_count_distinct(x), approx_count_distinct(x::text) FROM t GROUP BY g ORDER BY g";
    let estimates = client.rows(sql).await;
    for (row, size) in estimates.iter().zip_eq(sizes) {
        for estimate in numbers(row) {
            let error = (estimate / size as f64 - 1.0).abs();
            println!("{size} distinct values: off by {:.2}%", error * 100.0);
            assert!(
                error <= if size <= 100 { 0.0 } else { 0.025 },
                "{estimate} for {size}"
            );
        }
    }
    let twice =
        "(SELECT * FROM t UNION ALL SELECT * FROM (SELECT * FROM t ORDER BY x LIMIT 99999) s) t";
    assert_eq!(
        client
            .rows(&sql.replace("FROM t", &format!("FROM {twice}")))
            .await,
        estimates
    );
}

#[tokio::test]
async fn percentiles_are_within_one_percent() {
    let mut random = StdRng::seed_from_u64(2);
    let mut value =
        || (random.random_range(0.0..25.0_f64).exp() as i64) * random.random_range(-1..=8);
    let rows = (0..50_001).map(|_| (0, value())).collect_vec();
    let server = Server::start();
    let client = load(&server, &rows).await;

    let sorted = rows.iter().map(|row| row.1).sorted().collect_vec();
    let fractions = [0.0, 0.01, 0.15, 0.25, 0.5, 0.9, 0.99, 0.999, 1.0];
    let calls = fractions
        .iter()
        .map(|p| format!("approx_percentile(x, {p})"))
        .join(", ");
    let estimates = numbers(&client.rows(&format!("SELECT {calls} FROM t")).await[0]);
    for (estimate, fraction) in estimates.into_iter().zip_eq(fractions) {
        let exact = sorted[(fraction * 50_000.0) as usize] as f64;
        println!("percentile {fraction}: {estimate} for {exact}");
        assert!(
            (estimate - exact).abs() <= 0.01 * exact.abs(),
            "{estimate} for {exact}"
        );
    }
}

#[tokio::test]
async fn top_weights_are_within_a_thousandth_of_the_total() {
    let mut random = StdRng::seed_from_u64(3);
    // A few keys are heavy, and there are many more light ones than the sketch holds.
    let mut row = || {
        (
            random.random_range(0.0..13.0_f64).exp() as usize,
            random.random_range(1..100),
        )
    };
    let rows = (0..100_000).map(|_| row()).collect_vec();
    let server = Server::start();
    let client = load(&server, &rows).await;

    let exact: HashMap<_, _> = rows.iter().copied().into_grouping_map().sum();
    let total: i64 = exact.values().sum();
    let heaviest = exact.iter().sorted_by_key(|(_, weight)| -**weight).take(10);
    let answer = client.rows("SELECT approx_top_n(g, x, 10) FROM t").await;
    let answer: Vec<serde_json::Value> = serde_json::from_str(&answer[0]).unwrap();
    for (entry, (key, weight)) in answer.iter().zip_eq(heaviest) {
        let excess = entry["weight"].as_i64().unwrap() - weight;
        println!(
            "key {key} of {}: {excess} too high, of {total} in all",
            exact.len()
        );
        assert_eq!(entry["key"], *key);
        assert!((0..=total / 1000).contains(&excess), "{entry} for {weight}");
    }
}

#[tokio::test]
async fn few_values_give_exact_answers() {
    let server = Server::start();
    let client = server.connect().await;
    let sql = r#"SELECT approx_count_distinct(k), approx_percentile(w, 1), approx_top_n(k, w, 2)
                 FROM (VALUES ('a"', 1.25), ('b', 2), ('a"', 3), ('c', 0.5), (NULL, 9), ('c', NULL)) v(k, w)"#;
    let top = r#"[{"key": "a\"", "weight": 4.25}, {"key": "b", "weight": 2.00}]"#;
    assert_eq!(client.rows(sql).await, [format!("3|9|{top}")]);
    assert_eq!(
        client.rows(&format!("{sql} WHERE false")).await,
        ["0|NULL|[]"]
    );
}
