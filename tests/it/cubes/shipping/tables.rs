//! What an import makes in the catalog, and what can be done to that.

use super::{BY_CITY, Pair, TOTAL};

const COLUMNS: &str = "SELECT table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'public' ORDER BY table_name, ordinal_position";

#[tokio::test]
async fn tools_see_the_tables_and_their_keys() {
    let pair = Pair::new().await;
    let keys = "ALTER TABLE stores ADD PRIMARY KEY (store_id);
        ALTER TABLE sales ADD FOREIGN KEY (store_id) REFERENCES stores NOT ENFORCED";
    pair.from.run(keys).await;
    let expected = pair.from.rows(COLUMNS).await;
    pair.from.run("ALTER TABLE stores ADD unused text").await;
    pair.ship("shop", "b").await;
    assert_eq!(pair.to.rows(COLUMNS).await, expected);
    for sql in [
        "SELECT conname, contype FROM pg_constraint WHERE contype IN ('f', 'p') ORDER BY 1",
        "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1",
        "SELECT relname, relkind FROM pg_class WHERE relname IN ('sales', 'stores') ORDER BY 1",
        "SHOW CREATE CUBE shop",
    ] {
        assert_eq!(pair.to.rows(sql).await, pair.from.rows(sql).await);
    }
}

#[tokio::test]
async fn what_was_imported_cannot_be_changed_but_can_be_dropped() {
    let pair = Pair::new().await;
    pair.ship("shop", "b").await;
    for sql in [
        "INSERT INTO sales (qty) VALUES (1)",
        "UPDATE stores SET city = 'x'",
        "DELETE FROM sales",
        "TRUNCATE stores",
        "COPY sales FROM STDIN",
        "ALTER TABLE sales ADD more int",
        "ALTER TABLE stores DROP manager",
        "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'",
        "BUILD CUBE shop",
        "OPTIMIZE CUBE shop",
        "ALTER CUBE shop MERGE SEGMENTS",
        "ALTER CUBE shop ADD DIMENSION qty",
        &pair.export_sql("shop", "again"),
    ] {
        pair.to.says("42809", sql, "imported").await;
    }
    let cube = "CREATE CUBE c FROM sales DIMENSIONS (day) MEASURES (count(*))";
    pair.lacks(cube, "were not shipped").await;
    pair.to.run("ANALYZE; RECOMMEND CUBES").await;
    pair.to.run("VACUUM").await;
    pair.to.run("ALTER CUBE shop DISABLE").await;
    pair.lacks(TOTAL, "disabled").await;
    pair.to.run("ALTER CUBE shop ENABLE").await;
    pair.same(TOTAL).await;

    let january = "ALTER CUBE shop DROP SEGMENT FROM '2026-01-01' TO '2026-02-01'";
    pair.to.says("2BP01", january, "sealed").await;
    pair.to.run(&format!("{january} FORCE")).await;
    pair.lacks(TOTAL, "2026-01-01 to 2026-02-01").await;
    assert!(pair.import("b").await.files > 0);
    pair.same(TOTAL).await;

    pair.to.says("2BP01", "DROP CUBE shop", "sealed").await;
    pair.to.run("DROP CUBE shop FORCE").await;
    pair.lacks(TOTAL, "were not shipped").await;
    pair.lacks("SELECT * FROM stores", "were not shipped").await;
    pair.import("b").await;
    pair.same(BY_CITY).await;
    pair.to
        .run("DROP TABLE sales, stores, regions CASCADE")
        .await;
    assert!(pair.to.rows(COLUMNS).await.is_empty());
}

#[tokio::test]
async fn an_import_is_part_of_its_transaction() {
    let pair = Pair::new().await;
    pair.export("shop", "b").await;
    let (import, other) = (pair.import_sql("b"), pair.importer.connect().await);
    pair.to.run(&format!("BEGIN; {import}")).await;
    let old = pair.same(TOTAL).await;
    other.fails("42P01", TOTAL).await;
    pair.to.run("ROLLBACK").await;
    pair.to.fails("42P01", TOTAL).await;

    pair.import("b").await;
    pair.from.run("DELETE FROM sales WHERE qty = 1").await;
    pair.export("shop", "b").await;
    pair.to.run(&format!("BEGIN; {import}")).await;
    assert_eq!(other.rows(TOTAL).await, old);
    pair.to.run("COMMIT").await;
    assert_eq!(other.rows(TOTAL).await, pair.from.rows(TOTAL).await);

    other
        .fails("25006", &format!("BEGIN READ ONLY; {import}"))
        .await;
    let export = pair.export_sql("shop", "b");
    pair.from
        .fails("25001", &format!("DELETE FROM sales; {export}"))
        .await;
    pair.from
        .fails("0A000", &format!("{export} WITH (name = x)"))
        .await;
}

#[tokio::test]
async fn names_that_are_taken_are_refused_and_can_be_replaced() {
    let pair = Pair::new().await;
    pair.export("shop", "b").await;
    let import = pair.import_sql("b");
    pair.to.run("CREATE TABLE stores (n int)").await;
    pair.to
        .says("42P07", &import, "not an imported table")
        .await;
    let own = "CREATE CUBE shop FROM stores DIMENSIONS (n) MEASURES (count(*))";
    pair.to.run(own).await;
    pair.to.says("42710", &import, "WITH (name").await;

    let apart = format!("{import} WITH (name = theirs, schema = far)");
    pair.to
        .run(&format!("{apart}; SET search_path = far"))
        .await;
    pair.same(BY_CITY).await;
    let renamed =
        "CREATE VIEW v AS SELECT manager FROM stores; ALTER TABLE regions RENAME TO areas;
        ALTER CUBE theirs RENAME TO mine";
    pair.to.run(renamed).await;
    assert!(pair.to.rows(&import).await[0].starts_with("mine|4|0|0"));
    assert_eq!(pair.to.rows("SELECT count(*) FROM v, areas").await, ["10"]);

    // The same names, on a third server.
    let third = Pair::new().await;
    third.export("shop", "b").await;
    crate::upkeep::write_contents(
        &pair.folder("c"),
        &crate::upkeep::contents(&third.folder("b")),
    );
    let mixed = format!("{} WITH (name = third, schema = far)", pair.import_sql("c"));
    pair.to.says("42P07", &mixed, "from another table").await;
}

#[tokio::test]
async fn bundles_from_the_same_tables_share_them() {
    let pair = Pair::new().await;
    let more = "ALTER TABLE stores ADD floor int DEFAULT 2; ALTER TABLE stores ADD rent int DEFAULT 7654321;
        CREATE CUBE floors FROM sales f JOIN stores s ON f.store_id = s.store_id
        DIMENSIONS (f.store_id, buyer) DERIVED (floor) MEASURES (sum(qty), max(rent));
        COMMIT; BUILD CUBE floors";
    pair.from.run(more).await;
    pair.ship("shop", "shop").await;
    pair.ship("floors", "floors").await;
    for _ in 0..2 {
        for key in ["manager", "floor", "buyer", "city"] {
            pair.same(&BY_CITY.replace("city", key)).await;
        }
        for column in ["manager", "floor"] {
            let sql = format!("SELECT store_id, {column} FROM stores ORDER BY 1");
            assert_eq!(pair.to.rows(&sql).await, pair.from.rows(&sql).await);
        }
        let rents = "SELECT rent FROM stores LIMIT 1";
        pair.lacks(rents, "column \"rent\"").await;
        pair.lacks("SELECT manager, floor FROM stores", "were not shipped")
            .await;
        pair.from.run("UPDATE stores SET manager = 'm'").await;
        pair.ship("shop", "shop").await;
    }
}
