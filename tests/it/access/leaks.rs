//! Nothing tells a role of the rows that it may not read.

use itertools::{Itertools, iproduct};

use super::{TOTAL, shop, shop_with_policy};
use crate::harness::{Client, PASSWORD};

/// Each has a condition that fails for a row of store 2, and gives 1 for store 1.
const PROBES: &[&str] = &[
    "SELECT sum(qty) FROM sales WHERE code::int = 10",
    "SELECT qty FROM sales WHERE code::int = 10",
    "SELECT sum(qty) FROM sales WHERE 1 / (store_id - 2) < 0 AND code = '10'",
    "SELECT sum(qty) FROM sales WHERE code::int + store_id = 11",
    "SELECT count(*) FROM sales WHERE 10 / (qty - 400) = 0 AND id = 1",
    "SELECT sum(qty) FROM sales GROUP BY code HAVING code::int = 10",
    "SELECT q FROM (SELECT code::int AS c, sum(qty) AS q FROM sales GROUP BY 1) t WHERE c = 10",
    "SELECT q FROM (SELECT code, sum(qty) AS q FROM sales GROUP BY 1) t JOIN (VALUES (10)) v(n) ON code::int = n",
    "SELECT sum(qty) FROM sales JOIN (VALUES (10)) v(n) ON code::int = n",
    "SELECT count(n) FROM sales LEFT JOIN (VALUES (10)) v(n) ON code::int = n",
    "SELECT sum(qty) FROM stores s LEFT JOIN sales f ON f.store_id = s.store_id AND code::int = 10",
    "SELECT sum(qty) FROM sales JOIN stores USING (store_id) WHERE code::int + length(city) = 14",
    "SELECT count(*) FROM stores s WHERE EXISTS (SELECT FROM sales WHERE store_id = s.store_id AND code::int = 10)",
    "SELECT qty FROM sales ORDER BY code::int LIMIT 1",
    "SELECT sum(qty) FROM mine WHERE code::int = 10",
    "SELECT sum(qty) FROM probe",
];

#[tokio::test]
async fn no_condition_meets_a_hidden_row() {
    let (_server, admin, ann) = shop_with_policy().await;
    admin.run("CREATE SCHEMA AUTHORIZATION ann; CREATE VIEW mine AS SELECT * FROM sales WHERE store_id = 1; GRANT SELECT ON mine TO ann").await;
    ann.run("CREATE VIEW probe AS SELECT * FROM sales WHERE code::int = 10")
        .await;
    let policies = [
        "store_id = current_setting('app.store')::int",
        "store_id % 2 = 1",
        "store_id = 1 OR day > '2030-01-01'",
        "store_id IN (SELECT store_id FROM stores WHERE city = 'Oslo')",
        "EXISTS (SELECT FROM stores s WHERE s.store_id = sales.store_id AND city = 'Oslo')",
        "qty < 100",
    ];
    let late = [
        "SELECT 1",
        "INSERT INTO sales VALUES (5, '2026-01-05', 2, 'secret', 400)",
    ];
    for change in late {
        admin.run(change).await;
        for (policy, sql) in iproduct!(policies, PROBES) {
            if sql == &PROBES[0] {
                admin
                    .run(&format!("ALTER POLICY own ON sales USING ({policy})"))
                    .await;
            }
            assert_eq!(ann.same_as_raw(sql).await, ["1"], "{policy}: {sql}");
        }
        for policy in &policies[..4] {
            admin
                .run(&format!("ALTER POLICY own ON sales USING ({policy})"))
                .await;
            assert_ne!(ann.route(PROBES[0]).await, "raw", "{policy}");
        }
    }
}

/// Every cell of every relation of the server's own.
async fn system_views(client: &Client) -> Vec<(String, String)> {
    let listed = "SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname IN ('pg_catalog', 'information_schema', 'orthant')";
    let mut all = Vec::new();
    for name in client.rows(listed).await {
        let rows = client.rows(&format!("SELECT * FROM {name}")).await;
        all.push((name, rows.join("\n")));
    }
    assert!(all.len() > 50);
    all
}

#[tokio::test]
async fn system_views_show_nothing_of_hidden_rows_or_passwords() {
    let (_server, admin, ann) = shop().await;
    admin
        .run("ANALYZE; SELECT 'secret', qty FROM sales; ALTER ROLE admin SET app.key = 'secret'")
        .await;
    let facts = [
        "SELECT count(*) FROM pg_stats WHERE tablename = 'sales'",
        "SELECT count(*) FROM pg_class WHERE relname LIKE 'sales%' AND reltuples >= 0",
        "SELECT count(n_live_tup) FROM pg_stat_user_tables WHERE relname = 'sales'",
        "SELECT count(pg_total_relation_size('sales'))",
        "SELECT count(*) FROM orthant.cubes",
        "SELECT count(*) FROM orthant.cuboids",
        "SELECT count(*) FROM orthant.segments",
    ];
    for (change, is_revealed) in [
        ("SELECT 1", false),
        ("GRANT SELECT ON sales, stores TO ann", true),
        ("ALTER TABLE sales ENABLE ROW LEVEL SECURITY", false),
        ("ALTER TABLE sales DISABLE ROW LEVEL SECURITY", true),
        ("REVOKE SELECT ON sales, stores FROM ann", false),
    ] {
        admin.run(change).await;
        for sql in facts {
            assert_ne!(admin.rows(sql).await, ["0"], "{sql}");
            assert_eq!(ann.rows(sql).await != ["0"], is_revealed, "{change}: {sql}");
        }
        for sql in [
            "orthant.jobs",
            "orthant.query_log WHERE user_name <> 'ann'",
            "orthant.query_shapes WHERE user_name <> 'ann'",
        ] {
            assert!(
                ann.rows(&format!("SELECT * FROM {sql}")).await.is_empty(),
                "{sql}"
            );
        }
    }
    assert_eq!(ann.rows("SELECT pg_database_size('orthant')").await, ["0"]);
    for (name, cells) in system_views(&admin).await {
        assert!(
            !cells.contains(PASSWORD) && !cells.contains("SCRAM-"),
            "{name}"
        );
    }
    for (name, cells) in system_views(&ann).await {
        assert!(
            !cells.to_lowercase().contains("secret") && !cells.contains("1999-12"),
            "{name}: {cells}"
        );
    }
    let browsed = "SELECT table_name FROM information_schema.columns WHERE table_schema = 'public'";
    assert!(ann.rows(browsed).await.is_empty());
}

#[tokio::test]
async fn plans_reasons_and_errors_show_nothing_of_hidden_rows() {
    let (server, admin, ann) = shop_with_policy().await;
    admin.run("GRANT UPDATE ON sales TO ann; INSERT INTO sales VALUES (5, '1999-12-02', 2, 'secret', 1)").await;
    let mut said = Vec::new();
    for explain in ["EXPLAIN CUBE", "EXPLAIN VERBOSE", "EXPLAIN ANALYZE"] {
        said.extend(ann.rows(&format!("{explain} {TOTAL}")).await);
    }
    ann.run(TOTAL).await;
    let reasons = "SELECT reason FROM orthant.query_log WHERE user_name = 'ann'";
    assert!(admin.rows(reasons).await[0].contains("1999-12"));
    said.extend(ann.rows(reasons).await);
    said.push(format!(
        "{:?}",
        ann.error("UPDATE sales SET id = 3 WHERE id = 1")
            .await
            .detail()
    ));

    let file = server.allowed().join("e.csv");
    std::fs::write(&file, "store_id\n1\n").unwrap();
    admin
        .run(&format!(
            "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{}'; GRANT SELECT ON e TO ann;
        ALTER TABLE e ENABLE ROW LEVEL SECURITY",
            file.display()
        ))
        .await;
    std::fs::write(&file, "store_id\n1\nsecret\n").unwrap();
    assert!(format!("{:?}", admin.error("SELECT * FROM e").await).contains("secret"));
    said.push(format!("{:?}", ann.error("SELECT * FROM e").await));

    let said = said.into_iter().join("\n");
    for telling in ["1999", "secret", "rows=", "parquet", "(id)"] {
        assert!(!said.contains(telling), "{telling} in {said}");
    }
}

#[tokio::test]
async fn what_a_view_computes_meets_only_its_own_rows() {
    let (_server, admin, ann) = shop().await;
    admin
        .run(
            "CREATE VIEW numbers AS SELECT code::int AS n, qty FROM sales WHERE store_id = 1;
        CREATE VIEW totals AS SELECT code::int AS n, sum(qty) AS qty FROM sales WHERE store_id % 2 = 1 GROUP BY 1;
        CREATE VIEW oslo AS SELECT f.* FROM stores s LEFT JOIN sales f ON f.store_id = s.store_id WHERE s.city = 'Oslo';
        GRANT SELECT ON numbers, totals, oslo TO ann",
        )
        .await;
    for sql in [
        "SELECT qty FROM numbers WHERE n = 10",
        "SELECT sum(qty) FROM numbers WHERE n = 10",
        "SELECT qty FROM totals WHERE n = 10",
        "SELECT min(code::int) - 9 FROM oslo",
        "SELECT sum(qty) FILTER (WHERE code::int = 10) FROM oslo",
    ] {
        assert_eq!(ann.same_as_raw(sql).await, ["1"], "{sql}");
    }
}

#[tokio::test]
async fn a_policy_of_ones_own_does_not_rank_with_anothers() {
    let (_server, admin, ann) = shop_with_policy().await;
    admin.run("CREATE SCHEMA AUTHORIZATION ann; INSERT INTO sales VALUES (5, '2026-01-05', 2, 'secret', 400)").await;
    ann.run(
        "CREATE TABLE k (code text); INSERT INTO k VALUES ('10');
        CREATE POLICY p ON k USING (code::int = 10);
        ALTER TABLE k ENABLE ROW LEVEL SECURITY; ALTER TABLE k FORCE ROW LEVEL SECURITY",
    )
    .await;
    for from in ["sales JOIN k", "k JOIN sales"] {
        let sql = format!("SELECT sum(qty) FROM {from} USING (code)");
        assert_eq!(ann.same_as_raw(&sql).await, ["1"]);
    }
    ann.denied("ALTER SCHEMA ann RENAME TO admin").await;
}

#[tokio::test]
async fn a_grant_does_not_reach_an_older_definition() {
    let (_server, admin, ann) = shop().await;
    ann.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    admin.run("CREATE OR REPLACE VIEW all_sales AS SELECT * FROM sales WHERE store_id = 1; GRANT SELECT ON all_sales TO ann").await;
    ann.denied("SELECT count(*) FROM all_sales").await;
    ann.run("ROLLBACK").await;
    assert_eq!(ann.rows("SELECT count(*) FROM all_sales").await, ["2"]);
}
