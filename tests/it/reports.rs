//! Reports for each store, from the first script through daily loads, late rows and a renamed category.

use serde_json::json;

use crate::access::new_user;
use crate::harness::{PASSWORD, Server};
use crate::http::Web;

const SETUP: &str = "
    CREATE TABLE stores (id int PRIMARY KEY, login text);
    CREATE TABLE products (id int PRIMARY KEY, category text);
    CREATE TABLE sales (id int PRIMARY KEY, day date NOT NULL, store_id int, product_id int, qty int DEFAULT 1);
    INSERT INTO stores VALUES (1, 'oslo'), (2, 'rome');
    INSERT INTO products VALUES (1, 'food'), (2, 'toys');
    INSERT INTO sales VALUES (1, '2026-01-30', 1, 1, 10), (2, '2026-01-31', 1, 2, 20), (3, '2026-01-31', 2, 2, 400);
    CREATE CUBE daily FROM sales JOIN products p ON product_id = p.id
        DIMENSIONS (store_id, day, category) MEASURES (sum(qty)) SEGMENT BY day WITH (auto_refresh = 'off');
    BUILD CUBE daily;
    CREATE VIEW report WITH (security_invoker) AS
        SELECT day, category, sum(qty) AS qty FROM sales JOIN products p ON product_id = p.id GROUP BY 1, 2;
    CREATE ROLE managers;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO managers;
    ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON sales USING (store_id = (SELECT id FROM stores WHERE login = current_user))";

const REPORT: &str = "SELECT category, sum(qty) FROM report GROUP BY 1 ORDER BY 1";

#[tokio::test]
async fn each_store_gets_its_own_report_as_the_days_go_by() {
    let server = Server::start();
    let admin = server.connect().await;
    admin.run(SETUP).await;
    let oslo = new_user(&server, &admin, "oslo").await;
    let rome = new_user(&server, &admin, "rome").await;
    admin.run("GRANT managers TO oslo, rome").await;
    let check = async |route: &str, of_oslo: &[&str], of_rome: &[&str]| {
        assert_eq!(oslo.routed(route, REPORT).await, of_oslo);
        assert_eq!(rome.routed(route, REPORT).await, of_rome);
    };
    let load = async |rows: &str| {
        let stage = "CREATE TEMP TABLE stage (LIKE sales INCLUDING ALL) ON COMMIT DROP";
        admin.run(&format!("BEGIN; {stage}")).await;
        admin
            .copy_in("COPY stage FROM STDIN CSV", rows)
            .await
            .unwrap();
        let upsert = "INSERT INTO sales SELECT * FROM stage ON CONFLICT (id) DO UPDATE SET qty = excluded.qty";
        admin.run(&format!("{upsert}; COMMIT")).await;
    };
    check("cube", &["food|10", "toys|20"], &["toys|400"]).await;

    // A new day, and a late row of the month before.
    load("4,2026-02-01,1,1,1\n5,2026-01-02,2,1,500\n").await;
    check("hybrid", &["food|11", "toys|20"], &["food|500", "toys|400"]).await;
    admin.run("BUILD CUBE daily").await;
    // A correction.
    load("4,2026-02-01,1,1,2\n").await;
    check("hybrid", &["food|12", "toys|20"], &["food|500", "toys|400"]).await;

    admin
        .run("UPDATE products SET category = 'games' WHERE id = 2; COMMIT; BUILD CUBE daily")
        .await;
    check("cube", &["food|12", "games|20"], &["food|500", "games|400"]).await;
    assert_eq!(
        admin.routed("cube", REPORT).await,
        ["food|512", "games|420"]
    );

    let web = Web::new(server.http_address).basic("oslo", PASSWORD);
    let file = web.post("/api/query", json!({"sql": REPORT, "format": "csv"}));
    assert_eq!(file.text(200), "category,sum\r\nfood,12\r\ngames,20\r\n");
}

#[tokio::test]
async fn a_view_can_read_as_whoever_asks() {
    let mut server = Server::start();
    server.connect().await.run(SETUP).await;
    server.restart();
    let admin = server.connect().await;
    let oslo = new_user(&server, &admin, "oslo").await;
    admin.run("CREATE VIEW total AS SELECT sum(qty) FROM report; GRANT SELECT ON total, report TO oslo").await;
    let total = "SELECT * FROM total";
    oslo.fails("42501", REPORT).await;
    oslo.fails("42501", total).await;
    admin.run("GRANT managers TO oslo").await;
    assert_eq!(oslo.same_as_raw(total).await, ["30"]);

    let options = "SELECT reloptions FROM pg_class WHERE relname = 'report'";
    assert_eq!(admin.rows(options).await, ["{security_invoker=true}"]);
    admin
        .run("ALTER VIEW report SET (security_invoker = off)")
        .await;
    assert_eq!(admin.rows(options).await, ["NULL"]);
    assert_eq!(oslo.same_as_raw(total).await, ["430"]);
    oslo.fails("42501", "ALTER VIEW report SET (security_invoker = on)")
        .await;
    admin
        .fails("22P02", "ALTER VIEW report SET (security_invoker = maybe)")
        .await;
    admin
        .fails(
            "0A000",
            "CREATE VIEW v WITH (check_option = local) AS SELECT 1",
        )
        .await;
}

#[tokio::test]
async fn like_copies_what_it_is_told_to() {
    let server = Server::start();
    let admin = server.connect().await;
    admin.run(SETUP).await;
    admin
        .run(
            "ALTER TABLE sales RENAME id TO sale_id;
            COMMENT ON COLUMN sales.qty IS 'pieces';
            CREATE TABLE bare (note text, LIKE sales, extra int);
            CREATE TABLE whole (LIKE sales INCLUDING ALL EXCLUDING COMMENTS);
            CREATE TABLE told (LIKE sales INCLUDING COMMENTS);
            CREATE TABLE of_view (LIKE report)",
        )
        .await;
    let twice = |table: &str| {
        format!("INSERT INTO {table} (sale_id, day) VALUES (1, '2026-01-01'), (1, '2026-01-01')")
    };
    admin.run(&twice("bare")).await;
    assert_eq!(
        admin.rows("SELECT DISTINCT * FROM bare").await,
        ["NULL|1|2026-01-01|NULL|NULL|NULL|NULL"]
    );
    admin
        .fails("23502", "INSERT INTO bare (sale_id) VALUES (1)")
        .await;
    admin.fails("23505", &twice("whole")).await;
    let one = "INSERT INTO whole VALUES (1, '2026-01-01') RETURNING qty";
    assert_eq!(admin.rows(one).await, ["1"]);
    let comments =
        "SELECT col_description('whole'::regclass, 5), col_description('told'::regclass, 5)";
    assert_eq!(admin.rows(comments).await, ["NULL|pieces"]);
    admin
        .fails("42701", "CREATE TABLE t (qty int, LIKE sales)")
        .await;
    admin.fails("42P01", "CREATE TABLE t (LIKE nothing)").await;
    let other = new_user(&server, &admin, "other").await;
    other
        .fails("42501", "CREATE TEMP TABLE t (LIKE sales)")
        .await;
}

#[tokio::test]
async fn a_build_commits_its_message_only_if_that_defines_the_cube() {
    let server = Server::start();
    let mut admin = server.connect().await;
    admin.run(SETUP).await;
    assert!(
        admin
            .notices()
            .iter()
            .any(|notice| notice.contains("have been committed"))
    );
    let alter = "ALTER CUBE daily ADD MEASURE max(qty); BUILD CUBE daily";
    admin
        .fails("25001", "DELETE FROM sales; BUILD CUBE daily")
        .await;
    admin.fails("25001", &format!("BEGIN; {alter}")).await;
    admin.run("ROLLBACK").await;

    let setting = "SELECT current_setting('TimeZone')";
    let script = format!("SET LOCAL TimeZone = 'Asia/Tokyo'; {alter}; {setting}");
    assert_eq!(admin.rows(&script).await, ["Asia/Tokyo"]);
    assert_eq!(admin.rows(setting).await, ["UTC"]);
    assert_eq!(
        admin.routed("cube", "SELECT max(qty) FROM sales").await,
        ["400"]
    );
}
