//! Which rows a role sees and may write.

use super::{TOTAL, new_user, shop, shop_with_policy};

#[tokio::test]
async fn one_login_serves_many_stores_from_the_cube() {
    let (_server, admin, ann) = shop_with_policy().await;
    let by_city = "SELECT city, sum(qty) FROM sales JOIN stores USING (store_id) WHERE day >= '2026-01-01' GROUP BY 1";
    for _ in 0..2 {
        for (store, total, city) in [
            ("1", "3", &["Oslo|3"][..]),
            ("2", "1200", &["Secretville|400"]),
            ("3", "NULL", &[]),
        ] {
            ann.execute("SELECT set_config('app.store', $1, false)", &[&store])
                .await
                .unwrap();
            assert_eq!(ann.routed("cube", TOTAL).await, [total]);
            assert_eq!(ann.routed("cube", by_city).await, city);
        }
    }
    assert_eq!(
        ann.rows(&format!("SET LOCAL app.store = 1; {TOTAL}")).await,
        ["3"]
    );
    assert_eq!(ann.rows("SHOW app.store").await, ["3"]);
    admin.run("INSERT INTO sales VALUES (5, '2026-01-07', 1, '30', 4), (6, '2026-01-07', 2, 'secret', 1600)").await;
    ann.run("SET app.store = 1").await;
    assert_eq!(ann.routed("hybrid", TOTAL).await, ["7"]);
    ann.run("DISCARD ALL").await;
    ann.fails("42704", TOTAL).await;
    ann.run("SET app.store = 1; SET row_security = off").await;
    ann.denied(TOTAL).await;
}

#[tokio::test]
async fn logins_that_share_a_plan_do_not_share_rows() {
    let (server, admin, ann) = shop().await;
    let secret = new_user(&server, &admin, "secret").await;
    admin
        .run("GRANT SELECT ON sales TO PUBLIC; ALTER TABLE sales ENABLE ROW LEVEL SECURITY")
        .await;
    assert_eq!(ann.routed("cube", TOTAL).await, ["NULL"]);
    admin
        .run("CREATE POLICY own ON sales USING (code = current_user)")
        .await;
    for _ in 0..2 {
        assert_eq!(secret.routed("cube", TOTAL).await, ["400"]);
        assert_eq!(ann.routed("cube", TOTAL).await, ["NULL"]);
    }
    admin
        .run("CREATE POLICY recent ON sales TO ann USING (day >= '2026-01-01')")
        .await;
    assert_eq!(ann.routed("cube", TOTAL).await, ["403"]);
    admin
        .run("CREATE POLICY first ON sales AS RESTRICTIVE USING (store_id = 1)")
        .await;
    assert_eq!(ann.routed("cube", TOTAL).await, ["3"]);
    assert_eq!(secret.routed("cube", TOTAL).await, ["NULL"]);
    admin
        .run("ALTER POLICY first ON sales TO ann; ALTER ROLE ann BYPASSRLS")
        .await;
    assert_eq!(ann.routed("cube", TOTAL).await, ["1203"]);
    assert_eq!(secret.routed("cube", TOTAL).await, ["400"]);
    let listed = "SELECT policyname, permissive, roles, cmd, qual FROM pg_policies WHERE policyname = 'first'";
    assert_eq!(
        ann.rows(listed).await,
        ["first|RESTRICTIVE|{ann}|ALL|(store_id = 1)"]
    );
}

#[tokio::test]
async fn a_policy_keeps_its_meaning_and_what_it_reads() {
    let (mut server, admin, ann) = shop().await;
    admin.run("CREATE TABLE members (login text, store int); INSERT INTO members VALUES ('ann', 1);
        GRANT SELECT ON sales, members TO ann; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON sales USING (sales.store_id IN (SELECT store FROM members WHERE login = current_user))").await;
    ann.run("CREATE TEMP TABLE members AS SELECT 'ann' AS login, 2 AS store")
        .await;
    assert_eq!(ann.routed("cube", TOTAL).await, ["3"]);
    admin.run("ALTER TABLE members RENAME store TO s; ALTER TABLE members RENAME TO staff; ALTER TABLE sales RENAME store_id TO shop").await;
    admin.fails("2BP01", "DROP TABLE staff").await;
    admin
        .fails("2BP01", "ALTER TABLE staff DROP COLUMN s")
        .await;

    server.restart();
    let admin = server.connect().await;
    admin.run("SET ROLE ann").await;
    assert_eq!(admin.routed("cube", TOTAL).await, ["3"]);
    admin
        .run("RESET ROLE; DROP TABLE staff CASCADE; SET ROLE ann")
        .await;
    assert_eq!(admin.rows(TOTAL).await, ["NULL"]);
    admin.run("RESET ROLE; CREATE POLICY endless ON sales USING (id IN (SELECT id FROM sales)); SET ROLE ann").await;
    admin.fails("54001", TOTAL).await;
}

#[tokio::test]
async fn writes_stay_within_the_policy() {
    let (_server, admin, ann) = shop_with_policy().await;
    admin.run("GRANT ALL ON sales TO ann").await;
    for sql in [
        "INSERT INTO sales (id, store_id) VALUES (5, 1), (6, 2)",
        "INSERT INTO sales (id) VALUES (5)",
        "INSERT INTO sales (id, store_id) SELECT id + 10, 2 FROM sales",
        "UPDATE sales SET store_id = 2",
        "INSERT INTO sales (id, store_id) VALUES (3, 1) ON CONFLICT (id) DO UPDATE SET store_id = 1",
        "INSERT INTO sales (id, store_id) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET store_id = 2",
    ] {
        ann.denied(sql).await;
    }
    ann.fails("0A000", "COPY sales (id) FROM STDIN").await;
    assert_eq!(
        ann.rows("UPDATE sales SET qty = qty * 10 WHERE code::int > 0 RETURNING id")
            .await,
        ["1", "2"]
    );
    ann.run("INSERT INTO sales (id, store_id, qty) VALUES (1, 1, 0), (5, 1, 5) ON CONFLICT (id) DO UPDATE SET qty = 7").await;
    assert_eq!(admin.same_as_raw(TOTAL).await, ["1232"]);
    ann.run("DELETE FROM sales").await;
    assert_eq!(
        admin.rows("SELECT id FROM sales ORDER BY 1").await,
        ["3", "4"]
    );
}

#[tokio::test]
async fn an_owner_is_bound_only_when_forced() {
    let (_server, admin, ann) = shop_with_policy().await;
    admin
        .run("UPDATE sales SET code = NULL WHERE id = 3; ALTER TABLE sales OWNER TO ann")
        .await;
    assert_eq!(ann.same_as_raw(TOTAL).await, ["1203"]);
    ann.run("ALTER TABLE sales FORCE ROW LEVEL SECURITY").await;
    assert_eq!(ann.same_as_raw(TOTAL).await, ["3"]);
    ann.fails("23502", "ALTER TABLE sales ALTER code SET NOT NULL")
        .await;
}
