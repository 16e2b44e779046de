//! Each kind of statement, tried by a role that lacks what it needs.

use super::{TOTAL, new_user, shop};

/// Each statement, and the privileges on `sales` that it needs.
const BY_PRIVILEGE: &[(&str, &str)] = &[
    (TOTAL, "SELECT"),
    ("SELECT * FROM sales WHERE id = 1", "SELECT"),
    ("SELECT (SELECT count(*) FROM sales)", "SELECT"),
    ("SELECT 1; SELECT count(*) FROM sales", "SELECT"),
    ("EXPLAIN ANALYZE SELECT sum(qty) FROM sales", "SELECT"),
    ("EXPLAIN CUBE SELECT sum(qty) FROM sales", "SELECT"),
    (
        "DECLARE c CURSOR FOR SELECT * FROM sales; FETCH c; CLOSE c",
        "SELECT",
    ),
    (
        "PREPARE p AS SELECT * FROM sales; EXECUTE p; DEALLOCATE p",
        "SELECT",
    ),
    (
        "CREATE TEMP TABLE mine AS SELECT * FROM sales; DROP TABLE mine",
        "SELECT",
    ),
    (
        "CREATE TEMP VIEW mine AS SELECT * FROM sales; DROP VIEW mine",
        "SELECT",
    ),
    ("INSERT INTO sales (id) VALUES (9)", "INSERT"),
    (
        "INSERT INTO sales (id) VALUES (9) RETURNING id",
        "INSERT, SELECT",
    ),
    (
        "INSERT INTO sales (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET qty = 0",
        "INSERT, SELECT, UPDATE",
    ),
    ("UPDATE sales SET qty = 0", "UPDATE"),
    ("UPDATE sales SET qty = qty + 1", "UPDATE, SELECT"),
    ("DELETE FROM sales", "DELETE"),
    ("DELETE FROM sales WHERE qty > 100", "DELETE, SELECT"),
    ("TRUNCATE sales", "TRUNCATE"),
    ("ANALYZE sales", "MAINTAIN"),
];

const FOR_OWNERS: &[&str] = &[
    "ALTER TABLE sales ADD COLUMN x int",
    "ALTER TABLE sales RENAME TO x",
    "ALTER TABLE sales OWNER TO ann",
    "ALTER TABLE sales DISABLE ROW LEVEL SECURITY",
    "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-01-01'",
    "ALTER VIEW all_sales RENAME TO x",
    "ALTER SCHEMA public RENAME TO x",
    "ALTER SCHEMA public OWNER TO ann",
    "COMMENT ON TABLE sales IS 'x'",
    "COMMENT ON COLUMN sales.id IS 'x'",
    "COMMENT ON SCHEMA public IS 'x'",
    "CREATE OR REPLACE VIEW all_sales AS SELECT * FROM sales",
    "DROP TABLE sales CASCADE",
    "DROP VIEW all_sales",
    "DROP SCHEMA public CASCADE",
    "REFRESH TABLE sales",
    "GRANT SELECT ON sales TO PUBLIC",
    "GRANT SELECT ON ALL TABLES IN SCHEMA public TO ann",
    "REVOKE USAGE ON SCHEMA public FROM PUBLIC",
    "GRANT CREATE ON DATABASE orthant TO ann",
    "ALTER DEFAULT PRIVILEGES FOR ROLE admin GRANT SELECT ON TABLES TO ann",
    "CREATE POLICY p ON sales USING (true)",
    "ALTER POLICY p ON sales USING (true)",
    "DROP POLICY IF EXISTS p ON sales",
    "CREATE CUBE c FROM sales DIMENSIONS (day) MEASURES (sum(qty))",
    "EXPLAIN CREATE CUBE c FROM sales DIMENSIONS (day) MEASURES (sum(qty))",
    "ALTER CUBE shop DISABLE",
    "ALTER CUBE shop MERGE SEGMENTS",
    "ALTER CUBE shop DROP SEGMENT FROM '2026-01-01' TO '2026-02-01'",
    "BUILD CUBE shop FORCE",
    "BUILD CUBE shop IN BACKGROUND",
    "OPTIMIZE CUBE shop",
    "DROP CUBE shop",
    "CANCEL JOB 1",
    "RETRY JOB 1",
    "RECOMMEND CUBES",
    "CREATE SCHEMA s",
    "CREATE ROLE r",
    "ALTER ROLE ann SUPERUSER",
    "ALTER ROLE admin PASSWORD 'x'",
    "ALTER ROLE admin SET timezone = 'UTC'",
    "DROP ROLE admin",
    "GRANT admin TO ann",
    "GRANT pg_read_server_files TO ann",
    "REASSIGN OWNED BY pg_read_all_data TO ann",
    "DROP OWNED BY pg_read_all_data",
    "SET ROLE admin",
    "SELECT set_config('role', 'admin', false)",
];

#[tokio::test]
async fn each_statement_needs_its_privileges_with_warm_caches_and_after_a_revoke() {
    let (_server, admin, ann) = shop().await;
    for (sql, needed) in BY_PRIVILEGE {
        let undone = format!("BEGIN; {sql}; ROLLBACK");
        let denied = async || {
            ann.denied(&undone).await;
            ann.run("ROLLBACK").await;
        };
        admin.run(&undone).await;
        denied().await;
        for one in needed.split(", ") {
            admin.run(&format!("GRANT {needed} ON sales TO ann")).await;
            ann.run(&undone).await;
            admin.run(&format!("REVOKE {one} ON sales FROM ann")).await;
            admin.run(&undone).await;
            denied().await;
        }
        admin.run("REVOKE ALL ON sales FROM ann").await;
    }
    for sql in [
        "COPY sales FROM STDIN",
        "COPY sales TO STDOUT",
        "COPY (SELECT id FROM sales) TO STDOUT",
        "VACUUM sales",
    ] {
        ann.denied(sql).await;
    }
    for sql in [
        "CREATE TABLE t (a int)",
        "CREATE VIEW v AS SELECT 1",
        "SELECT * FROM all_sales",
    ] {
        ann.denied(sql).await;
    }
}

#[tokio::test]
async fn no_privilege_stands_in_for_ownership() {
    let (_server, admin, ann) = shop().await;
    admin
        .run("GRANT ALL ON sales, stores, all_sales TO ann; GRANT ALL ON SCHEMA public TO ann")
        .await;
    for sql in FOR_OWNERS {
        ann.denied(sql).await;
    }
    assert_eq!(ann.routed("cube", TOTAL).await, ["1203"]);
}

#[tokio::test]
async fn a_revoke_reaches_prepared_statements_and_old_snapshots() {
    let (_server, admin, ann) = shop().await;
    admin
        .run("CREATE ROLE readers; GRANT SELECT ON sales TO readers; GRANT readers TO ann")
        .await;
    let prepared = ann.prepare(TOTAL).await.unwrap();
    ann.query_one(&prepared, &[]).await.unwrap();
    ann.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sales")
        .await;
    admin
        .run("INSERT INTO sales (id, qty) VALUES (9, 9); CREATE ROLE other")
        .await;
    assert_eq!(ann.rows(TOTAL).await, ["1203"]);
    admin.run("REVOKE readers FROM ann").await;
    ann.denied(TOTAL).await;
    ann.run("ROLLBACK").await;
    let error = ann.query_one(&prepared, &[]).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "42501");
}

#[tokio::test]
async fn owners_share_what_they_make_and_it_lasts() {
    let (mut server, admin, ann) = shop().await;
    let bob = new_user(&server, &admin, "bob").await;
    admin.run("CREATE SCHEMA AUTHORIZATION ann").await;
    ann.run("ALTER DEFAULT PRIVILEGES IN SCHEMA ann GRANT SELECT ON TABLES TO bob")
        .await;
    ann.run("CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2), (3, 4)")
        .await;
    ann.run("CREATE CUBE own FROM t DIMENSIONS (a) MEASURES (sum(b))")
        .await;
    ann.run("BUILD CUBE own").await;
    let sum = "SELECT sum(b) FROM ann.t";
    bob.denied(sum).await;
    ann.run("GRANT USAGE ON SCHEMA ann TO bob").await;
    assert_eq!(bob.routed("cube", sum).await, ["6"]);
    ann.denied(
        "CREATE CUBE c FROM t JOIN stores ON a = store_id DIMENSIONS (city) MEASURES (sum(b))",
    )
    .await;
    ann.denied("CREATE TABLE f (s int REFERENCES stores NOT ENFORCED)")
        .await;
    ann.denied("ALTER TABLE t OWNER TO admin").await;

    server.restart();
    let admin = server.connect().await;
    let listed = "SELECT pg_get_userbyid(relowner), relacl FROM pg_class WHERE relname = 't'";
    assert_eq!(
        admin.rows(listed).await,
        ["ann|{ann=arwdDxtm/ann,bob=r/ann}"]
    );
    let asked = "SELECT has_table_privilege('bob', 'ann.t', 'select'), has_table_privilege('bob', 'ann.t', 'insert, update'),
        has_schema_privilege('bob', 'ann', 'create'), has_database_privilege('bob', 'orthant', 'connect'), pg_has_role('bob', 'ann', 'member')";
    assert_eq!(admin.rows(asked).await, ["t|f|f|t|f"]);
    admin.fails("2BP01", "DROP ROLE ann").await;
    admin
        .run("REASSIGN OWNED BY ann TO bob; DROP OWNED BY ann; DROP ROLE ann")
        .await;
    assert_eq!(admin.rows(listed).await, ["bob|NULL"]);
    admin.run("DROP OWNED BY bob CASCADE; DROP ROLE bob").await;
    assert!(admin.rows(listed).await.is_empty());
}

#[tokio::test]
async fn a_view_reads_as_its_owner() {
    let (_server, admin, ann) = shop().await;
    admin.run("CREATE VIEW first AS SELECT day, code, qty FROM sales WHERE store_id = 1; GRANT SELECT ON first TO ann").await;
    assert_eq!(
        ann.routed("cube", "SELECT sum(qty) FROM first WHERE code::int = 10")
            .await,
        ["1"]
    );
    admin
        .run("CREATE ROLE poor; ALTER VIEW first OWNER TO poor")
        .await;
    ann.denied("SELECT * FROM first").await;
}

#[tokio::test]
async fn files_need_a_privilege_and_an_allowed_path() {
    let (server, admin, ann) = shop().await;
    admin
        .run("GRANT ALL ON stores TO ann; GRANT CREATE ON SCHEMA public TO ann")
        .await;
    let file = server.allowed().join("a.csv");
    let [write, read] = ["TO", "FROM"].map(|way| {
        format!(
            "COPY stores {way} '{}' (FORMAT csv, HEADER)",
            file.display()
        )
    });
    let attach = format!(
        "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{}'",
        file.display()
    );
    ann.denied(&write).await;
    admin.run("GRANT pg_write_server_files TO ann").await;
    ann.run(&write).await;
    ann.denied(&read).await;
    ann.denied(&attach).await;
    admin
        .run("GRANT pg_read_server_files TO ann; DELETE FROM stores")
        .await;
    ann.run(&format!("{read}; {attach}")).await;
    assert_eq!(
        ann.rows("SELECT count(*) FROM e NATURAL JOIN stores").await,
        ["2"]
    );
    ann.denied(&write.replace("a.csv", "../a.csv")).await;
}
