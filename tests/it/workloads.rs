//! The benchmarks' own cubes and queries, on small data.

use crate::generate::server_with;
use crate::harness::{Client, Server};

/// Selects literals, named as the templates name them, that one fact row passes in every query.
const SSB_LITERALS: &str = "
    SELECT d_year AS year, d_year + 1 AS next_year, d_yearmonthnum AS month_number,
           d_yearmonth AS month_name, d_weeknuminyear AS week,
           lo_discount - 1 AS discount_low, lo_discount + 1 AS discount_high,
           lo_quantity + 1 AS quantity_limit, lo_quantity AS quantity_low, lo_quantity + 9 AS quantity_high,
           c_region AS region, c_nation AS nation, c_city AS city, s_city AS other_city,
           p_mfgr AS maker, 'MFGR#1' AS other_maker, p_category AS category,
           p_brand1 AS brand, p_brand1 AS brand_low, p_category || '9' AS brand_high
    FROM lineorder, dates, customer, supplier, part
    WHERE lo_orderdate = d_datekey AND lo_custkey = c_custkey AND lo_suppkey = s_suppkey
      AND lo_partkey = p_partkey AND c_nation = s_nation AND d_year < 1998
    ORDER BY lo_orderkey, lo_linenumber LIMIT 1";

/// The queries of a script, with each `{name}` replaced by that column of the row `literals` gives.
async fn fill(client: &Client, script: &str, literals: &str) -> Vec<String> {
    let row = client.query_one(literals, &[]).await.unwrap();
    let mut script = script.to_owned();
    for (index, column) in row.columns().iter().enumerate() {
        let literal = match row.try_get::<_, i32>(index) {
            Ok(number) => number.to_string(),
            Err(_) => format!("'{}'", row.get::<_, &str>(index)),
        };
        script = script.replace(&format!("{{{}}}", column.name()), &literal);
    }
    script
        .trim_end()
        .split_terminator(';')
        .map(str::to_owned)
        .collect()
}

/// Checks that each query is answered from a cube as from the raw tables, also after `kill -9`.
async fn assert_routed_and_equal(mut server: Server, queries: &[String]) {
    let client = server.connect().await;
    client.run("SET orthant.routing = off").await;
    let mut raw = Vec::new();
    for query in queries {
        let rows = client.rows(query).await;
        assert!(rows.iter().any(|row| row != "NULL"), "no rows: {query}");
        raw.push(rows);
    }
    for restart in [false, true] {
        if restart {
            server.restart();
        }
        let client = server.connect().await;
        for (query, raw) in queries.iter().zip(&raw) {
            let routes = client.rows(&format!("EXPLAIN CUBE {query}")).await;
            assert!(
                matches!(&routes[..], [route] if route.starts_with("cube|")),
                "{query}\n{routes:?}"
            );
            assert_eq!(&client.rows(query).await, raw, "{query}");
        }
    }
}

#[tokio::test]
async fn ssb_is_answered_from_its_cube() {
    let server = server_with("ssb").await;
    let client = server.connect().await;
    client
        .run(include_str!("../../benches/workloads/ssb-cube.sql"))
        .await;
    client.run("BUILD CUBE ssb").await;
    assert_eq!(
        client.rows("SELECT count(*) FROM orthant.cuboids").await,
        ["60"]
    );
    let script = include_str!("../../benches/workloads/ssb-queries.sql");
    let queries = fill(&client, script, SSB_LITERALS).await;
    assert_eq!(queries.len(), 13);
    assert_routed_and_equal(server, &queries).await;
}

#[tokio::test]
async fn shop_is_answered_from_its_cubes() {
    let server = server_with("shop").await;
    let client = server.connect().await;
    client
        .run(include_str!("../../benches/workloads/shop-cube.sql"))
        .await;
    client.run("BUILD CUBE shop").await;
    client.run("BUILD CUBE visitors").await;
    let script = include_str!("../../benches/workloads/shop-queries.sql");
    let queries = fill(&client, script, r#"SELECT 3 AS store, 17 AS "offset""#).await;
    assert_eq!(queries.len(), 3);
    assert_routed_and_equal(server, &queries).await;
}
